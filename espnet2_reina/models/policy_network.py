"""The paper's policy: a small causal Transformer over the decoder's states."""

from typing import TYPE_CHECKING, Literal

from torch import Tensor, nn
from torch.nn import functional
from typeguard import typechecked

from espnet2_reina.models import cues
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.models.layers import check_shape, sinusoids

if TYPE_CHECKING:
    from espnet2_reina.models.base_model import Evidence

TIME_CODE_BASE = 100
FRAME_SECONDS = 0.02


class TransformerPolicy(AbsPolicyNetwork):
    @typechecked
    def __init__(
        self,
        input_size: int,
        width: int = 512,
        layers: int = 2,
        heads: int = 4,
        dropout: float = 0.1,
        input_dropout: float = 0.0,
        output: Literal["logit", "sigmoid"] = "logit",
        time_code: bool = False,
        confidence: bool = False,
        attention: bool = False,
    ) -> None:
        """The last three add inputs: the follow-up paper's code of the seconds heard (TAN), and the `cues`."""
        super().__init__()
        check_shape(width, layers, heads, dropout)
        self.fields = ["states", *["confidence"] * confidence, *["focus"] * attention]
        self.n_cues = confidence * cues.N_CONFIDENCE + attention * cues.N_FOCUS
        self.uses_cues, self.time_code = bool(self.n_cues), time_code
        self.project_cues = nn.Linear(self.n_cues, width) if self.n_cues else None
        # Whisper's states have a few dimensions that are far larger than the rest.
        self.input_norm = nn.LayerNorm(input_size)
        self.input_dropout = nn.Dropout(input_dropout)
        self.project = nn.Identity() if input_size == width else nn.Linear(input_size, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        # No norm before the head: it would bound the scores, and crowd the low ones that long waits depend on.
        self.head = nn.Linear(width, 1)
        self.squash = nn.Sigmoid() if output == "sigmoid" else nn.Identity()

    def inputs(self, evidence: "Evidence") -> Tensor:
        rows = evidence.joined(*self.fields)
        return functional.pad(rows, (0, int(self.time_code)), value=evidence.attention.shape[1] * FRAME_SECONDS)

    def forward(self, states: Tensor) -> Tensor:
        # Padding comes after the real tokens, so the causal mask hides it too.
        causal = nn.Transformer.generate_square_subsequent_mask(states.shape[1], states.device)
        states, cued, seconds = states.split([*self.input_norm.normalized_shape, self.n_cues, int(self.time_code)], -1)
        hidden = self.project(self.input_dropout(self.input_norm(states)))
        if self.project_cues is not None:
            hidden = hidden + self.project_cues(cued)
        if self.time_code:
            hidden = hidden + sinusoids(seconds[..., 0], hidden.shape[-1], TIME_CODE_BASE)
        for layer in self.layers:
            hidden = layer(hidden, causal, is_causal=True)
        return self.squash(self.head(hidden))[..., 0]
