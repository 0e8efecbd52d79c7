"""The audio that a stream still needs, addressed by samples since the stream began."""

import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE, Audio, Samples

# A quiet spot is this many steps long: more than the closure of a stop consonant.
STEP_SECONDS = 0.02
STEPS_PER_SPOT = 7


class Tape:
    def __init__(self, audio: Audio | None = None) -> None:
        self.rate = audio.rate if audio else SAMPLE_RATE
        self._samples = audio.samples if audio else np.zeros(0, np.float32)
        self._first = 0
        self.end = len(self._samples)

    def append(self, samples: Samples) -> None:
        held = self.end - self._first
        if held + len(samples) > len(self._samples):
            self._samples = np.concatenate([self._samples[:held], np.empty(held + len(samples), np.float32)])
        self._samples[held : held + len(samples)] = samples
        self.end += len(samples)

    def forget(self, before: int) -> None:
        """The memory is given back when the tape next grows."""
        if before > self._first:
            self._samples, self._first = self._samples[before - self._first :], before

    def cut(self, start: int, end: int) -> Audio:
        assert self._first <= start <= end <= self.end
        return Audio(self._samples[start - self._first : end - self._first], self.rate)

    def n_samples(self, seconds: float) -> int:
        return round(seconds * self.rate)

    def quietest(self, start: int, end: int) -> int:
        """The best place between two others to cut speech."""
        step = self.n_samples(STEP_SECONDS)
        if (n_steps := (end - start) // step) < STEPS_PER_SPOT:
            return (start + end) // 2
        energy = self.cut(start, start + n_steps * step).samples.reshape(n_steps, step).var(1)
        spots = np.convolve(energy, np.ones(STEPS_PER_SPOT), "valid")
        return start + int(spots.argmin()) * step + STEPS_PER_SPOT * step // 2
