"""Indexed shards: records on disk, read by number, so that no process holds a corpus in memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import write_array_header_1_0

from espnet2_reina.errors import UserError


def index_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.index.npy")


def write_shard(path: Path, records: Iterable[bytes]) -> int:
    """Write the records back to back, and their offsets beside them. Returns their count."""
    header = {"descr": "<i8", "fortran_order": False, "shape": (0,)}
    count = end = 0
    with path.open("wb") as file, index_path(path).open("wb") as index:
        write_array_header_1_0(index, header)  # NumPy leaves room in it for the length to grow
        index.write(bytes(8))
        for record in records:
            count, end = count + 1, end + file.write(record)
            index.write(end.to_bytes(8, "little"))
        index.seek(0)
        write_array_header_1_0(index, header | {"shape": (count + 1,)})
    return count


class Shard[Record](Sequence[Record]):
    """One shard of a folder. Subclasses name its file and parse its records."""

    file_name: str

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / self.file_name
        if not index_path(self.path).is_file():
            raise UserError(f"{folder} has no indexed {self.file_name}; a recipe's run.sh writes it")
        self._offsets = np.load(index_path(self.path), mmap_mode="r")

    def parse(self, record: bytes) -> Record:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        return self.parse(self.record(index))

    def record(self, index: int) -> bytes:
        number = range(len(self))[index]
        start, end = self._offsets[number : number + 2]
        # Opened for each read, so that a data loader's workers share no file position.
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder,)
