"""EDAtt (Papi et al., 2023): READ when the next token attends to the newest audio."""

from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy


class EdAtt(AbsPolicy):
    window_seconds = 1.0

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """The attention on the window and on the padding after it: all that is not on older audio."""
        window = round(self.window_seconds * self.base.encoder.frames_per_second)
        return [1 - hypothesis.attention[:, :-window].sum(-1) for hypothesis in hypotheses]
