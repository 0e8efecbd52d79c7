"""Where a WAV file's samples really end. A recorder that was stopped hard leaves too small a size in the header."""

import re
import struct
from typing import BinaryIO, NamedTuple, Protocol

HEAD_BYTES = 1 << 16
# Writers that cannot know the size put 0, or one of several numbers from here up.
PLACEHOLDER_SIZE = 0x7FFF0000
# A tag, or a chunk's name and a size under 16 MB; perhaps after a byte of padding. A second RIFF has more samples.
METADATA = re.compile(rb"\0?(ID3|TAG|APETAGEX|(?!RIFF)[\w ]{4}...\0)", re.DOTALL)
METADATA_BYTES = 9


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class DataChunk(NamedTuple):
    """The samples' place as the header states it, in bytes."""

    start: int
    size: int
    is_too_short: bool = False  # more samples follow

    @property
    def end(self) -> int:
        return self.start + self.size


def data_chunk(head: bytes) -> DataChunk | None:
    """None for another kind of file, and for a header that states no size."""
    if head[:4] != b"RIFF" or head[8:12] != b"WAVE":
        return None
    offset = 12
    while offset + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, offset)
        if name == b"data":
            return DataChunk(offset + 8, size) if 0 < size < PLACEHOLDER_SIZE else None
        offset += 8 + size + size % 2
    return None


def checked_chunk(file: BinaryIO) -> DataChunk | None:
    """The `data_chunk` of a file that can be rewound, with a look at what follows it."""
    file.seek(0)
    if chunk := data_chunk(file.read(HEAD_BYTES)):
        file.seek(chunk.end)
        chunk = chunk._replace(is_too_short=_are_samples(file.read(METADATA_BYTES)))
    file.seek(0)
    return chunk


def _are_samples(following: bytes) -> bool:
    return len(following) >= METADATA_BYTES and not METADATA.match(following)


class Pipe:
    """Bytes as they come. Those of a WAV file end with its samples, so FFmpeg can be told to ignore the stated size."""

    def __init__(self, file: Readable) -> None:
        self._file = file
        self.name = str(getattr(file, "name", ""))  # FFmpeg knows some formats by their ending alone
        self._head = self._held = b""
        self._ended = False
        self.n_bytes = 0
        self.chunk: DataChunk | None = None

    def read(self, size: int, /) -> bytes:
        content, self._held = self._held[:size], self._held[size:]
        if not content and not self._ended:
            content = self._take(size)
            content, self._held = content[:size], content[size:]
        return content

    def _take(self, size: int) -> bytes:
        start, content = self.n_bytes, self._file.read(size)
        if not self.chunk and start < HEAD_BYTES:
            self._head += content
            self.chunk = data_chunk(self._head)
        if self.chunk and 0 <= (n_stated := self.chunk.end - start) < len(content):
            while len(content) < n_stated + METADATA_BYTES and (more := self._file.read(METADATA_BYTES)):
                content += more
            if not _are_samples(content[n_stated:]):
                content, self._ended = content[:n_stated], True
        self.n_bytes += len(content)
        return content
