"""The frozen model's teacher-forced passes over cut audio: computed once, then read by every epoch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.shards import Shard, write_shard
from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.models.base_model import BaseModel, ForcedPass
from espnet2_reina.models.cues import attended_frames
from espnet2_reina.progress import progress

# Clips whose cuts are sorted by length together; more would waste less padding, and hold more memory.
CLIPS_PER_GROUP = 32


@dataclass(frozen=True)
class Example:
    """An utterance's audio and label, and the cuts to hear it at."""

    waveform: Tensor
    prompt: Sequence[int]
    label: list[int]
    cuts: list[int]


@dataclass(frozen=True)
class CutPass(ForcedPass):
    """A pass over the start of an utterance."""

    label: Tensor  # [N]
    gain: Tensor  # [N], how much likelier the whole audio makes each token
    clip: Tensor  # the utterance's number in its set
    heard_samples: Tensor
    total_samples: Tensor
    # Older caches lack the rest.
    whole_states: Tensor | None = None  # [N, D], given the whole audio
    wrong: Tensor | None = None  # [N], True where the whole audio makes another token the likeliest
    ahead: Tensor | None = None  # [N], seconds from the cut to where the token attends in the whole audio

    @property
    def reachable(self) -> Tensor:
        """[N], True up to the second wrong token. A stream never asks about the rest."""
        wrong = self.field("wrong").long()
        return wrong.cumsum(0) - wrong < 2


def make_example(tokenizer: AbsTokenizer, utterance: Utterance, choose_cuts: Callable[[int], list[int]]) -> Example:
    waveform = torch.from_numpy(utterance.read().for_model())
    prompt = tokenizer.prompt(utterance.src_lang, utterance.tgt_lang)
    return Example(waveform, prompt, tokenizer.label(utterance.translation, prompt), choose_cuts(len(waveform)))


@torch.no_grad()
def cut_passes(base: BaseModel, examples: Sequence[Example], first_clip: int = 0) -> list[CutPass]:
    """A pass for each cut. The waveform is cut and encoded again: sliced features would leak the future."""
    jobs = [(i, cut) for i, example in enumerate(examples) for cut in {*example.cuts, len(example.waveform)}]
    passes: dict[tuple[int, int], ForcedPass] = {}
    for batch in base.batches([cut / SAMPLE_RATE for _, cut in jobs]):
        chosen = [jobs[index] for index in batch]
        forced = base.force(
            [examples[i].waveform[:cut] for i, cut in chosen],
            [examples[i].prompt for i, _ in chosen],
            [examples[i].label for i, _ in chosen],
        )
        passes.update(zip(chosen, forced, strict=True))
    wholes = [passes[i, len(example.waveform)] for i, example in enumerate(examples)]
    return [
        CutPass(
            **vars(passes[i, cut]),
            label=torch.tensor(example.label),
            gain=whole.log_prob - passes[i, cut].log_prob,
            clip=torch.tensor(first_clip + i),
            heard_samples=torch.tensor(cut),
            total_samples=torch.tensor(len(example.waveform)),
            whole_states=whole.states,
            wrong=whole.top_token != passes[i, cut].top_token,
            ahead=attended_frames(whole.attention) / base.encoder.frames_per_second - cut / SAMPLE_RATE,
        )
        for i, (example, whole) in enumerate(zip(examples, wholes, strict=True))
        for cut in example.cuts
    ]


def stream_passes(
    base: BaseModel, utterances: Sequence[Utterance], choose_cuts: Callable[[int], list[int]], label: str
) -> Iterator[CutPass]:
    """The passes of a whole set, in its order, without holding it in memory."""
    with progress(label, len(utterances)) as bar:
        for number, group in enumerate(batched(utterances, CLIPS_PER_GROUP)):
            examples = [make_example(base.tokenizer, utterance, choose_cuts) for utterance in group]
            yield from cut_passes(base, examples, number * CLIPS_PER_GROUP)
            bar.update(len(group))


class PassShard(Shard[CutPass]):
    file_name = "passes.bin"
    HALVED = ("states", "attention", "whole_states", "heads")

    @classmethod
    def parse(cls, record: bytes, device: torch.device | None = None) -> CutPass:
        tensors = safetensors.torch.load(record)
        if device is not None and device.type != "cpu":
            tensors = {name: tensor.to(device) for name, tensor in tensors.items()}
        widened = {name: tensor.float() for name, tensor in tensors.items() if name in cls.HALVED}
        return CutPass(**tensors | widened, written=tensors["label"][:-1])

    @classmethod
    def write(cls, folder: Path, passes: Iterable[CutPass]) -> int:
        def record(cut_pass: CutPass) -> bytes:
            kept = {name: tensor for name, tensor in vars(cut_pass).items() if tensor is not None and name != "written"}
            tensors = {name: tensor.half() if name in cls.HALVED else tensor for name, tensor in kept.items()}
            return safetensors.torch.save({name: t.cpu().contiguous().clone() for name, t in tensors.items()})

        return write_shard(folder / cls.file_name, map(record, passes))
