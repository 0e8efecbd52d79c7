"""Kaldi's tables: a key, a space and a value on each line."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from espnet2_reina.errors import UserError
from espnet2_reina.files import read_lines


class Table:
    """Values by key. If the file is sorted and the keys are asked for in order, one row is in memory."""

    def __init__(self, path: Path, in_order: bool) -> None:
        self.path = path
        self._rows = read_rows(path)
        self._row = next(self._rows, None)
        self.n_values, before = 0, ""  # of the rows that are not empty
        for key, value in read_rows(path):
            self.n_values, in_order, before = self.n_values + bool(value), in_order and before < key, key
        self._whole = None if in_order else read_whole(path)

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


def is_sorted(path: Path) -> bool:
    return all(before[0] < after[0] for before, after in pairwise(read_rows(path)))


def read_whole(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    for (number, _), (key, value) in zip(read_lines(path) if path.exists() else (), read_rows(path), strict=True):
        if key in table:
            raise UserError(f"{path}, line {number}: {key} is listed twice")
        table[key] = value
    return table
