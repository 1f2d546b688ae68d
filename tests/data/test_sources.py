import gc
import gzip
import pickle
from datetime import date

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest

import oabench as oa
from oabench._data.batches import Metric
from oabench._data.reader import Reader

COLUMNS = {
    "Day": [date(2024, 2, 1), date(2024, 1, 31), date(2024, 2, 1), date(2024, 1, 31)],
    "wave": [1, 1, 1, 2],
    "value": [1.5, -2.25, 300.0, None],
    "failed": [True, False, False, True],
}
TABLE = pl.DataFrame(COLUMNS)


def workbook(path, sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture(
    params=["csv", "csv.gz", "parquet", "jsonl", "jsonl.gz", "xlsx", "pandas", "indexed", "polars"]
)
def source(request, tmp_path):
    path, kind = tmp_path / f"it's [1]*.{request.param}", request.param.removesuffix(".gz")
    if kind in ("pandas", "indexed"):
        return pd.DataFrame(COLUMNS).set_index("Day") if kind == "indexed" else pd.DataFrame(COLUMNS)
    if kind == "polars":
        return TABLE
    if kind == "xlsx":
        return workbook(path, {"notes": [["Made in 2024"]], "log": [TABLE.columns, *TABLE.rows()]})
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        {"csv": TABLE.write_csv, "jsonl": TABLE.write_ndjson, "parquet": TABLE.write_parquet}[kind](file)
    return path


@pytest.mark.parametrize("needs_items", [True, False])
def test_every_format_gives_the_same_batches(source, needs_items):
    reader = Reader(Metric(column="value", where={"wave": 1}), by="day", needs_items=needs_items)
    found = [(part.label, *part.batch.moments[:2]) for part in reader.read([source])]
    assert found == [("2024-01-31", 1, -2.25), ("2024-02-01", 2, 150.75)]


def test_every_format_has_truth_values_and_names_a_bad_row(source):
    assert oa.read_outcomes(source, "failed").values.tolist() == [1, 0, 0, 1]
    name = str(getattr(source, "name", ""))
    place = "line 5" if ".csv" in name or ".xlsx" in name else "line 4" if ".jsonl" in name else "row 4"
    with pytest.raises(oa.InputError, match=f"{place}: a blank cell"):
        oa.read_outcomes(source, "value")


def test_a_workbook_keeps_its_row_numbers_and_asks_for_the_sheet(tmp_path):
    rows = [[], [None, "Wave 1"], [], [None, "ms"], [None, 1.234], [], [None, 2]]
    path = workbook(tmp_path / "book.xlsx", {"notes": [["Read me"]], "old": [[1]], "data": rows})
    with pytest.raises(oa.InputError, match=r"sheets old, data\. Give --sheet"):
        oa.read_outcomes(path)
    with pytest.raises(oa.InputError, match="line 6: a blank cell"):
        oa.read_outcomes(path, sheet="data")
    assert oa.read_outcomes(path, sheet="data", missing=9).values.tolist() == [1.234, 9, 2]


def test_json_lines_may_lack_keys_and_mix_types(saved):
    path = saved('{"a/b": 1}\n\n{"x": 0}\r\n  \n{"a/b": "2.5", "late": null}\n{"a/b": true}', "log.jsonl")
    with pytest.raises(oa.InputError, match="line 3: a blank cell"):
        oa.read_outcomes(path, "a/b")
    assert oa.read_outcomes(path, "a/b", missing="drop").values.tolist() == [1, 2.5, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"value\n" + b"1\n" * 99)[:-9], "Cannot read .*broken"),
        (b"PAR1 and no more", "Cannot read .*broken"),
        (b"PK\x03\x04 and no more", "broken as a workbook"),
        (b'{"value": 1}\n{"value": \n', "Cannot read .*broken.*JSON"),
        (b'[{"value": 1}]', "one object on each line"),
    ],
)
def test_a_broken_file_is_named(saved, content, cause):
    with pytest.raises(oa.InputError, match=cause) as caught:
        oa.read_outcomes(saved(content, "broken"), "value")
    assert "oabench-" not in str(caught.value)


def test_the_summaries_that_pandas_makes():
    frame = pd.DataFrame({"day": pd.PeriodIndex(["2024-02", "2024-01", "2024-02"], freq="M"), "x": [1, 5, 3]})
    for table in (frame.groupby("day").x.agg(["count", "mean", "std"]), frame.groupby("day").describe()):
        found = Reader(Metric(), by="day").read([table])
        assert [part.batch for part in found] == [oa.Summary(1, 5, 0), oa.Summary(2, 2, 2**0.5)]


def test_a_frames_columns_may_be_numbered_but_not_named_alike():
    assert list(oa.read_outcomes(pd.DataFrame([[5, 7]]), 0)) == [5]
    with pytest.raises(oa.InputError, match="2 columns named 'x'"):
        oa.read_outcomes(pd.DataFrame([[5, 7]], columns=["x", "x"]), "x")


def test_outcomes_can_be_pickled(saved):
    stored = pickle.dumps(oa.read_outcomes(saved("ms\n1\n2\n")))
    gc.collect()
    copy = pickle.loads(stored)
    assert (list(copy), copy.column) == ([1, 2], "ms")
    assert copy.name_item(1).endswith("batch.csv, item 2")


def test_a_described_column_is_a_summary():
    [found] = Reader(Metric()).read([pd.Series([1, 2, 3]).describe()])
    assert found.batch == oa.Summary(3, 2, 1)


@pytest.mark.parametrize(
    "text", ["$5", "1,200", "7 ms", "7 µs", "¥500", "USD 5", "1\u00a0234", "1’234", "5-"]
)
def test_a_column_of_text_does_not_lose_its_dressed_numbers(text):
    with pytest.raises(oa.InputError, match="not a plain number"):
        Reader(Metric(), missing="drop").read([["6", "timeout", text]])


def test_no_format_needs_a_download():
    built_in = duckdb.sql(
        "select extension_name from duckdb_extensions() where install_mode = 'STATICALLY_LINKED'"
    )
    assert {("json",), ("parquet",)} <= set(built_in.fetchall())
