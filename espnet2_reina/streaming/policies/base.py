"""What a policy is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.interfaces import AbsPolicyNetwork


class AbsPolicy(ABC):
    """Scores the urge to READ. The search reads where a score is above the threshold, and writes otherwise."""

    # True lets the engine skip every chunk before the last.
    waits_for_end = False

    def __init__(self, base: BaseModel, network: AbsPolicyNetwork | None) -> None:
        self.base = base
        self.network = network

    @abstractmethod
    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """For each hypothesis, a score [N] for each of its rows. A score may depend on no later row."""
