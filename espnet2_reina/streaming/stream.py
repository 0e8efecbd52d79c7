"""One live translation: push audio in, get words out."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from espnet2_reina.data.audio import MAX_AMPLITUDE, Audio, Samples
from espnet2_reina.data.downmix import Downmix
from espnet2_reina.errors import UserError
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.state import StreamState, Word

MIN_RATE, MAX_RATE = 1000, 768000
MAX_CHANNELS = 8


class Stream:
    """The words depend only on the audio, never on how it is split between calls."""

    def __init__(self, engine: Engine, state: StreamState) -> None:
        self.engine = engine
        self.state = state
        self._downmix: Downmix | None = None

    @property
    def source_lang(self) -> str | None:
        """The one given, or else the one last detected."""
        return self.state.language

    def push(self, samples: ArrayLike, sample_rate: int, *, hurry: bool = False) -> list[Word]:
        """Add audio, and return the words that it releases. Refused audio leaves the stream as it was.

        `samples` is [frames] or [frames, channels]: floats in [-1, 1], int16 or int32.
        `hurry` takes them as one big chunk, which is quicker and can change the words.
        """
        self.add(samples, sample_rate, hurry)
        return self._catch_up()

    def finish(self) -> list[Word]:
        """Say that the audio has ended, and return the rest of the translation."""
        self.state.ended = True
        return self._catch_up()

    def play(self, audio: Audio) -> Iterator[Word]:
        """Push a whole clip a chunk at a time, and finish."""
        step = math.ceil(self.engine.settings.chunk * audio.rate)
        for start in range(0, len(audio.samples), step):
            yield from self.push(audio.samples[start : start + step], audio.rate)
        yield from self.finish()

    def add(self, samples: ArrayLike, sample_rate: int, hurry: bool = False) -> None:
        """The first half of `push`, for a caller that steps the engine over several streams."""
        if self.state.ended:
            raise UserError("this stream has finished; start another with stream()")
        tape, rate = self.state.tape, checked_rate(sample_rate)
        if tape.end and rate != tape.rate:
            raise UserError(f"the sample rate changed from {tape.rate} to {rate} Hz; a stream has one rate")
        block = _checked_block(samples)
        if self._downmix is None or not tape.end:
            self._downmix = Downmix(rate)
        tape.append(self._downmix(block))
        tape.rate, self.state.hurried = rate, hurry

    def take_words(self) -> list[Word]:
        """The second half: the words released since the last call."""
        (track,) = self.state.tracks
        words, track.releases = track.words, []
        return words

    def _catch_up(self) -> list[Word]:
        self.engine.run([self.state])
        return self.take_words()


def checked_rate(sample_rate: object) -> int:
    if not (isinstance(sample_rate, Real) and MIN_RATE <= float(sample_rate) <= MAX_RATE and sample_rate % 1 == 0):
        raise UserError(f"the sample rate must be whole hertz, from {MIN_RATE} to {MAX_RATE}: {sample_rate!r}")
    return int(float(sample_rate))


def _checked_block(samples: ArrayLike) -> Samples:
    """As floats, [frames, channels]."""
    array = np.asarray(samples)
    if array.dtype in (np.int16, np.int32):
        array = array / np.float32(-np.iinfo(array.dtype).min)
    elif array.dtype.kind != "f":
        raise UserError(f"samples must be an array of floats, int16 or int32, not of {array.dtype}")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= MAX_CHANNELS:
        raise UserError(f"samples must have the shape [frames] or [frames, channels], not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise UserError("the samples hold NaN or infinity; they must be numbers between -1 and 1")
    if not (np.abs(array) <= MAX_AMPLITUDE).all():
        raise UserError("float samples must be numbers between -1 and 1; pass integer audio as int16")
    return array.astype(np.float32, copy=False)
