"""Training samples, from cached passes, audio or text, and their batches."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.data.dump import Clip, ClipShard, UnreadableClipError
from espnet2_reina.data.shards import Shard
from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.data.truncation import chunk_cuts, random_cuts
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.models.passes import PassShard, make_example

logger = logging.getLogger(__name__)

TASKS = ("asr", "mt", "st")
NO_TARGET = -100
MAX_DRAWS = 1000
MAX_UNREADABLE = 10  # in a row

type Sample = tuple[str, dict[str, Any]]


class Corpus(ABC):
    shard: Shard

    def __len__(self) -> int:
        return len(self.shard)

    @abstractmethod
    def sample(self, index: int, rng: np.random.Generator) -> Sample: ...

    def check(self) -> None:
        """Refuse now what would otherwise fail in a loader's worker."""
        if not len(self):
            raise UserError("the folder holds no samples")
        self.readable_sample(0, np.random.default_rng(0))

    def readable_sample(self, index: int, rng: np.random.Generator) -> Sample:
        """A clip that was only indexed may prove damaged. It must not end a week of training, each time it is drawn."""
        for _ in range(MAX_UNREADABLE):
            try:
                return self.sample(index, rng)
            except UnreadableClipError as error:
                logger.warning("skipped %s", last := error)
                index = int(rng.integers(len(self)))
        raise last

    def usable_row(self, index: int, rng: np.random.Generator, usable: Callable[[Clip], object], need: str) -> Clip:
        """The row, or another drawn in place of one that this stage cannot learn from."""
        rows = (self.shard[rng.integers(len(self)) if again else index] for again in range(MAX_DRAWS))
        if (row := next(filter(usable, rows), None)) is None:
            raise UserError(f"hardly any row has {need}")
        return row


class CachedPasses(Corpus):
    """Stage 3's data type `passes`: a small corpus, whose frozen passes were computed beforehand."""

    def __init__(self, folder: Path, whole_clips: bool = False) -> None:
        """A sample is one pass, or with `whole_clips` all those of a clip."""
        self.shard = PassShard(folder)
        self.edges: Sequence[int] = range(len(self.shard) + 1)
        if whole_clips:
            self.edges = [0, *accumulate(len(list(cuts)) for _, cuts in groupby(int(cut.clip) for cut in self.shard))]

    def __len__(self) -> int:
        return len(self.edges) - 1

    def sample(self, index: int, rng: np.random.Generator) -> Sample:
        # As bytes: each tensor would leave a loader's worker as an open file, and a batch has thousands.
        records = [self.shard.record(number) for number in range(self.edges[index], self.edges[index + 1])]
        key = f"{self.shard.folder}:{index}"
        return key, {"passes": records, "cache_key": key}


class LabelledClips(Corpus):
    """Stage 3's data type `clips`: a large corpus, cut anew whenever it is drawn."""

    def __init__(self, folder: Path, tokenizer: AbsTokenizer, chunk: float | None = None) -> None:
        """A sample has one random cut, or one at every `chunk`."""
        self.shard = ClipShard(folder)
        self.tokenizer = tokenizer
        self.chunk = chunk

    def sample(self, index: int, rng: np.random.Generator) -> Sample:
        def cuts(n_samples: int) -> list[int]:
            return (chunk_cuts(n_samples, self.chunk, clip.start) if self.chunk else []) or random_cuts(
                n_samples, 1, rng
            )

        clip = self.usable_row(index, rng, lambda row: row.audio and row.translation, "audio and a translation")
        example = make_example(self.tokenizer, clip, cuts)
        return clip.id, {name: torch.as_tensor(value) for name, value in vars(example).items()}


class TaskRows(Corpus):
    """The data type `clips` in stages 1 and 2. A row serves every task that it has the fields for."""

    def __init__(self, folder: Path, tokenizer: AbsTokenizer, tasks: Sequence[str], cut_share: float) -> None:
        self.shard = ClipShard(folder)
        self.tokenizer = tokenizer
        self.tasks = tasks
        self.cut_share = cut_share

    def sample(self, index: int, rng: np.random.Generator) -> Sample:
        row = self.usable_row(
            index, rng, lambda row: {*row.tasks} & {*self.tasks}, f"what {' or '.join(self.tasks)} needs"
        )
        tasks = [task for task in row.tasks if task in self.tasks]
        waveform = row.read().for_model() if {"asr", "st"} & {*tasks} else np.zeros(0, np.float32)
        if rng.random() < self.cut_share:
            # The targets stay whole, so the model learns what the start of a clip says about the rest.
            waveform = waveform[: random_cuts(len(waveform), 1, rng)[0]]
        source = self.tokenizer.label(row.transcript, ()) if "mt" in tasks else []
        sequences = {task: self._sequence(row, task) if task in tasks else [] for task in TASKS}
        return row.id, {
            "waveform": torch.from_numpy(waveform),
            "source": torch.tensor(source, dtype=torch.long),
            **{task: torch.tensor(pairs, dtype=torch.long).view(-1, 2) for task, pairs in sequences.items()},
        }

    def _sequence(self, row: Utterance, task: str) -> list[tuple[int, int]]:
        """Each input of the decoder, with the token to predict from it."""
        language, text = (row.src_lang, row.transcript) if task == "asr" else (row.tgt_lang, row.translation)
        prompt = self.tokenizer.text_prompt(language) if task == "mt" else self.tokenizer.prompt(row.src_lang, language)
        label = self.tokenizer.label(text, prompt)
        return list(zip([*prompt, *label[:-1]], [NO_TARGET] * (len(prompt) - 1) + label, strict=True))


def unpadded_rows(batch: dict[str, Any], key: str) -> list[Tensor]:
    """The samples' tensors that `collate` padded."""
    if key not in batch:
        return []
    return [row[:length] for row, length in zip(batch[key], batch[f"{key}_lengths"].tolist(), strict=True)]


def collate(samples: Sequence[Sample]) -> tuple[list[str], dict[str, Any]]:
    """Pad or list each key over the samples that have it, so that one batch can mix corpora of different types."""
    batch: dict[str, Any] = {}
    for key in dict.fromkeys(key for _, sample in samples for key in sample):
        rows = [sample[key] for _, sample in samples if key in sample]
        batch[key] = rows
        if isinstance(rows[0], Tensor):
            batch[key] = pad_sequence(rows, batch_first=True)
            batch[f"{key}_lengths"] = torch.tensor([len(row) for row in rows])
    return [name for name, _ in samples], batch
