"""Clips joined into one recording, for the benchmarks beside this file."""

from collections.abc import Sequence

import librosa
import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE, Audio, Samples
from espnet2_reina.data.utterance import Utterance

SILENCE_DB = 30
PAUSE_SECONDS = (0.2, 1.0)


class Recording:
    def __init__(
        self, clips: Sequence[Utterance], pauses: Sequence[float] = PAUSE_SECONDS, tight: bool = False, seed: int = 0
    ) -> None:
        """`tight` cuts the silence off each clip's ends."""
        self.clips, self.language = clips, clips[0].src_lang
        self.parts: list[Samples] = [clip.read().for_model() for clip in clips]
        if tight:
            self.parts = [librosa.effects.trim(part, top_db=SILENCE_DB)[0] for part in self.parts]
        samples, starts = join(self.parts, pauses, seed)
        self.audio = Audio(samples, SAMPLE_RATE)
        self.starts = [start / SAMPLE_RATE for start in starts]


def join(parts: Sequence[Samples], pauses: Sequence[float] = PAUSE_SECONDS, seed: int = 0) -> tuple[Samples, list[int]]:
    """The parts with a random pause after each, and the sample at which each starts."""
    gaps = (np.random.default_rng(seed).uniform(pauses[0], pauses[1], len(parts)) * SAMPLE_RATE).astype(int)
    spaced = [np.pad(part, (0, gap)) for part, gap in zip(parts, gaps, strict=True)]
    return np.concatenate(spaced), np.cumsum([0, *map(len, spaced[:-1])]).tolist()
