"""Planning, deciding and backtesting."""

from functools import partial
from pathlib import Path

import numpy as np

import oabench as oa
from benchmarks.case import Case

PLAN, CONTROL = Path("plan.json"), Path("control.json")
ARMS = {"column": "amount", "arm": "arm", "challenger": "new"}
SMALL, LARGE = 1_000, 10_000_000
SKEWED = np.random.default_rng(0).lognormal(0, 1.5, 50_000)


def batch_file(rows: int) -> Path:
    return Path(f"{rows}.csv")


def write_files(rows: int) -> None:
    ramp(items=100 * rows, baseline=10, sd=3).save(PLAN)
    ramp(items=100 * rows, control=True).save(CONTROL)
    values = np.random.default_rng(0).normal(10, 3, min(rows, 100_000))
    lines = "".join(
        f"{number},DAY,{('new', 'old')[number % 2]},{value:.5f}\n" for number, value in enumerate(values)
    )
    days = np.datetime64("2024-01-01") + np.arange(rows // len(values))
    with batch_file(rows).open("w") as file:
        file.write("id,day,arm,amount\n")
        file.writelines(lines.replace("DAY", str(day)) for day in days)


def decide(rows: int, **options: str) -> oa.Decision:
    return oa.load_plan(PLAN).decide(batch_file(rows), column="amount", **options)


def decide_both(rows: int, **options: str) -> oa.ControlDecision:
    return oa.load_plan(CONTROL).decide(batch_file(rows), **ARMS, **options)


def backtest_both() -> oa.ControlBacktest:
    return oa.load_plan(CONTROL).backtest(batch_file(SMALL), **ARMS)


def with_control(looks: int, items: int = 10**7, **options: object) -> str:
    """The test takes a quarter of the items."""
    shares = np.arange(1, looks + 1) / (4 * looks)
    return str(oa.plan(items=items, looks=shares, better="higher", control=True, **options))


def uneven(looks: int) -> str:
    """Batches of ten to ten million items, in any order."""
    counts = np.rint(10 ** np.random.default_rng(0).uniform(1, 7, looks)).cumsum()
    split = np.geomspace(0.01, 0.5, looks)
    return str(oa.plan(items=4 * counts[-1], looks=counts, split=split, better="higher", control=True))


def read(rows: int) -> object:
    return oa.read_outcomes(batch_file(rows), "amount")


def decide_command(rows: int, *options: str) -> tuple[str, ...]:
    return "decide", str(PLAN), str(batch_file(rows)), "--column", "amount", *options


def backtest() -> oa.Backtest:
    return oa.load_plan(PLAN).backtest(oa.read_outcomes(batch_file(SMALL), "amount"))


ramp = partial(oa.plan, looks=[0.01, 0.05, 0.25], better="higher")
small, large = partial(write_files, SMALL), partial(write_files, LARGE)

CASES = [
    Case("plan a ramp, with its figures", lambda: str(ramp(items=10_000, baseline=10, sd=3))),
    Case("plan a binary ramp of 10^8 items", lambda: str(ramp(items=10**8, baseline=0.02, binary=True))),
    Case(
        "plan a binary ramp of 10^10 items",
        lambda: str(ramp(items=10**10, baseline=0.3, binary=True)),
        target=1,
    ),
    Case("plan 20 looks with a control", partial(with_control, 20), target=1),
    Case(
        "plan 20 looks with a control, on a ramp",
        partial(with_control, 20, split=np.geomspace(0.01, 0.5, 20)),
        target=1,
    ),
    Case(
        "plan 20 looks with a control, on a skewed history",
        partial(with_control, 20, items=20_000, history=SKEWED),
        target=1,
    ),
    Case("plan 20 very uneven looks with a control, on a ramp", partial(uneven, 20), target=1),
    Case("plan 200 very uneven looks with a control, on a ramp", partial(uneven, 200), target=10),
    Case("plan 200 looks with a control", partial(with_control, 200), target=10),
    Case("plan a ramp on a skewed history of 50,000 rows", lambda: str(ramp(items=10_000, history=SKEWED))),
    Case("plan a Gaussian ramp", lambda: str(ramp(items=10_000, baseline=10, gaussian=True))),
    Case(
        "size four batches for a largest harm",
        lambda: oa.plan(items=10_000, batches=4, max_harm=0.3, better="higher", baseline=0, sd=1),
    ),
    Case(
        "oabench plan",
        ("plan", "--items=10000", "--looks=1%,5%,25%", "--better=higher", "--baseline=10", "--sd=3"),
    ),
    Case("decide on 1,000 rows", partial(decide, SMALL), prepare=small),
    Case("oabench decide on 1,000 rows", decide_command(SMALL), target=2, prepare=small),
    Case(
        "decide on ten million rows by day",
        partial(decide, LARGE, by="day"),
        target=3,
        prepare=large,
        megabytes=500,
    ),
    Case(
        "oabench decide on ten million rows by day",
        decide_command(LARGE, "--by=day"),
        prepare=large,
        megabytes=500,
    ),
    Case(
        "decide on ten million rows by day and unit",
        partial(decide, LARGE, by="day", unit="id"),
        prepare=large,
    ),
    Case(
        "read ten million rows into an array", partial(read, LARGE), target=5, prepare=large, megabytes=1000
    ),
    Case(
        "oabench decide on 1,000 rows of both arms",
        ("decide", str(CONTROL), str(batch_file(SMALL)), "--column=amount", "--arm=arm", "--challenger=new"),
        target=2,
        prepare=small,
    ),
    Case(
        "decide on ten million rows of both arms by day",
        partial(decide_both, LARGE, by="day"),
        target=3,
        prepare=large,
        megabytes=500,
    ),
    Case(
        "decide on ten million rows of both arms by day and unit",
        partial(decide_both, LARGE, by="day", unit="id"),
        prepare=large,
    ),
    Case("backtest a control's 2,000 resamples of 100,000 items", backtest_both, prepare=small),
    Case("backtest 2,000 resamples of 100,000 items", backtest, prepare=small),
]
