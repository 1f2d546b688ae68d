"""When two labels are the same, and when one is none."""

import re
import unicodedata
from functools import lru_cache

BLANKS = ("", "nan", "nat", "null", "none", "n/a", "<na>", "#n/a")


@lru_cache(maxsize=1 << 12)
def folded(label: str) -> str:
    """Labels match whatever their case, spacing, final full stop and Unicode form.

    1.0 matches 1, and a day's midnight the day.
    """
    words = unicodedata.normalize("NFKC", label).casefold().replace("_", " ").replace("\0", " ").split()
    return re.sub(r"^(-?\d+)\.0+$|(?<=\d)[ t]00:00:00(\.0+)?$", r"\1", " ".join(words).rstrip("."))
