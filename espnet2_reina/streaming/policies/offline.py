"""The quality ceiling: hear everything, then translate."""

import math
from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy


class Offline(AbsPolicy):
    waits_for_end = True

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        return [h.states.new_full((len(h.states),), math.inf) for h in hypotheses]
