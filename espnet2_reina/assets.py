"""Files that are derived from a checkpoint once, and kept beside the hub's cache."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path

from espnet2_reina.files import replacing_folder


@cache
def assets_folder() -> Path:
    with suppress(OSError):
        if os.access(folder := cached_assets_path("espnet2_reina", "derived", "v1"), os.W_OK):
            return folder
    # In a read-only home, they are made again by each process.
    atexit.register(shutil.rmtree, temporary := tempfile.mkdtemp())
    return Path(temporary)


def derived(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills if it is not there. Jobs that start together wait for the first."""
    folder = assets_folder() / name
    if not folder.is_dir():
        with FileLock(folder.with_name(f".{name}.lock")):
            if not folder.is_dir():
                with replacing_folder(folder) as partial:
                    make(partial)
    return folder
