"""Short names for what a step depends on."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from espnet2_reina.data.audio import MEDIA_SUFFIXES
from espnet2_reina.files import file_state, fingerprint, remembered_digest, spelt

REMEMBERED = Path("exp/.digests")


def fingerprint_rows(rows: Iterable[object]) -> str:
    """The `fingerprint` of their list, without holding it."""
    hashed = hashlib.sha256(b"[")
    for number, row in enumerate(rows):
        hashed.update(b", " * bool(number) + spelt(row))
    hashed.update(b"]")
    return hashed.hexdigest()[:12]


def tree_state(path: str, with_audio: bool) -> int:
    """Changes with any file below the path. Without `with_audio`, a clip counts by its name alone."""
    if not os.path.isdir(path):
        is_skipped = not with_audio and path[path.rfind(".") :] in MEDIA_SUFFIXES
        return int(fingerprint([path, None if is_skipped else file_state(path)]), 16)
    with suppress(PermissionError), os.scandir(path) as entries:
        return sum(tree_state(entry.path, with_audio) for entry in entries if not entry.is_dir() or _is_data(entry))
    return 0


def _is_data(folder: os.DirEntry[str]) -> bool:
    """A link could lead in a circle, and the recipe's own folder changes with every run."""
    return not folder.is_symlink() and not Path.cwd().samefile(folder.path)


def digest(path: Path) -> str:
    """A large file is read once, so that a stage starts as fast on any corpus."""
    return remembered_digest(path, REMEMBERED)
