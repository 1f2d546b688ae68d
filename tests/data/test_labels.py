import pandas as pd
import polars as pl
import pytest

import oabench as oa
from oabench._data.batches import Metric
from oabench._data.order import check_numbered_order
from oabench._data.reader import Reader


@pytest.fixture
def cut(saved):
    def labels(given, **options):
        text = "wave\tvalue\n" + "".join(f"{label}\t{7 * k}\n" for k, label in enumerate(given))
        return [found.label for found in Reader(Metric(), by="wave", **options).read([saved(text)])]

    return labels


@pytest.mark.parametrize(
    "labels",
    [
        "-1|0.5|9|10",
        "wave1|Wave 2|wave 10",
        "t9|t10",
        "a|b|m",
        "group A|group B",
        "1%|5%|25%",
        "0.25%|0.5%|2%",
        "200|1,000|5,000",
        "1,125|1,5|2",
        "Q4 2024|Q1 2025",
        "W9|W10|W30",
        "31012024|1022024|02022024",
        "20240131|20240201",
        "v1.9|v1.10",
        "9:00|10:00",
        "2023-W52|2024-W9|2024-W10",
        "2023-12|2024-02",
        "2023-12-31|2024-01-01",
        "2024/1/31|2024/02/01",
        "31/01/2024|01/02/2024",
        "12/31/2023|1/2/2024",
        "02.01.2024|01.02.2024",
        "31 Dec 2023|1 Feb 2024",
        "Jan 31, 2024|Feb 1, 2024",
        "31-Jan-24|01-Feb-24",
        "Jan|Feb|Mar",
        "1/2/24 9:00 AM|1/2/24 1:00 PM|1/13/24 9:00 AM",
        "2024-01-02T01:00:00+05:00|2024-01-01T22:00:00Z",
    ],
)
def test_the_natural_order_holds_whatever_the_rows_order(cut, labels):
    assert cut(labels.split("|")[::-1]) == labels.split("|")


def test_spellings_of_a_label_make_one_batch(cut):
    assert len(cut(["Wave 1", "wave 2", " wave 1", "WAVE_2"])) == len(cut(["1", "2.0", "1.0", "02"])) == 2


def test_words_and_weekdays_pass_where_the_table_agrees(cut):
    assert cut(["canary", "pilot", "canary"]) == ["canary", "pilot"]
    assert cut(["Wed", "Thu", "Fri"]) == ["Wed", "Thu", "Fri"]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("01/02/2024|02/01/2024", "batch.csv, column wave: The date 01/02/2024 is ambiguous.*--dates"),
        ("13/01/2024|01/14/2024", "not all in one form"),
        ("24-01-31|24-02-01", "the year could come first or last"),
        ("pilot|canary", "'pilot' comes before 'canary'"),
        ("Fri|Mon", "order is not clear"),
        ("Dec|Jan", "order is not clear"),
        ("part 4 of 2024|part 1 of 2025", "order is not clear"),
        ("W52|W1", "order is not clear"),
        ("31.01.|01.02.", "order is not clear"),
        ("01022024|02012024", "ambiguous"),
        ("1||2", "line 3: this row has no wave"),
        ("1|2|NaN", "line 4: this row has no wave"),
    ],
)
def test_an_unclear_order_is_refused_with_its_cause(cut, labels, cause):
    with pytest.raises(oa.InputError, match=cause):
        cut(labels.split("|"))


def test_hours_pass_where_the_table_agrees(cut):
    assert cut(["9am", "10am", "1pm"]) == ["9am", "10am", "1pm"]


def test_ordered_categories_keep_their_own_order():
    rings, values = ["canary", "beta", "all"], [1, 2, 4]
    for frame in (
        pd.DataFrame({"ring": pd.Categorical(rings[::-1], rings, ordered=True), "x": values[::-1]}),
        pl.DataFrame({"ring": pl.Series(rings[::-1], dtype=pl.Enum(rings)), "x": values[::-1]}),
        pd.DataFrame({"ring": pd.cut([500, 50, 5], [0, 9, 90, 900]), "x": values[::-1]}),
        pd.DataFrame({"ring": pd.to_timedelta([40, 10, 2], unit="D"), "x": values[::-1]}),
    ):
        assert [found.batch[0] for found in Reader(Metric(), by="ring").read([frame])] == values


def test_a_date_matches_its_midnight():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-30", periods=2), "x": [5, 7]})
    assert list(oa.read_outcomes(frame, where={"day": "2024-01-31"})) == [7]


def test_files_with_random_names_have_no_order():
    for names in (["tmp8x.csv", "tmp3y.csv"], ["marketing.csv", "decoy.csv"]):
        assert check_numbered_order(names, None) is None


def test_dates_settles_an_ambiguous_one(cut):
    labels = ["01/02/2024", "02/01/2024"]
    assert (cut(labels, dates="month-first"), cut(labels, dates="day-first")) == (labels, labels[::-1])
    with pytest.raises(oa.InputError, match="not all month-first: 13/01/2024"):
        cut([*labels, "13/01/2024"], dates="month-first")


def test_too_many_labels_are_refused():
    with pytest.raises(oa.InputError, match="more than 100,000 labels in time"):
        Reader(Metric(), by="time").read([pd.DataFrame({"time": range(100_001), "x": 1})])


def test_several_tables_are_cut_together_unless_they_overlap(saved):
    first, second, both = (
        saved(f"day,x\n{rows}", f"{k}.csv") for k, rows in enumerate(["1,5", "2,7", "1,5\n2,7"])
    )
    assert [found.label for found in Reader(Metric(), by="day").read([second, first])] == ["1", "2"]
    with pytest.raises(oa.InputError, match="have the same day, 1"):
        Reader(Metric(), by="day").read([first, both])


@pytest.mark.parametrize(
    "names",
    [
        "wave1.csv wave2.csv wave10.csv",
        "pilot.csv w9.csv w10.csv",
        "day_9/log.csv day_10/log.csv",
        "log-2024-01-31.csv log-2024-02-01.csv",
        "log_31-01-2024.csv log_01-02-2024.csv",
        "w2_monday.csv w10_friday.tsv",
        "2-pilot.csv 10-all.csv",
        "31-Jan-2024.csv 01-Feb-2024.csv",
        "march.csv april.csv",
    ],
)
def test_numbered_files_come_in_their_order(names):
    *others, earlier, later = names.split()
    check_numbered_order([*others, earlier, later], None)
    with pytest.raises(oa.InputError, match=f"{later} is given before {earlier}"):
        check_numbered_order([*others, later, earlier], None)
