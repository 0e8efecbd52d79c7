"""Decoding and resampling audio."""

import os
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from espnet2_reina.errors import UserError
from espnet2_reina.files import FileName, is_empty_file

SAMPLE_RATE = 16000
MAX_SECONDS = 30.0
# Lossy codecs need the frames before a point to decode it.
SEEK_MARGIN_SECONDS = 1.0
AUDIO_KINDS = "aac aif aiff amr au caf flac g722 m4a m4b mka mp2 mp3 oga ogg opus sph wav wma wv"
VIDEO_KINDS = "3gp avi m4v mkv mov mp4 mpeg mpg ogv webm wmv"
MEDIA_SUFFIXES = frozenset(f".{kind}" for kind in (*AUDIO_KINDS.split(), *VIDEO_KINDS.split()))

type Samples = NDArray[np.float32]


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class AudioTooLongError(UserError):
    def __init__(self) -> None:
        super().__init__(f"audio longer than {MAX_SECONDS:g} s is not supported; cut it into shorter clips")


@dataclass(frozen=True)
class Audio:
    """Mono samples in [-1, 1], at their own rate."""

    samples: Samples
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def for_model(self) -> Samples:
        return self.samples if self.rate == SAMPLE_RATE else soxr.resample(self.samples, self.rate, SAMPLE_RATE)


def read_audio(
    source: FileName | Readable,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    any_length: bool = False,
) -> Audio:
    """Decode a clip, of at most MAX_SECONDS unless `any_length`. Channels count from 0, and are averaged by default."""
    pieces, n_samples = [], 0
    for piece in decode_audio(source, start, end, channel):
        pieces.append(piece.samples)
        n_samples += len(piece.samples)
        if n_samples > MAX_SECONDS * piece.rate and not any_length:
            raise AudioTooLongError
    if start and not n_samples:
        raise UserError(f"the audio ends before the clip's start at {start:g} s")
    return Audio(np.concatenate(pieces), piece.rate)


def decode_audio(
    source: FileName | Readable,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    container_format: str | None = None,
    options: Mapping[str, str] | None = None,
    on_damage: Callable[[float], None] | None = None,
) -> Iterator[Audio]:
    """The audio in short pieces, of which the first is empty. Given `on_damage`, a broken packet is skipped."""
    with _opened(source, container_format, options) as (container, stream):
        yield from _decode(container, stream, start, end, channel, on_damage)


def probe_seconds(source: FileName | Readable) -> float:
    """The length that the file states, without decoding it unless it states none."""
    with _opened(source) as (container, stream):
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if container.duration:
            return container.duration / av.time_base
        return sum(piece.seconds for piece in _decode(container, stream, 0.0, None, None, None))


@contextmanager
def _opened(
    source: FileName | Readable, container_format: str | None = None, options: Mapping[str, str] | None = None
) -> Iterator[tuple[av.container.InputContainer, av.AudioStream]]:
    if isinstance(source, str | Path) and is_empty_file(source):
        raise UserError("cannot read the audio: the file is empty")
    # An absolute path and the whitelist stop FFmpeg from reading a name or a playlist as an address.
    opened = os.path.join(Path.cwd(), source) if isinstance(source, str | Path) else source
    try:
        with av.open(opened, "r", container_format, {"protocol_whitelist": "file", **(options or {})}) as container:
            if not container.streams.audio:
                raise UserError("the file has no audio track")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise UserError(f"cannot read the audio: {error.strerror}") from None


def _decode(
    container: av.container.InputContainer,
    stream: av.AudioStream,
    start: float,
    end: float | None,
    channel: int | None,
    on_damage: Callable[[float], None] | None,
) -> Iterator[Audio]:
    rate = stream.codec_context.sample_rate if stream.codec_context else 0
    if not rate or stream.time_base is None:
        raise UserError("cannot read the audio: the file is empty or damaged")
    first = round(start * rate)
    last = None if end is None else round(end * rate)
    origin = stream.start_time or 0
    position: int | None = 0
    if start > SEEK_MARGIN_SECONDS:
        container.seek(origin + int((start - SEEK_MARGIN_SECONDS) / stream.time_base), stream=stream)
        position = None
    yield Audio(np.zeros(0, np.float32), rate)

    # Joined files and broadcasts change their rate or channels on the way.
    converter = lru_cache(1)(lambda *shape: av.AudioResampler(format="flt", rate=rate))
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if on_damage is None:
                raise
            on_damage((position or 0) / rate)
            continue
        for decoded in frames:
            if channel is not None and channel >= (n_channels := decoded.layout.nb_channels):
                raise UserError(f"there is no channel {channel}: the audio has {n_channels}, counted from 0")
            if position is None:
                position = round(((decoded.pts or 0) - origin) * stream.time_base * rate)
            for frame in converter(decoded.format.name, decoded.layout.name, decoded.rate).resample(decoded):
                block: NDArray = frame.to_ndarray().reshape(frame.samples, -1)
                block = block[max(first - position, 0) : None if last is None else max(last - position, 0)]
                if not np.isfinite(block).all():
                    raise UserError("the audio holds samples that are not numbers (NaN or infinity)")
                yield Audio(block.mean(axis=1, dtype=np.float32) if channel is None else block[:, channel], rate)
                position += frame.samples
            if last is not None and position >= last:
                return


def read_archive_entry(archive: Path, offset: int) -> bytes:
    """The WAV file at an offset of a Kaldi archive. Kaldi readers would also unpickle entries; this does not."""
    try:
        with archive.open("rb") as file:
            file.seek(offset)
            header = file.read(8)
            if len(header) < 8 or header[:4] != b"RIFF":
                raise UserError("the archive entry is not WAV audio; only WAV entries are read")
            return header + file.read(struct.unpack("<I", header[4:])[0])
    except OSError as error:
        raise UserError(f"cannot read the archive: {error.strerror}") from None
