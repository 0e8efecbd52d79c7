"""Where to cut an utterance, in samples."""

import math
from itertools import count, takewhile

import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE


def random_cuts(n_samples: int, n_cuts: int, rng: np.random.Generator) -> list[int]:
    """One uniform cut in each of `n_cuts` equal spans: uniform overall, without two cuts saying the same."""
    return [max(1, int(n_samples * (span + rng.random()) / n_cuts)) for span in range(n_cuts)]


def chunk_end(number: int, chunk: float, rate: int) -> int:
    return round(number * chunk * rate)


def chunk_cuts(n_samples: int, chunk: float, start: float = 0.0) -> list[int]:
    """Where a stream asks its policy, in 16 kHz audio that begins `start` seconds into it: at the chunks' ends."""
    offset = round(start * SAMPLE_RATE)
    ends = (chunk_end(number, chunk, SAMPLE_RATE) - offset for number in count(math.ceil(start / chunk) + 1))
    return list(takewhile(lambda end: end <= n_samples, ends))
