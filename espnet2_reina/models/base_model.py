"""The offline translation model that a policy sits on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.errors import UserError
from espnet2_reina.models import cues
from espnet2_reina.models.interfaces import AbsSpeechEncoder, AbsTextDecoder, Encoding, causal_layout

CPU_BATCH_FRAMES = 1500
GPU_BATCH_FRAMES = 24000


@dataclass(frozen=True)
class Evidence:
    """What a policy sees of one hypothesis. Row n is the moment before its token n is written."""

    states: Tensor  # [N, D], of the decoder's last layer
    attention: Tensor  # [N, audio frames]; a row's remainder to 1 lies on the padding after the audio
    written: Tensor  # [N - 1], the hypothesis's tokens
    _: KW_ONLY
    heads: Tensor | None = None  # [N, heads x spans], each head's attention near and past the end of the audio
    # From `BaseModel.with_cues`, since they cost a pass over the vocabulary.
    confidence: Tensor | None = None
    focus: Tensor | None = None

    def field(self, name: str) -> Tensor:
        """One of those that may be missing."""
        if (value := getattr(self, name)) is None:
            raise UserError(f"these passes lack their {name}; delete them and run from --stage 7")
        return value

    def joined(self, *names: str) -> Tensor:
        return torch.cat([self.field(name) for name in names], 1)


@dataclass(frozen=True)
class ForcedPass(Evidence):
    """A teacher-forced pass along a label. The rest are [N]."""

    log_prob: Tensor  # of the label's token
    top_log_prob: Tensor
    top_token: Tensor


class BaseModel(nn.Module):
    has_graphs = False
    banned: Tensor  # the ids of tokens that are never written
    inside_word: Tensor  # [vocabulary], True for tokens that would add to the word before them

    def __init__(self, encoder: AbsSpeechEncoder, decoder: AbsTextDecoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.tokenizer = decoder.tokenizer
        self.register_buffer("banned", torch.tensor(self.tokenizer.banned, dtype=torch.long), persistent=False)
        inside_word = torch.ones(self.tokenizer.size, dtype=torch.bool)
        inside_word[[*self.tokenizer.word_starts, self.tokenizer.end]] = False
        self.register_buffer("inside_word", inside_word, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.banned.device

    def batches(self, seconds: Sequence[float]) -> Iterator[list[int]]:
        """Group clips of similar lengths, by index, into batches of bounded memory."""
        budget = CPU_BATCH_FRAMES if self.device.type == "cpu" else GPU_BATCH_FRAMES
        order = sorted(range(len(seconds)), key=seconds.__getitem__)
        batch: list[int] = []
        for index in order:
            if batch and (len(batch) + 1) * self.encoder.n_frames(seconds[index]) > budget:
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch

    @contextmanager
    def sharing_cores(self) -> Iterator[None]:
        """Between graphs, torch has little to do, and its idle threads would spin on the cores that they need."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1 if self.has_graphs else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def encode(self, waveforms: Sequence[Tensor]) -> Encoding:
        """On a CPU, one at a time: that is as fast, needs no padding, and gives the same bits in any batch."""
        if self.device.type != "cpu" or len(waveforms) == 1:
            return self.encoder(waveforms)
        return Encoding.joined([self.encoder([waveform]) for waveform in waveforms])

    def log_probs(self, states: Tensor) -> Tensor:
        return self.decoder.logits(states).float().log_softmax(-1)

    def writable_log_probs(self, states: Tensor) -> Tensor:
        return self.log_probs(states).index_fill_(1, self.banned, -torch.inf)

    def with_cues(self, hypotheses: Sequence[Evidence]) -> list[Evidence]:
        if all(own.confidence is not None for own in hypotheses):
            return list(hypotheses)
        states = torch.cat([own.states for own in hypotheses]).to(next(self.decoder.parameters()))
        sure = self.confidence(self.writable_log_probs(states)).split([len(own.states) for own in hypotheses])
        return [
            replace(own, confidence=rows, focus=cues.focus(own.attention).to(self.device))
            for own, rows in zip(hypotheses, sure, strict=True)
        ]

    def confidence(self, log_probs: Tensor) -> Tensor:
        """Of writable log-probabilities."""
        return cues.confidence(log_probs, self.inside_word, self.tokenizer.end)

    def force(
        self, waveforms: Sequence[Tensor], prompts: Sequence[Sequence[int]], labels: Sequence[Sequence[int]]
    ) -> list[ForcedPass]:
        """Run each label's tokens through the decoder, on its waveform."""
        with self.sharing_cores():
            return self._force(waveforms, prompts, labels)

    def _force(
        self, waveforms: Sequence[Tensor], prompts: Sequence[Sequence[int]], labels: Sequence[Sequence[int]]
    ) -> list[ForcedPass]:
        encoding = self.encode(waveforms)
        rows = [torch.tensor([*prompt, *label[:-1]]) for prompt, label in zip(prompts, labels, strict=True)]
        tokens = pad_sequence(rows, batch_first=True).to(self.device)
        states, attention = self.decoder(tokens, *causal_layout(tokens), cache := self.decoder.start(encoding))

        spans = [slice(len(prompt) - 1, len(row)) for prompt, row in zip(prompts, rows, strict=True)]
        log_probs = self.log_probs(torch.cat([states[row, span] for row, span in enumerate(spans)]))
        targets = torch.tensor([token for label in labels for token in label], device=self.device)
        of_label = log_probs.gather(1, targets[:, None])[:, 0]
        sure = self.confidence(log_probs.index_fill_(1, self.banned, -torch.inf))
        columns = [column.split([len(label) for label in labels]) for column in (sure, of_label, *log_probs.max(-1))]
        return [
            ForcedPass(
                states[row, span].float(),
                on_audio := attention[row, span, : encoding.audio_frames[row]].float(),
                tokens[row, span][1:],
                *(column[row] for column in columns[1:]),
                heads=None if cache.heads is None else cache.heads[row, span].float(),
                confidence=columns[0][row],
                focus=cues.focus(on_audio),
            )
            for row, span in enumerate(spans)
        ]
