"""The policy that comes with Whisper. It leaves the decoder's states out: on hours of speech they only overfit."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional
from typeguard import typechecked

from espnet2_reina.errors import UserError
from espnet2_reina.models import cues
from espnet2_reina.models.interfaces import AbsPolicyNetwork, AbsTextDecoder
from espnet2_reina.models.layers import check_shape

if TYPE_CHECKING:
    from espnet2_reina.models.base_model import Evidence

N_SCALARS = cues.N_CONFIDENCE + cues.N_FOCUS


class MlpPolicy(AbsPolicyNetwork):
    """Scores a token from its own cues and those of the token before."""

    uses_cues = True
    context = 2
    releases_early = True

    @typechecked
    def __init__(
        self,
        n_heads: int,
        width: int = 64,
        head_width: int = 12,
        head_dropout: float = 0.15,
        impatience: float = 0.1,
        first_impatience: float = 0.0,
    ) -> None:
        """What all the decoder's heads attend to is summed up in `head_width` numbers. With 0, any base will do."""
        super().__init__()
        check_shape(width, 1, 1, head_dropout)
        if head_width < 0 or (head_width and not n_heads):
            raise UserError("head_width must be 0, or positive on a decoder that reports its heads")
        self.fits_any_base, self.impatience, self.first_impatience = not head_width, impatience, first_impatience
        self.head_dropout = nn.Dropout(head_dropout)
        self.mix_heads = nn.Linear(n_heads * len(cues.SPAN_EDGES), head_width) if head_width else None
        sizes = (self.context * (N_SCALARS + head_width), width)
        self.layers = nn.Sequential(
            *(part for size in sizes for part in (nn.Linear(size, width), nn.GELU())), nn.Linear(width, 1)
        )

    @classmethod
    def size_on(cls, decoder: AbsTextDecoder) -> int:
        return decoder.n_heads

    def inputs(self, evidence: "Evidence") -> Tensor:
        return evidence.joined("confidence", "focus", *["heads"] * (self.mix_heads is not None))

    def forward(self, states: Tensor) -> Tensor:
        if self.mix_heads is not None:
            heads = self.mix_heads(self.head_dropout(cues.log_share(states[..., N_SCALARS:]) / 2))
            states = torch.cat([states[..., :N_SCALARS], heads], -1)
        before = functional.pad(states, (0, 0, 1, -1))
        return self.layers(torch.cat([states, before], -1))[..., 0]
