"""What the components of a model promise each other. B: batch, T: frames, N: tokens, D: width."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.data.tokenizer import AbsTokenizer

if TYPE_CHECKING:
    from espnet2_reina.models.base_model import Evidence
    from espnet2_reina.models.passes import CutPass


@dataclass(frozen=True)
class Encoding:
    states: Tensor  # [B, T, D]
    key_bias: Tensor  # [B, T], added to a frame's attention score; -inf on the batch's padding
    audio_frames: list[int]  # how many leading frames hold audio
    is_text: bool = False

    @classmethod
    def joined(cls, rows: Sequence["Encoding"]) -> "Encoding":
        """A batch of the audio of encodings that have one row each."""
        return cls(
            pad_sequence([row.states[0] for row in rows], batch_first=True),
            pad_sequence([row.key_bias[0] for row in rows], batch_first=True, padding_value=-torch.inf),
            [row.audio_frames[0] for row in rows],
        )

    def rows(self, rows: list[int]) -> "Encoding":
        return Encoding(self.states[rows], self.key_bias[rows], [self.audio_frames[row] for row in rows], self.is_text)


class AbsSpeechEncoder(nn.Module, ABC):
    frames_per_second: int
    unpadded = False  # True if it was trained without Whisper's padding, so that no profile's applies

    @abstractmethod
    def n_frames(self, seconds: float) -> int:
        """The length of an encoding of this much audio."""

    @abstractmethod
    def forward(self, waveforms: Sequence[Tensor]) -> Encoding:
        """Encode 16 kHz waveforms of any lengths. No result depends on the rest of the batch."""


class AbsTextEncoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, embedded: Tensor, real: Tensor) -> Encoding:
        """Encode the decoder's own embeddings [B, N, D] of a source text. `real` [B, N] is False on padding."""


class AbsDecoderCache(ABC):
    """The keys and values of a batch's audio, and of the tokens fed so far."""

    # [B, fed, heads x spans]: each head's attention on `cues.end_spans`, from a decoder that reports it.
    heads: Tensor | None = None

    @abstractmethod
    def keep_rows(self, rows: list[int]) -> None:
        """Forget the rest of the batch."""


class AbsTextDecoder(nn.Module, ABC):
    tokenizer: AbsTokenizer
    width: int
    n_heads = 0  # those in its cache's `heads`
    embed_tokens: nn.Module  # which a text encoder shares

    @abstractmethod
    def start(self, encoding: Encoding) -> AbsDecoderCache: ...

    @abstractmethod
    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, cache: AbsDecoderCache
    ) -> tuple[Tensor, Tensor]:
        """Feed tokens [B, N] at positions [B, N], and add them to the cache.

        `visible` [B, N, fed + N] says which tokens each new one sees, so a row can hold a tree of prefixes.
        Returns the last layer's states [B, N, D] and the attention on the audio [B, N, T].
        """

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor: ...

    def training_states(self, tokens: Tensor, encoding: Encoding) -> Tensor:
        """The last layer's states [B, N, D] along whole sequences [B, N]."""
        return self(tokens, *causal_layout(tokens), self.start(encoding))[0]


def causal_layout(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A decoder's `positions` and `visible` for plain sequences, in which a token sees those before it."""
    positions = torch.arange(tokens.shape[1], device=tokens.device)
    return positions[None], (positions[:, None] >= positions)[None]


class AbsPolicyNetwork(nn.Module, ABC):
    uses_cues = False  # True if `inputs` reads the evidence's confidence or focus
    context: int | None = None  # how many rows a score depends on, its own included; None for all
    fits_any_base = False
    # True if a word is released once the next one is predicted, even where the score says READ before that one.
    releases_early = False
    # What a stream takes off a score for each second that its token has waited too long, and each second heard.
    impatience = 0.0
    # What it takes off the first token's score for each second that is heard past the first two.
    first_impatience = 0.0

    @classmethod
    def size_on(cls, decoder: AbsTextDecoder) -> int:
        """The first argument of its constructor."""
        return decoder.width

    def inputs(self, evidence: "Evidence") -> Tensor:
        """One hypothesis's rows [N, D] for `forward`."""
        return evidence.states

    @abstractmethod
    def forward(self, states: Tensor) -> Tensor:
        """Inputs [B, N, D] to scores [B, N]. High means READ. A score sees no later row."""

    def score(self, hypotheses: Sequence["Evidence"], device: torch.device) -> Tensor:
        return self(pad_sequence([self.inputs(own).to(device) for own in hypotheses], batch_first=True))


class AbsPassLoss(nn.Module, ABC):
    whole_clips = False  # True if a sample is all the cuts of a clip, in order

    @abstractmethod
    def on_passes(self, scores: Tensor, clips: Sequence[Sequence["CutPass"]]) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss and its terms. `scores` has a row for each pass of each sample."""


class AbsPolicyLoss(AbsPassLoss):
    def on_passes(self, scores: Tensor, clips: Sequence[Sequence["CutPass"]]) -> tuple[Tensor, dict[str, Tensor]]:
        gains = [cut.gain for cuts in clips for cut in cuts]
        real = [gain.new_ones(len(gain), dtype=torch.bool) for gain in gains]
        return self(scores, *(pad_sequence(rows, batch_first=True) for rows in (gains, real)))

    @abstractmethod
    def forward(self, scores: Tensor, gain: Tensor, real: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss and its terms. All inputs are [B, N]; `real` is False on padding."""


class AbsDistributionLoss(AbsPolicyLoss):
    """A loss that sees both passes' full distributions. `forward` is given its `targets` in place of the gain."""

    @abstractmethod
    def targets(self, partial: Tensor, whole: Tensor, label: Tensor) -> Tensor:
        """From log-probabilities [N, vocabulary] on the cut and on the whole audio, and the label [N], to [N, ...].

        The base is frozen, so this is called once for a cached sample.
        """
