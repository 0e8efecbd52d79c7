"""Short names for what a step depends on."""

import hashlib
import json
import os
from pathlib import Path

from espnet2_reina.files import file_digest, write_text

REMEMBERED = Path("exp/.digests")
# A smaller file is quicker to hash again, and may change twice within one tick of the file system's clock.
REMEMBER_FROM_BYTES = 8 << 20


def fingerprint(inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()[:12]


def file_state(path: Path) -> tuple[int, int] | None:
    """Size and time, for audio that is too much to hash on every run."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if os.path.isfile(path) else None  # noqa: PTH113


def digest(path: Path) -> str:
    """Of the content. A large file is read once, so that a stage starts as fast on any corpus."""
    status = path.stat()
    if status.st_size < REMEMBER_FROM_BYTES:
        return file_digest(path)
    note = REMEMBERED / fingerprint([path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    if not note.is_file():
        write_text(note, file_digest(path))
    return note.read_text()
