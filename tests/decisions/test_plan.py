import json
import math

import numpy as np
import pytest
from attrs import evolve

import oabench as oa
from oabench._decisions.sizes import equal_sizes, sizes_at

RAMP = {"items": 10_000, "looks": [0.01, 0.05, 0.25], "better": "higher"}
SHORT = {"items": 100, "batches": 2, "better": "higher"}
REVENUE = np.concatenate([np.zeros(4800), np.random.default_rng(0).lognormal(3, 1, 200)])
PRIOR_B = [(2, 1, 0.3), (-3, 0.5, 0.4), (1, 0.5, 0.1), (-1.5, 1, 0.2)]


@pytest.fixture(scope="module")
def ramp():
    return oa.plan(**RAMP, baseline=10, sd=2)


@pytest.fixture(scope="module")
def usual_rule():
    """Prior B for 240 items of variance up to 9, in packets of 6."""
    atoms = [{"mean": a * 3 / math.sqrt(240), "variance": 9 * b, "weight": w} for a, b, w in PRIOR_B]
    problem = oa.Problem(packets=[4, 6, 10, 20], packet_size=6, prior=oa.Atoms(atoms), first_batch="forced")
    return oa.solve(problem, tolerance=1e-4).rule


def test_the_default_plan_plays_the_known_variance_game(ramp):
    assert ramp.sizes == (100, 400, 2000, 7500)
    assert ramp.cutoffs == pytest.approx([-2.115, -0.521, 0.045], abs=1e-3)
    assert ramp.thresholds == pytest.approx(10 + 2 * np.array(ramp.cutoffs) / np.sqrt([100, 500, 2500]))
    assert ramp.outlook.worst_loss == pytest.approx(0.485962 * 2 * 100, rel=0.01)


def test_a_gaussian_plan_plays_the_scale_free_game():
    plan = oa.plan(items=40, looks=[4, 10, 20], better="lower", baseline=3, gaussian=True)
    assert plan.cutoffs == pytest.approx([-0.778, -0.298, 0.019], abs=1e-3)
    assert plan.outlook.worst_loss == pytest.approx(0.316518 * math.sqrt(40), rel=1e-3)
    assert "3 + 0.389" in str(plan)


def test_the_text_gives_the_figures_and_their_limits(ramp):
    text = str(ramp)
    for part in [
        "9.577",
        *(f"{chance:.1%}" for chance in ramp.outlook.dropped),
        "incumbent's spread",
        "no proof",
    ]:
        assert part in text


def simulated(plan, history, gain, runs, rng):
    """The share dropped and the avoidable loss, with its standard error, from `decide` itself."""
    served = np.empty(runs)
    for run in range(runs):
        error = rng.normal(0, plan.sd / math.sqrt(plan.history_rows)) if plan.history_rows else 0
        mean = plan.break_even + plan.sign * gain + error
        if plan.kind == "binary":
            outcomes = rng.random(plan.looks[-1]) < mean
        elif history is not None:
            drawn = rng.choice(history, plan.looks[-1])
            outcomes = (
                drawn * max(mean, 0) / plan.baseline if history.min() >= 0 else drawn + mean - plan.baseline
            )
        else:
            outcomes = rng.normal(mean, plan.sd or 1, plan.looks[-1])
        decision = plan.decide(np.split(outcomes, plan.looks[:-1]), cumulative=False)
        served[run] = decision.items if decision.action == "stop" else plan.items
    losses = gain * (plan.items - served) if gain > 0 else -gain * (served - plan.sizes[0])
    return np.mean(served < plan.items), losses.mean(), losses.std() / math.sqrt(runs)


@pytest.mark.parametrize("runs", [1000, pytest.param(40_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "incumbent",
    [
        {"baseline": 5, "sd": 2, "better": "lower", "tolerate": "5%"},
        {"history": np.linspace(0, 1, 150), "better": "higher"},
        {"history": REVENUE, "better": "higher"},
        {"history": REVENUE - 1, "better": "lower"},
        {"history": REVENUE + 1, "gaussian": True, "better": "higher"},
        {"baseline": 5, "gaussian": True, "better": "higher"},
        {"baseline": 0.04, "binary": True, "better": "higher"},
        {"history": np.arange(400) % 5 == 0, "better": "lower"},
    ],
    ids=[
        "default",
        "history",
        "revenue",
        "profit",
        "gaussian history",
        "gaussian",
        "binary",
        "binary history",
    ],
)
def test_simulating_decide_agrees_with_the_figures(incumbent, runs):
    plan, rng = oa.plan(items=600, looks=[6, 30, 150], **incumbent), np.random.default_rng(1)
    outlook, history = plan.outlook, incumbent.get("history")
    for gain, chance in zip(outlook.gains, outlook.dropped, strict=True):
        error = math.sqrt(chance * (1 - chance) / runs)
        assert simulated(plan, history, gain, runs, rng)[0] == pytest.approx(chance, abs=4 * error)
    _, loss, error = simulated(plan, history, outlook.worst_gain, runs, rng)
    assert loss == pytest.approx(outlook.worst_loss, rel=1e-6, abs=4 * error)


def test_a_skewed_history_shows_its_larger_loss_and_keeps_it_when_stored(tmp_path):
    plan = oa.plan(**RAMP | {"items": 2000}, history=REVENUE)
    plan.save(tmp_path / "plan.json")
    assert plan.outlook.worst_loss > 1.3 * evolve(plan, shape=None).outlook.worst_loss
    assert str(oa.load_plan(tmp_path / "plan.json")) == str(plan)
    assert "from the history's items" in str(plan)


@pytest.mark.parametrize("incumbent", [{"sd": 1}, {"gaussian": True}])
def test_no_look_continues_five_standard_errors_worse(incumbent):
    plan = oa.plan(items=10**8, looks=[1e-6, 1e-4, 0.01, 0.1], better="higher", baseline=0, **incumbent)
    parameters = oa.Parameters(beta=1) if plan.sd else None
    game = oa.minimax(
        oa.Problem(packets=plan.sizes, criterion="avoidable", parameters=parameters), tolerance=1e-3
    )
    assert min(plan.cutoffs) > -5
    assert plan.outlook.worst_loss < 1.02 * game.upper * 10**4
    assert plan.decide([oa.Summary(100, -0.5, 1)]).action == "stop"


@pytest.mark.parametrize("first", [2, 3, 5, 6])
def test_the_floor_costs_a_gaussian_plan_little_however_early_it_looks(first):
    plan = oa.plan(items=3000, looks=[first, 30, 300], better="higher", baseline=0, gaussian=True)
    game = oa.minimax(oa.Problem(packets=plan.sizes, criterion="avoidable"), tolerance=1e-3)
    assert plan.outlook.worst_loss < 1.02 * game.upper * math.sqrt(3000)
    assert (plan.cutoffs[0] > -5) == (first >= 5)


@pytest.mark.parametrize("items", [1000, 10_000])
@pytest.mark.parametrize("first", [0.1, 0.5, 0.9])
def test_the_one_look_of_two_batches_lets_a_tie_go_on(items, first):
    plan = oa.plan(items=items, looks=[first], better="lower", baseline=3, sd=1)
    assert plan.decide([oa.Summary(plan.looks[0], 3, 1)]).action == "continue"


@pytest.mark.parametrize(
    ("incumbent", "break_even"),
    [
        ({"history": [0] * 500, "better": "lower"}, 0.01),
        ({"history": [True] * 500, "better": "higher"}, 0.99),
        ({"history": oa.Summary(500, successes=0), "better": "lower"}, 0.01),
        ({"baseline": 0, "binary": True, "better": "lower"}, 0.01),
    ],
)
def test_an_incumbent_without_errors_needs_only_a_tolerance(incumbent, break_even):
    with pytest.raises(oa.InputError, match="--tolerate"):
        oa.plan(items=2000, batches=2, **incumbent)
    plan = oa.plan(items=2000, batches=2, tolerate=0.01, **incumbent)
    assert (plan.kind, plan.break_even, plan.sd) == ("binary", break_even, pytest.approx(math.sqrt(0.0099)))
    for errors, action in [(9, "continue"), (11, "stop")]:
        successes = errors if plan.better == "lower" else 1000 - errors
        assert plan.decide([oa.Summary(1000, successes=successes)]).action == action


def test_a_cap_at_a_quantile_and_the_row_that_calls_for_it():
    history = np.append(np.arange(100.0), 5000)
    assert "The history, item 101: this one item, 5,000" in oa.plan(**SHORT, history=history).warnings[0]
    plan = oa.plan(**SHORT, history=history, cap="p95")
    assert (plan.cap, plan.baseline, plan.warnings) == (95, pytest.approx(np.minimum(history, 95).mean()), ())
    assert plan.decide([[1, 10**6]]).mean == plan.decide([[1, 10**6]], cap="95%").mean == 48
    assert "not measured with --cap 9" in plan.decide([[1, 10**6]], cap=9).warnings[0]


@pytest.mark.parametrize(
    ("items", "looks", "rate", "limits", "loss"),
    [
        (20_000, [0.01, 0.05, 0.25], 0.001, (0, 1, 4), 2.296),
        (100_000, [0.001, 0.01, 0.1], 0.001, (0, 1, 10), 7.347),
        (2000, [0.01, 0.05, 0.25], 0.05, (2, 5, 25), 5.150),
    ],
)
@pytest.mark.parametrize("better", ["lower", "higher"])
def test_a_binary_plan_has_the_best_whole_limits(items, looks, rate, limits, loss, better, tmp_path):
    mirrored = better == "higher"
    oa.plan(items=items, looks=looks, better=better, baseline=abs(mirrored - rate), binary=True).save(
        tmp_path / "p.json"
    )
    plan = oa.load_plan(tmp_path / "p.json")
    assert plan.limits == tuple(
        abs(mirrored * n - limit) for n, limit in zip(plan.looks, limits, strict=True)
    )
    assert plan.outlook.worst_loss == pytest.approx(loss, abs=2e-3)
    assert f"({plan.limits[2]:,} of {plan.looks[2]:,})" in str(plan)
    for n, limit in zip(plan.looks, plan.limits, strict=True):
        actions = [plan.decide([oa.Summary(n, successes=limit - plan.sign * k)]).action for k in (0, 1)]
        assert actions == ["continue", "stop"]


def test_a_plan_stored_without_adaptive_limits_rounds_its_cutoffs_off_plan(tmp_path):
    plan = oa.plan(items=2000, looks=[0.01, 0.05, 0.25], better="lower", baseline=0.05, binary=True)
    stored = plan.to_dict()
    del stored["adaptive"]
    (tmp_path / "plan.json").write_text(json.dumps(stored))
    plan = oa.load_plan(tmp_path / "plan.json")
    for n, limit in [(98, 5), (200, 10), (490, 24), (700, 35)]:
        passed, failed = (plan.decide([oa.Summary(n, successes=limit + k)]) for k in (0, 1))
        assert (passed.action, failed.action, passed.threshold) == ("continue", "stop", limit / n)


@pytest.mark.parametrize(("rate", "better"), [(0.5, "lower"), (0.5, "higher"), (0.2, "higher")])
def test_exact_limits_let_a_tie_go_on_where_that_costs_little(rate, better):
    plan = oa.plan(items=2000, looks=[200], better=better, baseline=rate, binary=True)
    assert plan.decide([oa.Summary(200, successes=round(200 * rate))]).action == "continue"


def test_a_plan_stored_without_exact_limits_keeps_its_rounded_cutoffs(tmp_path):
    plan = oa.plan(items=20_000, looks=[0.01, 0.05, 0.25], better="lower", baseline=0.001, binary=True)
    stored = plan.to_dict() | {"cutoffs": [-2.115, -0.521, 0.0]}
    del stored["exact"]
    (tmp_path / "plan.json").write_text(json.dumps(stored))
    old = oa.load_plan(tmp_path / "plan.json")
    assert (old.limits, old.outlook.worst_loss) == ((1, 1, 5), pytest.approx(3.1888, abs=1e-3))


def test_binary_figures_are_the_binomial_sums():
    from scipy.stats import binom

    plan = oa.plan(items=400, looks=[20, 100], better="higher", baseline=0.1, binary=True)
    first, second = np.ogrid[:21, :81]
    goes_on = (first / 20 >= plan.thresholds[0]) & ((first + second) / 100 >= plan.thresholds[1])
    for gain, dropped in zip(plan.outlook.gains, plan.outlook.dropped, strict=True):
        weights = binom.pmf(first, 20, 0.1 + gain) * binom.pmf(second, 80, 0.1 + gain)
        assert dropped == pytest.approx(weights[~goes_on].sum(), abs=1e-4)


@pytest.mark.parametrize(("harm", "least"), [(5, 0.5196), (30, 0.5976)])
def test_sizes_for_a_largest_harm(harm, least):
    plan = oa.plan(items=10_000, batches=4, max_harm=harm * 3 / 100, better="lower", baseline=1, sd=3)
    game = oa.minimax(oa.Problem(packets=plan.sizes, criterion="avoidable", parameters=oa.Parameters(beta=1)))
    assert sum(plan.sizes) == 10_000
    assert plan.sizes[0] / 10_000 * harm + game.upper == pytest.approx(least, rel=0.002)


@pytest.mark.parametrize("looks", ["1%,5%,25%", " 1 %, 5%, 25%, 100%", "10,50,250", [0.01, 0.05, 250, 1.0]])
def test_looks_are_shares_or_counts(looks):
    assert sizes_at(1000, looks) == [10, 40, 200, 750]


def test_sizes_are_whole_and_at_least_two():
    assert equal_sizes(11, 4) == [2, 3, 3, 3]
    assert sizes_at(20, "1%,5%,25%,99%") == [2, 2, 2, 12, 2]


@pytest.mark.parametrize(
    ("margin", "better", "break_even"),
    [
        ({"tolerate": 1}, "higher", -21),
        ({"tolerate": "10%"}, "lower", -18),
        ({"require": "1.5"}, "higher", -18.5),
        ({"require": "10%"}, "lower", -22),
    ],
)
def test_margins(margin, better, break_even):
    assert oa.plan(items=100, batches=2, better=better, baseline=-20, sd=1, **margin).break_even == break_even


def test_a_history_of_zeros_and_ones_makes_a_binary_plan():
    for history in ([1] + [0] * 19, oa.Summary(20, successes=1)):
        plan = oa.plan(**SHORT, history=history)
        assert (plan.kind, plan.history_rows) == ("binary", 20)
        assert (plan.baseline, plan.sd) == pytest.approx((0.05, math.sqrt(0.05 * 0.95)))
        assert "expects 2.5 events" in plan.warnings[0]
    assert oa.plan(**SHORT, history=[0, 1, 2]).kind == "default"
    assert [len(oa.plan(**SHORT, baseline=rate, binary=True).warnings) for rate in (0.1, 0.99)] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"baseline": 0, "binary": True}, "above 0 and below 1"),
        ({"baseline": 1, "binary": True}, "above 0 and below 1"),
        ({"history": [0.1] * 7}, "no spread"),
        ({"history": [0, 0, 0]}, "no spread"),
        ({"history": []}, "empty"),
        ({"history": [1, math.nan]}, "Item 2"),
        ({"history": [1, 2], "baseline": 1}, "not both"),
        ({"history": [math.nan] * 3, "missing": 0, "tolerate": 0.1}, "all its values are missing"),
        ({"history": [0, 0, 0, 2, 5], "cap": 0}, "a higher cap"),
        ({"history": [1, 2], "cap": "high"}, "a quantile such as 99%"),
        ({"history": [1, 2], "per": "views"}, "not read with per"),
        ({"history": [1, 2], "where": {"arm": "old"}}, "give a table"),
        ({"baseline": 1, "sd": 1, "cap": "99%"}, "need a --history"),
        ({"baseline": 1, "sd": 1, "colum": "x"}, "Did you mean 'column'"),
        ({"baseline": 1}, "give the incumbent's sd"),
        ({}, "Describe the incumbent"),
        ({"baseline": 1, "sd": 0}, "sd must be above 0"),
        ({"baseline": 1, "sd": 1, "better": "more"}, "higher, lower"),
        ({"baseline": 1, "sd": 1, "batches": 51}, "cannot fill"),
        ({"baseline": 1, "sd": 1, "batches": None}, "Give a schedule"),
        ({"baseline": 1, "sd": 1, "batches": None, "looks": "5%,1%"}, "cumulative"),
        ({"baseline": 1, "sd": 1, "batches": None, "looks": "1,5,25"}, "cumulative"),
        ({"baseline": 1, "sd": 1, "batches": None, "looks": "5,200"}, "cumulative"),
        ({"baseline": 1, "sd": 1, "tolerate": -1}, "at least 0"),
        ({"baseline": 1, "sd": 1, "tolerate": 1, "require": 1}, "not both"),
        ({"baseline": 0, "sd": 1, "require": "5%"}, "baseline of 0"),
        ({"baseline": 0.1, "binary": True, "tolerate": 0.2}, "outside 0 to 1"),
        ({"baseline": 1, "gaussian": True, "max_harm": 1}, "needs the spread"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(oa.InputError, match=cause):
        oa.plan(**SHORT | arguments)


def test_an_embedded_rule_decides_on_its_packets(usual_rule, tmp_path):
    oa.plan(rule=usual_rule, baseline=7, better="lower").save(tmp_path / "plan.json")
    plan, rng, actions = oa.load_plan(tmp_path / "plan.json"), np.random.default_rng(0), set()
    assert plan.sizes == (24, 36, 60, 120)
    for _ in range(60):
        outcomes = rng.normal(7.1, rng.uniform(2, 3), 120)
        decision = plan.decide(np.split(outcomes, plan.looks[:-1]))
        for step in decision.path:
            packets = (7 - outcomes[: step.items]).reshape(-1, 6).sum(axis=1)
            goes_on = usual_rule.continues(step.batch, packets.sum(), packets.var() * len(packets))
            assert goes_on == (step.batch < decision.batch or decision.action == "continue")
            assert goes_on == (step.mean < step.threshold)
        actions.add(decision.action)
    assert actions == {"continue", "stop"}
    whole, in_pieces = (plan.decide(np.split(outcomes[:24], pieces)) for pieces in (1, [4, 8, 12, 16]))
    assert in_pieces.threshold == pytest.approx(whole.threshold)
    with pytest.raises(oa.InputError, match="Give the rows"):
        plan.decide([oa.Summary(24, 7, 3)])


def test_an_embedded_rule_has_the_solvers_figures(usual_rule):
    plan = oa.plan(rule=usual_rule, baseline=7, better="lower")
    exact = oa.profile(usual_rule, plan.outlook.gains, 9, tolerance=1e-3).stop_chance.sum(axis=-1)
    assert plan.outlook.dropped == pytest.approx(exact, abs=0.01)
    noise = np.random.default_rng(0).normal(size=20_000)
    equal = plan.backtest(7 + 3 * (noise - noise.mean()) / noise.std(), resamples=10_000)
    assert equal["plan"].dropped == pytest.approx(exact[1], abs=0.02)


def test_a_rule_has_to_fit_the_plan(usual_rule):
    paper = oa.Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)])
    invariant, never = (oa.solve(oa.Problem(batches=k, packets=5, prior=paper)).rule for k in (12, 3))
    for arguments, cause in [
        ({"rule": usual_rule, "items": 480}, "for 240 items"),
        ({"rule": usual_rule, "batches": 5}, "its own 4 batches"),
        ({"rule": invariant}, "invariant units"),
        ({"rule": invariant, "sd": 1, "items": 100}, "multiple"),
        ({"rule": never, "sd": 1}, "never tries"),
    ]:
        with pytest.raises(oa.InputError, match=cause):
            oa.plan(baseline=0, better="higher", **arguments)
    plan = oa.plan(rule=invariant, items=14_400, sd=3, baseline=0, better="higher")
    assert plan.decide([oa.Summary(1200, 0, 9)]).threshold == pytest.approx(
        -0.076880634 * 360 / 1200, rel=1e-4
    )
