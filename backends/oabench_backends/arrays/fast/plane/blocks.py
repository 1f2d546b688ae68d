"""What does not depend on a pass's values is built for many stages at once, padded to one shape."""

from oabench_backends.numerics.types import Indices

CACHED = 2**17  # numbers that stay in a CPU's cache


def blocks(heights: Indices, widths: Indices, room: int) -> list[range]:
    """For each array of that shape, those that are built with it. They share so much `room`."""
    most, starts, tallest, widest = max(CACHED, room), [0], 0, 0
    for i, (height, width) in enumerate(zip(heights.tolist(), widths.tolist(), strict=True)):
        if height > tallest:
            tallest = height
        if width > widest:
            widest = width
        if (i + 1 - starts[-1]) * tallest * widest > most and i > starts[-1]:
            starts.append(i)
            tallest, widest = height, width
    return [block for block in map(range, starts, [*starts[1:], len(widths)]) for _ in block]
