"""The task iterator: batches mixed from indexed shards, the same for the same seed, epoch and rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from espnet2.iterators.abs_iter_factory import AbsIterFactory
from numpy.typing import NDArray
from torch.utils.data import BatchSampler, DataLoader, Dataset

from espnet2_reina.data.mixing import draw_epoch
from espnet2_reina.tasks.samples import CachedPasses, Corpus, Sample, collate

type Draw = NDArray[np.int64]  # a corpus, a sample of it, and the seed of that sample's cut


@dataclass
class Mixture(Dataset[Sample]):
    corpora: Sequence[Corpus]

    def __getitem__(self, draw: Draw) -> Sample:
        corpus, index, seed = draw.tolist()
        return self.corpora[corpus].readable_sample(index, np.random.default_rng(seed))


@dataclass
class MixingIterFactory(AbsIterFactory):
    """With `ratios`, epochs of `n_batches` drawn batches. Without, every sample once, for validation."""

    corpora: Sequence[Corpus]
    batch_size: int  # on this rank
    seed: int
    ratios: Sequence[float] | None = None
    n_batches: int = 0
    rank: int = 0
    world_size: int = 1
    num_workers: int = 0

    def build_iter(self, epoch: int, shuffle: bool | None = None) -> DataLoader:
        sizes = [len(corpus) for corpus in self.corpora]
        if self.ratios is None:
            # Shuffled, because the loss standardises within a batch; and alike in every epoch.
            rng = np.random.default_rng(self.seed)
            every = rng.permutation([(corpus, index) for corpus, size in enumerate(sizes) for index in range(size)])
            rows = every[self.rank % len(every) :: self.world_size]
        else:
            rng = np.random.default_rng([self.seed, epoch, self.rank])
            rows = draw_epoch(sizes, self.ratios, self.n_batches * self.batch_size, rng, self.rank, self.world_size)
        draws = np.column_stack([rows, rng.integers(2**63, size=len(rows))])
        return DataLoader(
            Mixture(self.corpora),
            batch_sampler=BatchSampler(draws, self.batch_size, drop_last=False),
            collate_fn=collate,
            # Cached passes are only read, which is quicker than being sent them.
            num_workers=0 if all(isinstance(corpus, CachedPasses) for corpus in self.corpora) else self.num_workers,
        )
