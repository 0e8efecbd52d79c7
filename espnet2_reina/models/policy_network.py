"""The paper's policy: a small causal Transformer over the decoder's states."""

from typing import Literal

from torch import Tensor, nn
from typeguard import typechecked

from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.models.layers import check_shape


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
    ) -> None:
        super().__init__()
        check_shape(width, layers, heads, dropout)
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

    def forward(self, states: Tensor) -> Tensor:
        # Padding comes after the real tokens, so the causal mask hides it too.
        causal = nn.Transformer.generate_square_subsequent_mask(states.shape[1], states.device)
        hidden = self.project(self.input_dropout(self.input_norm(states)))
        for layer in self.layers:
            hidden = layer(hidden, causal, is_causal=True)
        return self.squash(self.head(hidden))[..., 0]
