"""Finding where speech starts and pauses, with Silero VAD."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numpy as np
import soxr

from espnet2_reina.data.audio import SAMPLE_RATE, Samples

FRAME, CONTEXT = 512, 64  # Silero's, in samples at 16 kHz
FRAME_SECONDS = FRAME / SAMPLE_RATE
STARTS_ABOVE, LASTS_ABOVE = 0.5, 0.35  # probabilities of speech
# The start of a hum passes for speech for a few frames, but is never as certain as a short word.
FRAMES_TO_OPEN, CERTAIN_FRAMES_TO_OPEN, CERTAIN_ABOVE = 8, 3, 0.97
SECONDS_BEFORE, SECONDS_AFTER = 0.5, 0.4  # kept around speech, whose edges are soft
# The pause that closes a segment shrinks as the segment grows.
SEGMENT_SECONDS, PAUSE_SECONDS = (3.0, 9.0), (0.6, 0.1)
# Silero misses faint speech, so it hears a louder copy. The gain is back within a pause, since the next speaker may be
# far from the microphone.
TARGET_PEAK, MOST_GAIN, PEAK_HALF_LIFE_SECONDS = 0.15, 40.0, 0.5
DIGITAL_SILENCE = 2.0**-14
# A segment opens less than this before the chunk in which it is found.
SPARE_SECONDS = 2.0


class Boundary(NamedTuple):
    sample: int
    opens: bool


@cache
def _silero() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    # Importing the package would set torch to one thread.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


class _Listener:
    """Silero's state on one run of audio."""

    def __init__(self, rate: int) -> None:
        # The better qualities hold back a tenth of a second or more.
        self._resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, quality="LQ")
        self._waiting = np.zeros(CONTEXT, np.float32)
        self._state = dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))
        self._peak = 0.0

    def probabilities(self, samples: Samples, last: bool) -> list[float]:
        new = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        audio = np.concatenate([self._waiting, new, np.zeros((FRAME - 1) * last, np.float32)])
        n_frames = (len(audio) - CONTEXT) // FRAME
        self._waiting = audio[n_frames * FRAME :]
        if not n_frames:
            return []
        frames = np.lib.stride_tricks.sliding_window_view(audio, CONTEXT + FRAME)[::FRAME]
        found, self._state["h"], self._state["c"] = _silero().run(
            ["speech_probs", "hn", "cn"], {"input": self._levelled(frames), **self._state}
        )
        return found.ravel().tolist()

    def _levelled(self, frames: Samples) -> Samples:
        """Each frame without its constant offset, and as loud as the peak of the last moments allows."""
        centred, peaks = frames - frames.mean(axis=1, keepdims=True), []
        for peak in np.abs(centred).max(axis=1).tolist():
            self._peak = max(peak, self._peak * 0.5 ** (FRAME_SECONDS / PEAK_HALF_LIFE_SECONDS))
            peaks.append(self._peak)
        gains = TARGET_PEAK / np.clip(peaks, TARGET_PEAK / MOST_GAIN, TARGET_PEAK)
        return centred * gains[:, None].astype(np.float32)


class VoiceDetector:
    """Positions are samples of the stream, at its own rate."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._heard = 0
        self._listener: _Listener | None = None
        self._origin = self._n_frames = 0  # of the listener
        self._earliest = 0  # where the next segment may start
        self._voiced: list[int] = []  # the end of each frame of speech
        self._run = 0  # frames of speech in a row
        self._opened: int | None = None

    def hear(self, samples: Samples, last: bool) -> Iterator[Boundary]:
        """Take the next chunk."""
        start, self._heard = self._heard, self._heard + len(samples)
        if self._opened is None and not self._run and np.abs(samples).max(initial=0) <= DIGITAL_SILENCE:
            # What follows is then heard exactly as if the stream began there.
            self._listener, self._earliest = None, self._heard
            return
        if self._listener is None:
            self._listener, self._origin, self._n_frames = _Listener(self._rate), start, 0
        for probability in self._listener.probabilities(samples, last):
            self._n_frames += 1
            now = min(self._origin + self._n_frames * FRAME * self._rate // SAMPLE_RATE, self._heard)
            if boundary := self._judge(probability, now):
                yield boundary

    def speech_seconds(self, start: int, end: int) -> float:
        return (bisect_left(self._voiced, end) - bisect_left(self._voiced, start)) * FRAME_SECONDS

    def speech_times(self, start: int, end: int) -> list[float]:
        """The middle of each frame of speech between two places, in seconds from the first."""
        ends = self._voiced[bisect_left(self._voiced, start) : bisect_left(self._voiced, end)]
        return [(place - start) / self._rate - FRAME_SECONDS / 2 for place in ends]

    def forget(self, before: int) -> None:
        del self._voiced[: min(bisect_left(self._voiced, before), len(self._voiced) - 1)]

    def _judge(self, probability: float, now: int) -> Boundary | None:
        if probability > (LASTS_ABOVE if self._run else STARTS_ABOVE):
            self._run += 1
            self._voiced.append(now)
            enough = CERTAIN_FRAMES_TO_OPEN if probability > CERTAIN_ABOVE else FRAMES_TO_OPEN
            if self._opened is None and self._run >= enough:
                lead = round((self._run * FRAME_SECONDS + SECONDS_BEFORE) * self._rate)
                self._opened = max(self._earliest, now - lead)
                return Boundary(self._opened, opens=True)
            return None
        self._run = 0
        if self._opened is None:
            return None
        spoken = self._voiced[-1]
        if (now - spoken) / self._rate < np.interp(
            (spoken - self._opened) / self._rate, SEGMENT_SECONDS, PAUSE_SECONDS
        ):
            return None
        self._opened, self._earliest = None, min(now, spoken + round(SECONDS_AFTER * self._rate))
        return Boundary(self._earliest, opens=False)
