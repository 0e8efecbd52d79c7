"""Which samples of which corpora make up an epoch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def draw_epoch(
    sizes: Sequence[int],
    ratios: Sequence[float],
    count: int,
    rng: np.random.Generator,
    rank: int,
    world_size: int,
) -> NDArray[np.int64]:
    """Draw (corpus, index) rows [count, 2] for one rank. Memory follows `count`, not the corpora's sizes.

    A rank takes every world_size-th sample of a corpus, and repeats none in an epoch until it has seen them all.
    """
    corpora = rng.choice(len(sizes), size=count, p=np.divide(ratios, sum(ratios)))
    indices = np.zeros(count, np.int64)
    for corpus, size in enumerate(sizes):
        places = np.flatnonzero(corpora == corpus)
        share = range(rank % size, size, world_size)
        for first in range(0, len(places), len(share)):
            batch = places[first : first + len(share)]
            indices[batch] = share.start + share.step * rng.choice(len(share), len(batch), replace=False)
    return np.stack([corpora, indices], axis=1)
