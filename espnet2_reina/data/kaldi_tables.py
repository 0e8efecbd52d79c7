"""Kaldi's tables: a key, a space and a value on each line."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from espnet2_reina.errors import UserError
from espnet2_reina.files import read_lines


class Survey(NamedTuple):
    """What one pass over a table shows."""

    is_sorted: bool
    n_values: int  # the rows that are not empty


class Table:
    """Values by key. If the file is sorted and the keys are asked for in order, one row is in memory."""

    def __init__(self, path: Path, in_order: bool) -> None:
        self.path = path
        self._rows = read_rows(path)
        self._row = next(self._rows, None)
        is_sorted, self.n_values = survey(path)
        self._whole = None if in_order and is_sorted else read_whole(path)

    def get(self, key: str) -> str:
        if self._whole is not None:
            return self._whole.get(key, "")
        while self._row and self._row[0] < key:
            self._row = next(self._rows, None)
        return self._row[1] if self._row and self._row[0] == key else ""

    def first_values(self, count: int) -> list[str]:
        return [value for _, value in islice(read_rows(self.path), count) if value]


def read_rows(path: Path) -> Iterator[tuple[str, str]]:
    """A table that is not there has none."""
    for _, line in read_lines(path) if path.exists() else ():
        key, *value = line.split(maxsplit=1)
        yield key, value[0].strip() if value else ""


def survey(path: Path) -> Survey:
    is_sorted, n_values, before = True, 0, ""
    for key, value in read_rows(path):
        is_sorted = is_sorted and before < key
        n_values += bool(value)
        before = key
    return Survey(is_sorted, n_values)


def read_whole(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    for (number, _), (key, value) in zip(read_lines(path) if path.exists() else (), read_rows(path), strict=True):
        if key in table:
            raise UserError(f"{path}, line {number}: {key} is listed twice")
        table[key] = value
    return table
