"""One live translation: push audio in, get words out."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from espnet2_reina.data.audio import MAX_SECONDS, Audio, AudioTooLongError, Samples
from espnet2_reina.errors import UserError
from espnet2_reina.streaming.engine import Engine, StreamState, Track, Word
from espnet2_reina.streaming.search import Tokens

MIN_RATE, MAX_RATE = 1000, 768000
MAX_CHANNELS = 8
# Decoders overshoot 1 a little; values past this are integers that were never scaled.
MAX_AMPLITUDE = 16.0


class Stream:
    """The words depend only on the audio, never on how it is split between calls."""

    def __init__(self, engine: Engine, prompt: Tokens, track: Track) -> None:
        self._engine = engine
        self._track = track
        self._state = StreamState(prompt, [track])
        self._buffer: Samples | None = None

    def push(self, samples: ArrayLike, sample_rate: int) -> list[Word]:
        """Add audio, and return the words that it releases. Refused audio leaves the stream as it was.

        `samples` is [frames] or [frames, channels]: floats in [-1, 1], int16 or int32.
        """
        if self._state.ended:
            raise UserError("this stream has finished; start another with stream()")
        if not (isinstance(sample_rate, Real) and MIN_RATE <= sample_rate <= MAX_RATE and sample_rate % 1 == 0):
            raise UserError(f"the sample rate must be whole hertz, from {MIN_RATE} to {MAX_RATE}: {sample_rate!r}")
        heard, rate = self._state.audio, int(sample_rate)
        if self._buffer is not None and rate != heard.rate:
            raise UserError(f"the sample rate changed from {heard.rate} to {rate} Hz; a stream has one rate")
        mono = _mono(samples)
        end = len(heard.samples) + len(mono)
        if end > MAX_SECONDS * rate:
            raise AudioTooLongError
        if self._buffer is None:
            self._buffer = np.empty(int(MAX_SECONDS * rate), np.float32)
        self._buffer[len(heard.samples) : end] = mono
        self._state.audio = Audio(self._buffer[:end], rate)
        return self._catch_up()

    def finish(self) -> list[Word]:
        """Say that the audio has ended, and return the rest of the translation."""
        self._state.ended = True
        return self._catch_up()

    def play(self, audio: Audio) -> Iterator[Word]:
        """Push a whole clip a chunk at a time, and finish."""
        step = math.ceil(self._engine.settings.chunk * audio.rate)
        for start in range(0, len(audio.samples), step):
            yield from self.push(audio.samples[start : start + step], audio.rate)
        yield from self.finish()

    def _catch_up(self) -> list[Word]:
        released = len(self._track.words)
        self._engine.run([self._state])
        return self._track.words[released:]


def _mono(samples: ArrayLike) -> Samples:
    array = np.asarray(samples)
    if array.dtype in (np.int16, np.int32):
        array = array / np.float32(-np.iinfo(array.dtype).min)
    elif array.dtype.kind != "f":
        raise UserError(f"samples must be an array of floats, int16 or int32, not of {array.dtype}")
    if array.ndim == 2 and 1 <= array.shape[1] <= MAX_CHANNELS:
        array = array.mean(axis=1)
    if array.ndim != 1:
        raise UserError(f"samples must have the shape [frames] or [frames, channels], not {list(array.shape)}")
    if not (np.abs(array) <= MAX_AMPLITUDE).all():
        raise UserError("float samples must be numbers between -1 and 1; pass integer audio as int16")
    return array.astype(np.float32, copy=False)
