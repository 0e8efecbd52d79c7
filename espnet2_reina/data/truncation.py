"""Where to cut an utterance, in samples."""

from itertools import count, takewhile

import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE


def random_cuts(n_samples: int, n_cuts: int, rng: np.random.Generator) -> list[int]:
    """One uniform cut in each of `n_cuts` equal spans: uniform overall, without two cuts saying the same."""
    return [max(1, int(n_samples * (span + rng.random()) / n_cuts)) for span in range(n_cuts)]


def chunk_end(number: int, chunk: float, rate: int) -> int:
    return round(number * chunk * rate)


def chunk_cuts(n_samples: int, chunk: float) -> list[int]:
    """The ends of the whole chunks of 16 kHz audio: where a stream asks its policy."""
    ends = (chunk_end(number, chunk, SAMPLE_RATE) for number in count(1))
    return list(takewhile(lambda end: end <= n_samples, ends))
