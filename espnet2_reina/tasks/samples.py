"""Training samples, from cached passes or from audio, and their batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.data.truncation import random_cuts
from espnet2_reina.models.passes import PassShard, make_example

type Sample = tuple[str, dict[str, Tensor]]


class CachedPasses:
    """The data type `passes`: a small corpus, whose frozen passes were computed beforehand."""

    def __init__(self, folder: Path) -> None:
        self.shard = PassShard(folder)

    def __len__(self) -> int:
        return len(self.shard)

    def sample(self, index: int, rng: np.random.Generator) -> Sample:
        cut = self.shard[index]
        return f"{int(cut.clip)}@{int(cut.heard_samples)}", {"states": cut.states, "gain": cut.gain}


class LabelledClips:
    """The data type `clips`: a large corpus, cut anew whenever it is drawn."""

    def __init__(self, folder: Path, tokenizer: AbsTokenizer) -> None:
        self.shard = ClipShard(folder)
        self.tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self.shard)

    def sample(self, index: int, rng: np.random.Generator) -> Sample:
        clip = self.shard[index]
        example = make_example(self.tokenizer, clip, lambda n_samples: random_cuts(n_samples, 1, rng))
        return clip.id, {name: torch.as_tensor(value) for name, value in vars(example).items()}


def collate(samples: Sequence[Sample]) -> tuple[list[str], dict[str, Any]]:
    """Pad each key over the samples that have it, so that one batch can mix corpora of different types."""
    batch = {}
    for key in dict.fromkeys(key for _, sample in samples for key in sample):
        rows = [sample[key] for _, sample in samples if key in sample]
        batch[key] = pad_sequence(rows, batch_first=True)
        batch[f"{key}_lengths"] = torch.tensor([len(row) for row in rows])
    return [name for name, _ in samples], batch
