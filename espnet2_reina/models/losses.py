"""The losses that a policy network is trained with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from typeguard import typechecked

from espnet2_reina.errors import UserError
from espnet2_reina.models.interfaces import AbsDistributionLoss, AbsPolicyLoss

if TYPE_CHECKING:
    from espnet2_reina.models.passes import CutPass

# Gains that differ by less than this are rounding noise, and must not be blown up to deviation 1.
MIN_DEVIATION = 1e-4


class ReinaLoss(AbsPolicyLoss):
    """L = L_p + monotonicity_weight * L_m + l2_weight * L_r, each a mean over the batch's real tokens:

    L_p = -mean(q * standardise(gain))
    L_m =  mean(relu(max(q[:n]) - q[n] - slack))
    L_r =  mean(q ** 2)

    `alignment_weight` adds the follow-up paper's cross-entropy (SAN) of sigmoid(q) to sigmoid(ahead / seconds).
    """

    @typechecked
    def __init__(
        self,
        monotonicity_weight: float = 1.0,
        slack: float = 0.5,
        l2_weight: float = 0.05,
        reachable_only: bool = False,
        alignment_weight: float = 0.0,
        alignment_seconds: float = 0.25,
    ) -> None:
        super().__init__()
        if alignment_seconds <= 0:
            raise UserError("alignment_seconds must be positive")
        self.monotonicity_weight = monotonicity_weight
        self.slack = slack
        self.l2_weight = l2_weight
        self.reachable_only = reachable_only
        self.alignment_weight = alignment_weight
        self.alignment_seconds = alignment_seconds

    def on_passes(self, scores: Tensor, clips: Sequence[Sequence["CutPass"]]) -> tuple[Tensor, dict[str, Tensor]]:
        cuts = [cut for own in clips for cut in own]
        counted = [cut.reachable if self.reachable_only else torch.ones_like(cut.gain).bool() for cut in cuts]
        real = pad_sequence(counted, batch_first=True)
        loss, terms = self(scores, pad_sequence([cut.gain for cut in cuts], batch_first=True), real)
        if not self.alignment_weight:
            return loss, terms
        ahead = pad_sequence([cut.field("ahead") for cut in cuts], batch_first=True)[real]
        unheard = (ahead / self.alignment_seconds).sigmoid()
        alignment = functional.binary_cross_entropy_with_logits(scores.float()[real], unheard)
        return loss + self.alignment_weight * alignment, terms | {"loss_alignment": alignment}

    def forward(self, scores: Tensor, gain: Tensor, real: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        # Padding follows the real tokens, so it never enters a real token's running maximum.
        highest = scores.float().cummax(dim=1).values[real]
        q, gain = scores.float()[real], gain.float()[real]
        standardised = (gain - gain.mean()) / gain.std(correction=0).clamp(min=MIN_DEVIATION)
        policy = -(q * standardised).mean()
        monotonicity = (highest - q - self.slack).relu().mean()
        l2 = q.square().mean()
        loss = policy + self.monotonicity_weight * monotonicity + self.l2_weight * l2
        return loss, {"loss_policy": policy, "loss_monotonicity": monotonicity, "loss_l2": l2}


class DivergenceLoss(AbsDistributionLoss):
    """DiG-SST's: regress on how far the next token's distribution moves once the rest of the audio is heard."""

    @typechecked
    def __init__(self, divergence: Literal["cosine", "kl"] = "cosine") -> None:
        super().__init__()
        self.divergence = divergence

    def targets(self, partial: Tensor, whole: Tensor, label: Tensor) -> Tensor:
        if self.divergence == "kl":
            return (whole.exp() * (whole - partial)).sum(-1)
        return 1 - functional.cosine_similarity(partial.exp(), whole.exp(), dim=-1)

    def forward(self, scores: Tensor, gain: Tensor, real: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        return functional.mse_loss(scores.float()[real], gain[real]), {}
