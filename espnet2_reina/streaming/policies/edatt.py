"""EDAtt (Papi et al., 2023): READ when the next token attends to the newest audio."""

from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.attending import AttendingPolicy


class EdAtt(AttendingPolicy):
    window_seconds = 0.25
    tunable = {"window_seconds": (0.25, 0.04, 0.1, 0.5, 1.0, 2.0), "drop_last_frame": (False, True)}

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """The window's share of the attention on the audio."""
        window = max(1, int(self.window_seconds * self.base.encoder.frames_per_second))
        return [a[:, -window:].sum(-1) / a.sum(-1).clamp(min=1e-9) for a in map(self.attention, hypotheses)]
