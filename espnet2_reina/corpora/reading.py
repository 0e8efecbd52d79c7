"""What the readers of native layouts share. Nothing here holds a corpus in memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

from espnet2_reina.errors import UserError
from espnet2_reina.files import decode_text


def lines_of(file: Iterable[bytes], name: Path) -> Iterator[str]:
    """Blank lines too, and split at line feeds alone, so that aligned files stay aligned."""
    for number, line in enumerate(file, 1):
        yield decode_text(line, name, number).rstrip("\r\n")


def lines(path: Path) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        yield from lines_of(file, path)


def aligned(sources: dict[Path, Iterable[Any]]) -> Iterator[tuple[Any, ...]]:
    """The files' entries side by side. Blank lines past the shortest one's end do not count."""
    for number, row in enumerate(zip_longest(*sources.values()), 1):
        if None not in row:
            yield row
        elif any(row):
            short, long = (
                next(path for path, cell in zip(sources, row, strict=True) if test(cell))
                for test in (lambda cell: cell is None, bool)
            )
            raise UserError(f"{short} ends after {number - 1} entries, but {long} goes on; they must be aligned")


def cells(rows: Iterable[str], name: Path, at_least: int) -> Iterator[list[str]]:
    """Rows of tab-separated cells, in which a quote is only a character."""
    for number, line in enumerate(rows, 1):
        if line.strip():
            if len(found := line.split("\t")) < at_least:
                raise UserError(f"{name}, line {number}: {len(found)} cells, where {at_least} are needed")
            yield found


def records(rows: Iterable[str], name: Path, needed: Sequence[str]) -> Iterator[dict[str, str]]:
    """The same under a header. Cells that a short row lacks are empty."""
    table = cells(rows, name, 1)
    header = next(table, [])
    if missing := [column for column in needed if column not in header]:
        raise UserError(f"{name} has no column {missing[0]}")
    for row in table:
        yield dict(zip_longest(header, row[: len(header)], fillvalue=""))


class DiskMap:
    """For joining tables of any size. The first value under a key stays."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("create table map (key primary key, value) without rowid")

    def add(self, key: str | bytes, value: object = None) -> bool:
        """Returns whether the key is new."""
        return self._database.execute("insert or ignore into map values (?, ?)", (key, json.dumps(value))).rowcount > 0

    def get(self, key: str) -> Any:
        row = self._database.execute("select value from map where key = ?", (key,)).fetchone()
        return row and json.loads(row[0])


@contextmanager
def disk_map(items: Iterable[tuple[str, object]] = ()) -> Iterator[DiskMap]:
    with closing(sqlite3.connect("")) as database:  # no name gives a temporary file
        table = DiskMap(database)
        for key, value in items:
            table.add(key, value)
        yield table
