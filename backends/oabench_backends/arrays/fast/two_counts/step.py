"""The backward step, on the worth of learning: U = (mean successes to come) − (plays left)·(larger mean).

U is positive only where the arms' order may yet change, and it falls quickly on both sides of that. A row's
window holds the count where the means are equal, and all where U is above `NEGLIGIBLE`.

Two plays may be made in either order. So an arm that is best after both outcomes of the other's play is best
now. If its own play cannot change the arms' order either, U is a plain mean. That settles most of a window:
the loops compare the arms only from `FIRST` to `LAST`.
"""

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.two_counts.layer import (
    END,
    HALF,
    ORIGIN,
    PLAYS,
    START,
    SUCCESSES,
    USUAL_WIDTH,
    VECTOR,
    fetch_ahead,
    read,
    read_row,
    read_rows,
    states,
)
from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, Ints2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array

NEGLIGIBLE = 1e-14  # successes
TIE = 1e-11  # between the arms' values: well above their rounding
FIRST, LAST, LIMIT, FIELDS = range(ORIGIN + 1, ORIGIN + 5)  # more of a window; the limit is the rule's
ROWS_AT_ONCE = 256


def _widen_arrays(
    arithmetic: Arithmetic, k: int, priors: Array, rows: Array, later: Array, windows: Array
) -> None:
    xp, count, halves = arithmetic.xp, windows.shape[1], priors.shape[0]
    minor, row = rows[PLAYS, :count], xp.arange(count, device=arithmetic.device)
    size, level = k - minor + 1, 2 * minor == k
    across = [xp.where(level, 0, row + halves * (minor + won)) for won in (1, 2)]
    starts, ends = (
        xp.stack([later[edge, :count], *(xp.take(later[edge, :], each) for each in across)])
        for edge in (START, END)
    )
    starts[0, :] -= 1
    start = xp.where(level, 0, xp.maximum(xp.min(starts, axis=0), 0))
    end = xp.where(level, size, xp.minimum(xp.max(ends, axis=0), size))
    windows[:FIRST, :] = xp.stack([start, end, end - start])


@primitive(_widen_arrays, apart=True)
def widen(block: int, k: int, priors: Floats2, rows: Ints2, later: Ints2, windows: Ints2) -> None:
    """To all states that may reach the `later` windows in one play. In place of origins, it leaves widths."""
    halves = priors.shape[0]
    a_1, b_1 = priors[0, 0], priors[0, 1]
    a_2 = priors[halves - 1, 0]
    b_2 = priors[halves - 1, 1]
    for row in lanes(block * ROWS_AT_ONCE, min((block + 1) * ROWS_AT_ONCE, windows.shape[1])):
        second = rows[HALF, row] > 0
        minor, hits = rows[PLAYS, row], rows[SUCCESSES, row]
        a, b = a_2 if second else a_1, b_2 if second else b_1
        c, d = a_1 if second else a_2, b_1 if second else b_2
        major = k - minor
        behind = int(kernels.rate_mean(hits, minor + 1, c, d) * (a + b + major) - a)
        behind = min(min(behind, (later[LIMIT, row] >> 1) - 1), major)
        ahead = max(int(kernels.rate_mean(hits, minor, c, d) * (a + b + major + 1) - a), 0) + 1
        start, down = 0, row + halves * (minor + 1)
        if major > minor:  # of a losing minor arm, U reaches lower than of a winning one
            start = max(min(later[START, down], behind), 0)
            ahead = max(ahead, (later[LIMIT, down + halves] + 1) >> 1)
        else:
            ahead = major + 1
        end = min(max(later[END, row], ahead), major + 1)
        width = min((end - start + VECTOR - 1) & -VECTOR, major + 1)
        start = max(end - width, 0)
        end = start + width
        windows[START, row], windows[END, row], windows[ORIGIN, row] = start, end, width
        windows[FIRST, row] = start + (max(behind - start, 0) & -VECTOR)
        windows[LAST, row] = end - (max(end - ahead, 0) & -VECTOR)


def _choose_arrays(
    arithmetic: Arithmetic,
    k: int,
    left: int,
    priors: Array,
    rows: Array,
    later: Array,
    future: Array,
    ends: Array,
    windows: Array,
    values: Array,
) -> None:
    xp, halves = arithmetic.xp, priors.shape[0]
    windows[ORIGIN, :] = ends - windows[END, :]
    for part in arithmetic.parts(windows.shape[1], USUAL_WIDTH):
        row, s, places = states(arithmetic, windows, part)
        half, minor, hits = (xp.take(rows[field, :], row) for field in range(3))
        a, b, c, d = (xp.take(priors[:, j], arm) for arm in (half, halves - 1 - half) for j in range(2))
        count, fewer, others = (xp.astype(whole, xp.float64) for whole in (s, minor, hits))
        mean = kernels.rate_mean(count, k - fewer, a, b)
        other = kernels.rate_mean(others, fewer, c, d)
        gap = mean - other
        level = 2 * minor == k
        down = row + halves * (minor + 1)
        mirror = row + halves - 1 - 2 * half + (s - hits) * halves
        lead = xp.maximum(gap, 0.0)
        own = [read_rows(arithmetic, future, later, row, s + won) for won in (1, 0)]
        across = [
            (xp.where(level, mirror, down + won * halves), xp.where(level, hits + won, s)) for won in (1, 0)
        ]
        theirs = [read_rows(arithmetic, future, later, *state) for state in across]
        rise = kernels.lead_on_success(mean, gap, 1 / (a + b + k - fewer + 1))
        stay = gap + (left - 1) * xp.maximum(rise - lead, 0.0) + kernels.play_mean(mean, *own)
        rise = kernels.lead_on_success(other, -gap, 1 / (c + d + fewer + 1)) + gap
        change = (left - 1) * xp.maximum(rise - lead, 0.0) + kernels.play_mean(other, *theirs)
        values[places] = best = xp.maximum(stay, change) - lead
        even = xp.floor(xp.maximum(other * (a + b + k - fewer) - a, 0.0))
        slight = best <= NEGLIGIBLE
        flags = xp.stack(
            [change - stay > TIE, change - stay > -TIE, slight & (count < even), slight & (count > even)]
        )
        sums = xp.cumulative_sum(xp.astype(flags, xp.int64), axis=1, include_initial=True)
        start, end, origin = (windows[field, part] for field in range(3))
        before, through = (xp.take(sums, origin + edge - places.start, axis=1) for edge in (start, end))
        counted = through - before
        windows[LIMIT, part] = 2 * start + counted[0, :] + counted[1, :]
        windows[START, part], windows[END, part] = start + counted[2, :], end - counted[3, :]


@primitive(_choose_arrays, apart=True)
def choose(
    row: int,
    k: int,
    left: int,
    priors: Floats2,
    rows: Ints2,
    later: Ints2,
    future: Floats1,
    ends: Ints1,
    windows: Ints2,
    values: Floats1,
) -> None:
    """U after k plays, with `left` to come, and then narrower windows. `ends` sums their widths so far.

    A row with equal plays lays out the minor arm's future in the room at the end of `future`.
    """
    halves, half, minor, hits = priors.shape[0], rows[HALF, row], rows[PLAYS, row], rows[SUCCESSES, row]
    a, b = priors[half, 0], priors[half, 1]
    c = priors[halves - 1 - half, 0]
    d = priors[halves - 1 - half, 1]
    major, other = k - minor, kernels.rate_mean(hits, minor, c, d)
    start, first, last, end = windows[START, row], windows[FIRST, row], windows[LAST, row], windows[END, row]
    origin = ends[row] - end
    up_origin = len(future) - (len(ends) - row) * (major + 1)
    up_start, up_end, down_start, down_end, down_origin = start, end, start, end, up_origin
    if major > minor:
        down, up = row + halves * (minor + 1), row + halves * (minor + 2)
        up_start, up_end, up_origin = later[START, up], later[END, up], later[ORIGIN, up]
        down_start, down_end, down_origin = later[START, down], later[END, down], later[ORIGIN, down]
    else:  # the minor arm's play makes it the major one, so its future runs across the other half's rows
        for s in lanes(start, end):
            mirror = row + halves - 1 - 2 * half + (s - hits) * halves
            won = read_row(future, later, mirror, hits + 1)
            lost = read_row(future, later, mirror, hits)
            future[up_origin + s] = kernels.play_mean(other, won, lost)
    fetch_ahead(future, up_origin, values, origin, start, end)
    low, high, votes = 0, 0, 0.0
    for s in lanes(start, first):
        won = read(future, up_start, up_end, up_origin, s)
        best = kernels.play_mean(other, won, read(future, down_start, down_end, down_origin, s))
        values[origin + s] = best
        low += int(best <= NEGLIGIBLE)
    own_start, own_end, own_origin = later[START, row], later[END, row], later[ORIGIN, row]
    step, other_step = 1 / (a + b + major + 1), 1 / (c + d + minor + 1)
    for s in lanes(first, last):
        mean = kernels.rate_mean(s, major, a, b)
        gap = mean - other
        lead = max(0.0, gap)
        won = read(future, own_start - 1, own_end - 1, own_origin + 1, s)
        stay = gap + kernels.play_mean(mean, won, read(future, own_start, own_end, own_origin, s))
        stay += (left - 1) * max(0.0, kernels.lead_on_success(mean, gap, step) - lead)
        won = read(future, up_start, up_end, up_origin, s)
        change = kernels.play_mean(other, won, read(future, down_start, down_end, down_origin, s))
        change += (left - 1) * max(0.0, kernels.lead_on_success(other, -gap, other_step) + gap - lead)
        values[origin + s] = max(stay, change) - lead
        votes += min(2 * TIE, max(-2 * TIE, change - stay))
    for s in lanes(last, end):
        won = read(future, own_start - 1, own_end - 1, own_origin + 1, s)
        lost = read(future, own_start, own_end, own_origin, s)
        best = kernels.play_mean(kernels.rate_mean(s, major, a, b), won, lost)
        values[origin + s] = best
        high += int(best <= NEGLIGIBLE)
    windows[START, row] = start + low
    windows[END, row] = end - high
    windows[ORIGIN, row] = origin
    windows[LIMIT, row] = int(first + last + votes * (0.5 / TIE) + 0.5)
