"""Saying how much disk some work needs, before it starts."""

import logging
import shutil
from pathlib import Path

from espnet2_reina.errors import UserError

logger = logging.getLogger(__name__)

GIGABYTE = 10**9


def announce_disk(what: object, n_bytes: float, folder: Path) -> None:
    """For a rough figure, which is no reason to stop."""
    logger.info("%s", _need(what, n_bytes, folder))


def require_disk(what: object, n_bytes: float, folder: Path) -> None:
    if n_bytes > _free(folder):
        raise UserError(f"{_need(what, n_bytes, folder)}; free some, or link that folder to a bigger disk")


def _need(what: object, n_bytes: float, folder: Path) -> str:
    return f"{what} needs about {_size(n_bytes)} of disk, and {folder} has {_size(_free(folder))} free"


def _free(folder: Path) -> int:
    return shutil.disk_usage(next(path for path in (folder, *folder.absolute().parents) if path.exists())).free


def _size(n_bytes: float) -> str:
    return f"{n_bytes / GIGABYTE:,.1f} GB" if n_bytes >= GIGABYTE else f"{max(n_bytes / 10**6, 1):.0f} MB"
