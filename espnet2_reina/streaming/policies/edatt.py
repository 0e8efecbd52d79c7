"""EDAtt (Papi et al., 2023): READ when the next token attends to the newest audio."""

from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy


class EdAtt(AbsPolicy):
    window_seconds = 0.25  # tuned on dev; see docs/method.md

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """The window's share of the attention on the audio. The padding after the audio is left out."""
        window = int(self.window_seconds * self.base.encoder.frames_per_second)
        return [h.attention[:, -window:].sum(-1) / h.attention.sum(-1).clamp(min=1e-9) for h in hypotheses]
