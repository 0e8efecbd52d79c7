"""Decoding and resampling audio."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from espnet2_reina.errors import UserError

SAMPLE_RATE = 16000
MAX_SECONDS = 30.0
# Lossy codecs need the frames before a point to decode it.
SEEK_MARGIN_SECONDS = 1.0

type Samples = NDArray[np.float32]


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

    def for_model(self, n_samples: int | None = None) -> Samples:
        """The first `n_samples` at 16 kHz. Cutting before resampling keeps later audio out of the filter."""
        samples = self.samples[:n_samples]
        return samples if self.rate == SAMPLE_RATE else soxr.resample(samples, self.rate, SAMPLE_RATE)


def read_audio(source: Path | bytes, start: float = 0.0, end: float | None = None, channel: int | None = None) -> Audio:
    """Decode a clip of at most MAX_SECONDS. Channels count from 0, and are averaged if none is chosen."""
    # An absolute path and the whitelist stop FFmpeg from reading a name or a playlist as an address.
    opened: str | BinaryIO = io.BytesIO(source) if isinstance(source, bytes) else str(source.absolute())
    try:
        with av.open(opened, "r", options={"protocol_whitelist": "file"}) as container:
            audio = _decode(container, start, end, channel)
    except av.FFmpegError as error:
        raise UserError(f"cannot read the audio: {error.strerror}") from None
    if not np.isfinite(audio.samples).all():
        raise UserError("the audio holds samples that are not numbers")
    return audio


def _decode(container: av.container.InputContainer, start: float, end: float | None, channel: int | None) -> Audio:
    if not container.streams.audio:
        raise UserError("the file has no audio track")
    stream = container.streams.audio[0]
    rate = stream.codec_context.sample_rate
    if not rate or stream.time_base is None:
        raise UserError("cannot read the audio: the file is empty or damaged")
    if channel is not None and channel >= (n_channels := stream.codec_context.layout.nb_channels):
        raise UserError(f"there is no channel {channel}: the audio has {n_channels}, counted from 0")
    first = round(start * rate)
    last = None if end is None else round(end * rate)
    origin = stream.start_time or 0
    position: int | None = 0
    if start > SEEK_MARGIN_SECONDS:
        container.seek(origin + int((start - SEEK_MARGIN_SECONDS) / stream.time_base), stream=stream)
        position = None

    to_float = av.AudioResampler(format="flt", rate=rate)
    pieces: list[NDArray] = [np.zeros(0, np.float32)]
    for decoded in container.decode(stream):
        if position is None:
            position = round(((decoded.pts or 0) - origin) * stream.time_base * rate)
        for frame in to_float.resample(decoded):
            block = frame.to_ndarray().reshape(frame.samples, -1)
            block = block[max(first - position, 0) : None if last is None else max(last - position, 0)]
            pieces.append(block.mean(axis=1, dtype=np.float32) if channel is None else block[:, channel])
            position += frame.samples
        if min(position, last or position) - first > MAX_SECONDS * rate:
            raise AudioTooLongError
        if last is not None and position >= last:
            break
    samples = np.concatenate(pieces)
    if first and not len(samples):
        raise UserError(f"the audio ends before the clip's start at {start:g} s")
    return Audio(samples, rate)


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
