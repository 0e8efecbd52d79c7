"""The one reader of audio files: mono samples on the file's own clock."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from espnet2_reina.data.clock import Block, on_clock
from espnet2_reina.data.containers import LENGTH_TOLERANCE_SECONDS, AudioTrack, Source, open_track
from espnet2_reina.data.downmix import Downmix
from espnet2_reina.errors import UserError

logger = logging.getLogger(__name__)

SAMPLE_RATE = 16000
MAX_SECONDS = 30.0
# Decoders overshoot 1 a little; values past this are integers that were never scaled.
MAX_AMPLITUDE = 16.0
# Lossy codecs need the frames before a point to decode it.
SEEK_MARGIN_SECONDS = 1.0
AUDIO_KINDS = "aac ac3 aif aiff amr au caf flac g722 m4a m4b mka mp2 mp3 oga ogg opus sph wav wma wv"
VIDEO_KINDS = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv"
MEDIA_SUFFIXES = frozenset(f".{kind}" for kind in (*AUDIO_KINDS.split(), *VIDEO_KINDS.split()))

type Samples = NDArray[np.float32]
type OnLoss = Callable[[str], None]  # is told of audio that is damaged or missing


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
    source: Source, start: float = 0.0, end: float | None = None, channel: int | None = None, any_length: bool = False
) -> Audio:
    return join_pieces(decode_audio(source, start, end, channel), any_length)


def join_pieces(pieces: Iterator[Audio], any_length: bool) -> Audio:
    """A clip, of at most MAX_SECONDS unless `any_length`."""
    taken, n_samples = [], 0
    for piece in pieces:
        taken.append(piece.samples)
        n_samples += len(piece.samples)
        if n_samples > MAX_SECONDS * piece.rate and not any_length:
            raise AudioTooLongError
    return Audio(np.concatenate(taken), piece.rate)


def decode_audio(
    source: Source,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    track_number: int | None = None,
    *,
    raw_rate: int | None = None,
    name: object = None,
    on_loss: OnLoss | None = None,
) -> Iterator[Audio]:
    """The audio in short pieces, of which the first is empty. Channels count from 0, and are mixed by default.

    Audio that is damaged or missing is silence, so that all after it keeps its time. Without `on_loss`, a warning
    says so, under the `name`.
    """
    name = name or source
    with open_track(source, name, track_number, raw_rate) as track:
        losses = _Losses(start, end, on_loss or (lambda loss: logger.warning("%s: %s", name, loss)))
        has_sought = start > SEEK_MARGIN_SECONDS and track.seek(start - SEEK_MARGIN_SECONDS)
        frames = track.frames(losses.damaged)
        if not (rate := track.stream.codec_context.sample_rate):
            # In a broadcast, only the first frame tells.
            if not (first := next(frames, None)):
                raise UserError("cannot read the audio: the file is empty or damaged")
            rate, frames = first[1].rate, chain([first], frames)
        yield Audio(np.zeros(0, np.float32), rate)

        n_samples = 0
        blocks = on_clock(_mono(frames, rate, channel), rate, not has_sought, track.is_broadcast)
        for samples in _span(blocks, rate, start, end, losses):
            n_samples += len(samples)
            yield Audio(samples, rate)
        if not n_samples and losses.has_damage:
            raise UserError("cannot read the audio: it is damaged throughout")
        if not n_samples and start:
            raise UserError(f"the audio ends before the clip's start at {start:g} s")
        losses.ended(start + n_samples / rate, track, name)


def probe_seconds(source: Source, track_number: int | None = None, name: object = None) -> float:
    """The length that the file states, without decoding it unless it states none."""
    with open_track(source, name or source, track_number) as track:
        if seconds := track.seconds():
            return seconds
    return sum(piece.seconds for piece in decode_audio(source, track_number=track_number, name=name))


class _Losses:
    """Reports what a span lacks: its first damage, and an early end."""

    def __init__(self, start: float, end: float | None, report: OnLoss) -> None:
        self._start, self._end, self._report = start, end, report
        self.has_damage = False

    def damaged(self, time: float, what: str = "skipped damaged audio") -> None:
        if not self.has_damage and self._start <= max(time, 0) < (self._end or math.inf):
            self.has_damage = True
            self._report(f"{what} at {max(time, 0):.1f} s, and perhaps more after it")

    def ended(self, time: float, track: AudioTrack, name: object) -> None:
        if self._end is not None:
            if time < self._end - LENGTH_TOLERANCE_SECONDS:
                self._report(f"the audio ends at {time:.1f} s, {self._end - time:.1f} s before the clip does")
        elif stated := track.stated_seconds():
            if max(time, track.reached) < stated - LENGTH_TOLERANCE_SECONDS:
                self._report(f"the file is cut short: it states {stated:.1f} s, and its audio ends at {time:.1f} s")
            elif track.is_wav and time > stated + LENGTH_TOLERANCE_SECONDS:
                logger.warning("%s: the header states %.1f s, but %.1f s are there; all were read", name, stated, time)


def _mono(frames: Iterator[tuple[float, av.AudioFrame]], rate: int, channel: int | None) -> Iterator[Block]:
    # Joined files and broadcasts change their rate or channels on the way.
    converter = lru_cache(1)(lambda *shape: av.AudioResampler(format="flt", rate=rate))
    downmix = Downmix(rate)
    for time, decoded in frames:
        if channel is not None and not 0 <= channel < (n_channels := decoded.layout.nb_channels):
            raise UserError(f"there is no channel {channel}: the audio has {n_channels}, counted from 0")
        position = round(time * rate)
        decoded.pts = None  # the converter would refuse a clock that goes back
        for frame in converter(decoded.format.name, decoded.layout.name, decoded.rate).resample(decoded):
            block: NDArray = frame.to_ndarray().reshape(frame.samples, -1)
            if not (peak := np.abs(block).max(initial=0)) <= MAX_AMPLITUDE:
                block = _within_range(block, peak, decoded)
            yield Block(position, downmix(block) if channel is None else block[:, channel])
            position += frame.samples


def _within_range(block: NDArray, peak: float, frame: av.AudioFrame) -> NDArray:
    if not math.isfinite(peak):
        raise UserError("the audio holds samples that are not numbers (NaN or infinity)")
    if frame.format.is_planar:
        return block.clip(-1, 1)  # from a lossy decoder, which damage can send anywhere
    raise UserError(
        f"the file holds float samples of {peak:.0f}, where they must be between -1 and 1; "
        "it was probably saved from 16-bit values, so divide them by 32768 or save them as integers"
    )


def _span(blocks: Iterator[Block], rate: int, start: float, end: float | None, losses: _Losses) -> Iterator[Samples]:
    """The samples between two times, with silence in the gaps."""
    cursor, last = round(start * rate), math.inf if end is None else round(end * rate)
    for number, (position, samples) in enumerate(blocks):
        if number and position - cursor > LENGTH_TOLERANCE_SECONDS * rate:
            losses.damaged(cursor / rate, f"{(position - cursor) / rate:.1f} s of audio are missing")
        while (n_silent := int(min(position - cursor, last - cursor, rate))) > 0:
            yield np.zeros(n_silent, np.float32)
            cursor += n_silent
        if cursor < last and len(kept := samples[cursor - position : int(min(last - position, len(samples)))]):
            yield kept
            cursor += len(kept)
        if cursor >= last:
            return
