"""Which oabench computed a result."""

import hashlib
from functools import cache
from pathlib import Path

import oabench
import oabench_backends
from oabench._version import __version__

UNRECORDED = "0.1.0"  # the only release that did not mark its results


@cache
def this_version() -> str:
    """The release and a digest of the code, because installs from git share a release's number."""
    digest = hashlib.sha256()
    for package in (oabench, oabench_backends):
        for path in sorted(Path(package.__path__[0]).rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r", b""))
    return f"{__version__}+{digest.hexdigest()[:8]}"
