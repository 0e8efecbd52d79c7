"""Chained Ogg files, such as recordings of web radio: several files in a row, each with a clock of its own."""

import mmap
import os
import re

from espnet2_reina.files import FileName

LARGEST_PAGE_BYTES = 1 << 16
FIRST_PAGE = b"OggS\0\x02"
PAGE_SERIAL = re.compile(rb"OggS\0[\0-\x07].{8}(.{4})", re.DOTALL)


def is_chained(path: FileName, n_streams: int) -> bool:
    """Whether the pages at its two ends have more serial numbers than its first link has streams."""
    with open(path, "rb") as file:
        head = file.read(LARGEST_PAGE_BYTES)
        file.seek(max(0, file.seek(0, os.SEEK_END) - LARGEST_PAGE_BYTES))
        return len({*PAGE_SERIAL.findall(head), *PAGE_SERIAL.findall(file.read())}) > n_streams


def next_link(path: FileName, after: int) -> int | None:
    """The offset of the first link that starts after a byte."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        offset = content.find(FIRST_PAGE, after + 1)
    return offset if offset > 0 else None
