"""Reading users' text, and writing files that are whole or absent."""

import hashlib
import json
import logging
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from espnet2_reina.errors import DISK_FULL, UserError

logger = logging.getLogger(__name__)

STAMP = ".done"  # in each folder that a step of a recipe has written
BLOCK_BYTES = 1 << 20
# A smaller file is quicker to hash again, and may change twice within one tick of the file system's clock.
REMEMBER_FROM_BYTES = 8 << 20

# A clip's name stays a str: pathlib interns each one, and early releases of Python 3.12 never free them.
type FileName = str | Path


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A file's `numbered_lines`, without holding it in memory."""
    first = 1
    with path.open("rb") as file:
        while block := b"".join(file.readlines(BLOCK_BYTES)):
            yield from numbered_lines(decode_text(block, path, first), first)
            first += block.count(b"\n")


def decode_text(content: bytes, path: Path, first_line: int = 1) -> str:
    """UTF-8. A carriage return ends a line only in a file with no line feed: a stray one must not shift the lines."""
    content = content if b"\n" in content or first_line > 1 else content.replace(b"\r", b"\n")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + first_line
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def tidy(text: str) -> str:
    """Single spaces and composed accents, as models write them."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def numbered_lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered as an editor would."""
    for number, line in enumerate(text.split("\n"), first):
        if line.strip():
            yield number, line.rstrip("\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a name to write to, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial{os.getpid()}.{path.name}")
    try:
        with _naming(path):
            yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Give an empty folder, which takes the place of `folder` only if the block ends well."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with _naming(folder):
            yield partial
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A write that fails does not say to which file."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            error.filename = str(path)
        raise


def flush_to_disk(path: Path) -> None:
    """A machine can lose power, and a rename must not reach the disk before the bytes."""
    with path.open("r+b") as file:
        os.fsync(file)


def set_aside(folder: Path) -> None:
    """Move a folder that may hold a user's work into .backup beside it."""
    backup = next(path for n in count(1) if not (path := folder.parent / ".backup" / f"{folder.name}.{n}").exists())
    backup.parent.mkdir(exist_ok=True)
    folder.rename(backup)
    logger.warning("the earlier %s is kept as %s", folder, backup)


def remove_partial_files(folder: Path) -> None:
    """What `replacing` left when its process was killed."""
    for path in folder.glob(".partial[0-9]*"):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def is_empty_file(path: FileName) -> bool:
    return (state := file_state(path)) is not None and not state[0]


def file_state(path: FileName) -> tuple[int, int] | None:
    """Size and time, for audio that is too much to hash on every run."""
    return ((status := os.stat(path)).st_size, status.st_mtime_ns) if os.path.isfile(path) else None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_digest(path: Path, notes: Path) -> str:
    """Of the content. That of a large file is noted in the folder, for as long as the file stays as it is."""
    status = path.stat()
    if status.st_size < REMEMBER_FROM_BYTES:
        return file_digest(path)
    note = notes / fingerprint([path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    # A note may be left empty or zeroed by a power cut.
    if note.is_file() and re.fullmatch(rb"[0-9a-f]{64}", noted := note.read_bytes()):
        return noted.decode()
    digest = file_digest(path)
    with suppress(OSError):  # a cache may be read-only
        write_text(note, digest)
    return digest


def fingerprint(inputs: object) -> str:
    return hashlib.sha256(spelt(inputs)).hexdigest()[:12]


def spelt(inputs: object) -> bytes:
    return json.dumps(inputs, sort_keys=True, default=str).encode()
