"""Files that are derived from a checkpoint once, and kept beside the hub's cache."""

import atexit
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants

from espnet2_reina.files import flush_to_disk, remembered_digest, replacing_folder, write_text

logger = logging.getLogger(__name__)


def assets_folder() -> Path:
    return Path(constants.HF_ASSETS_CACHE, "espnet2_reina", "derived", "v1").expanduser()


def cached_digest(path: Path) -> str:
    return remembered_digest(path, assets_folder() / "digests")


def derived(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills if it is missing or damaged. Jobs that start together wait for the first."""
    if _is_whole(folder := assets_folder() / name):
        return folder
    if not _is_writable(folder.parent):
        folder = _scratch_folder() / name
    with FileLock(folder.with_name(f".{name}.lock")):
        if not _is_whole(folder):
            with replacing_folder(folder) as partial:
                make(partial)
                for path in partial.iterdir():
                    flush_to_disk(path)
            write_text(_listing(folder), json.dumps({path.name: cached_digest(path) for path in folder.iterdir()}))
    return folder


def _listing(folder: Path) -> Path:
    """The digest of each file, as it was made."""
    return folder.with_name(f"{folder.name}.json")


def _is_whole(folder: Path) -> bool:
    try:
        contents = json.loads(_listing(folder).read_bytes())
        return all(cached_digest(folder / name) == digest for name, digest in contents.items())
    except (OSError, ValueError):
        return False


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@cache
def _scratch_folder() -> Path:
    logger.warning(
        "%s is read-only and lacks this model's fast path, which is then prepared at every start; "
        "set HF_ASSETS_CACHE to a folder that can be written",
        assets_folder(),
    )
    atexit.register(shutil.rmtree, temporary := tempfile.mkdtemp())
    return Path(temporary)
