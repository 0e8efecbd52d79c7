"""DiG-SST (Chen et al., 2024): READ when a network expects more audio to move the next token's distribution."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.streaming.policies.reina import Reina

FIRST_WAIT_SECONDS = 0.6
UNIT_SECONDS = 0.3


class DigSst(Reina):
    network_name = "dig-sst"
    # It writes, whatever the network says, while it is this many units ahead of its tokens. The last never binds.
    most_units_ahead = 1000
    tunable = {"most_units_ahead": (3, 5, 8, 12, 1000)}

    def __init__(self, base: BaseModel, network: AbsPolicyNetwork | None) -> None:
        super().__init__(base, network)
        self.context = None  # its counter needs every row

    def _urgency(self, hypothesis: Evidence) -> float:
        """Its counter does that job."""
        return 0.0

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """The predicted divergence, so the threshold is the paper's lambda."""
        scores = []
        for predicted, hypothesis in zip(super().scores(hypotheses), hypotheses, strict=True):
            heard = self.seconds_heard(hypothesis)
            ahead = int(round(heard / UNIT_SECONDS, 4)) - torch.arange(len(predicted), device=predicted.device)
            capped = predicted.masked_fill(ahead >= self.most_units_ahead, -math.inf)
            scores.append(capped if heard >= FIRST_WAIT_SECONDS else torch.full_like(capped, math.inf))
        return scores
