"""Words for people: counts with their nouns, and text that is safe to show."""

import re

# Controls but the tab and the line break, marks that reorder a line, and what XML forbids.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def counted(count: float, noun: str) -> str:
    """As in "1 batch" and "2,000 batches". `noun` is singular, and may follow an adjective."""
    if count != 1:
        noun += "es" if noun.endswith(("ch", "s")) else "s"
    return f"{count:,} {noun}"


def printable(text: str) -> str:
    """`text` with an escape such as \\x1b for each character that a terminal would obey or an SVG refuse."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
