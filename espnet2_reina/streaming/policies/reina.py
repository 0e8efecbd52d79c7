"""REINA: READ when the trained network expects more audio to bring information."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.errors import UserError
from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.streaming.policies.base import AbsPolicy


class Reina(AbsPolicy):
    network: AbsPolicyNetwork

    def __init__(self, base: BaseModel, network: AbsPolicyNetwork | None) -> None:
        if network is None:
            raise UserError(
                f"this model has no trained {self.network_name} policy; train one with a recipe, or use edatt"
            )
        super().__init__(base, network)

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        states = pad_sequence([hypothesis.states for hypothesis in hypotheses], batch_first=True)
        scores = self.network(states.to(self.base.device))
        return [row[: len(hypothesis.states)] for row, hypothesis in zip(scores, hypotheses, strict=True)]
