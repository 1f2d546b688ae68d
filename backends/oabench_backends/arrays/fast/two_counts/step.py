"""The backward step, on the worth of learning: U = (mean successes to come) − (plays left)·(larger mean).

U is positive only where the arms' order may yet change, and it falls quickly on both sides of that. A row's
window holds the count where the means are equal, and all where U is above `NEGLIGIBLE`.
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
    read,
    read_ahead,
    read_row,
    read_rows,
    states,
)
from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, Ints2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array

NEGLIGIBLE = 1e-14  # successes
TIE = 1e-11  # between the arms' values: well above their rounding
VECTOR = 8  # a window of whole vectors leaves no slow remainder
ROWS_AT_ONCE = 128


def _widen_arrays(
    arithmetic: Arithmetic, k: int, halves: int, rows: Array, later: Array, windows: Array
) -> None:
    xp, count = arithmetic.xp, windows.shape[1]
    minor, row = rows[PLAYS, :count], xp.arange(count, device=arithmetic.device)
    size, level = k - minor + 1, 2 * minor == k
    lost = xp.where(level, 0, row + halves * (minor + 1))
    after = xp.take(later, lost, axis=1), xp.take(later, xp.where(level, 0, lost + halves), axis=1)
    start = xp.minimum(later[START, :count] - 1, xp.minimum(after[0][START, :], after[1][START, :]))
    end = xp.maximum(later[END, :count], xp.maximum(after[0][END, :], after[1][END, :]))
    start, end = xp.where(level, 0, xp.maximum(start, 0)), xp.where(level, size, xp.minimum(end, size))
    width = xp.minimum((end - start + VECTOR - 1) & -VECTOR, size)
    start = xp.maximum(end - width, 0)
    windows[...] = xp.stack([start, start + width, width])


@primitive(_widen_arrays)
def widen(block: int, k: int, halves: int, rows: Ints2, later: Ints2, windows: Ints2) -> None:
    """To all states that may reach the `later` windows in one play. In place of origins, it leaves widths."""
    for row in lanes(block * ROWS_AT_ONCE, min((block + 1) * ROWS_AT_ONCE, windows.shape[1])):
        minor = rows[PLAYS, row]
        size = k - minor + 1
        start, end = 0, size
        if 2 * minor < k:
            lost = row + halves * (minor + 1)
            start = max(min(later[START, row] - 1, min(later[START, lost], later[START, lost + halves])), 0)
            end = min(max(later[END, row], max(later[END, lost], later[END, lost + halves])), size)
        width = min((end - start + VECTOR - 1) & -VECTOR, size)
        start = max(end - width, 0)
        windows[START, row], windows[END, row], windows[ORIGIN, row] = start, start + width, width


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
    limits: Array,
) -> None:
    xp, halves = arithmetic.xp, priors.shape[0]
    windows[ORIGIN, :] = ends - windows[END, :]
    for part in arithmetic.parts(windows.shape[1], USUAL_WIDTH):
        row, s, places = states(arithmetic, windows, part)
        half, minor, hits = (xp.take(rows[field, :], row) for field in range(3))
        a, b, c, d = (xp.take(priors[:, j], arm) for arm in (half, halves - 1 - half) for j in range(2))
        count, fewer, others = (xp.astype(whole, xp.float64) for whole in (s, minor, hits))
        mean, other = kernels.rate_mean(count, k - fewer, a, b), kernels.rate_mean(others, fewer, c, d)
        gap, level, down = mean - other, 2 * minor == k, row + halves * (minor + 1)
        mirror, lead = row + halves - 1 - 2 * half + (s - hits) * halves, xp.maximum(gap, 0.0)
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
        limits[part] = 2 * start + counted[0, :] + counted[1, :]
        windows[START, part], windows[END, part] = start + counted[2, :], end - counted[3, :]


@primitive(_choose_arrays)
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
    limits: Ints1,
) -> None:
    """U after k plays, with `left` to come, and then narrower windows. `ends` sums their widths so far."""
    halves, half, minor, hits = priors.shape[0], rows[HALF, row], rows[PLAYS, row], rows[SUCCESSES, row]
    a, b, c, d = priors[half, 0], priors[half, 1], priors[halves - 1 - half, 0], priors[halves - 1 - half, 1]
    major, other = k - minor, kernels.rate_mean(hits, minor, c, d)
    step, other_step = 1 / (a + b + major + 1), 1 / (c + d + minor + 1)
    start, end = windows[START, row], windows[END, row]
    origin, limit, down, up = ends[row] - end, 2 * start, row, row
    if major > minor:
        down, up = row + halves * (minor + 1), row + halves * (minor + 2)
    else:  # the minor arm's play makes it the major one, so its future runs across the other half's rows
        for s in lanes(start, end):
            mirror = row + halves - 1 - 2 * half + (s - hits) * halves
            won, lost = read_row(future, later, mirror, hits + 1), read_row(future, later, mirror, hits)
            values[origin + s] = kernels.play_mean(other, won, lost)
    limit += read_ahead(future, later, up)
    own_start, own_end, own_origin = later[START, row], later[END, row], later[ORIGIN, row]
    up_start, up_end, up_origin = later[START, up], later[END, up], later[ORIGIN, up]
    down_start, down_end, down_origin = later[START, down], later[END, down], later[ORIGIN, down]
    for s in lanes(start, end):
        mean = kernels.rate_mean(s, major, a, b)
        gap = mean - other
        lead = max(0.0, gap)
        won = read(future, own_start, own_end, own_origin, s + 1)
        lost = read(future, own_start, own_end, own_origin, s)
        stay = gap + kernels.play_mean(mean, won, lost)
        stay += (left - 1) * max(0.0, kernels.lead_on_success(mean, gap, step) - lead)
        won = read(future, up_start, up_end, up_origin, s)
        lost = read(future, down_start, down_end, down_origin, s)
        change = kernels.play_mean(other, won, lost) if major > minor else values[origin + s]
        change += (left - 1) * max(0.0, kernels.lead_on_success(other, -gap, other_step) + gap - lead)
        values[origin + s] = max(stay, change) - lead
        limit += int(change - stay > TIE) + int(change - stay > -TIE)
    even = int(min(max(other * (a + b + major) - a, 0.0), major + 1.0))
    while start < min(even, end) and values[origin + start] <= NEGLIGIBLE:
        start += 1
    while end > max(even + 1, start) and values[origin + end - 1] <= NEGLIGIBLE:
        end -= 1
    windows[START, row], windows[END, row], windows[ORIGIN, row], limits[row] = start, end, origin, limit
