"""AlignAtt (Papi et al., 2023): READ when the frame that the next token attends to most is among the last f."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.attending import AttendingPolicy


class AlignAtt(AttendingPolicy):
    smoothing_frames = 1
    tunable = {"smoothing_frames": (1, 7, 15, 31, 51, 101), "drop_last_frame": (False, True)}

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """Minus the number of frames after the peak, so the threshold is -f."""
        width = self.smoothing_frames
        smoothed = (
            functional.avg_pool1d(attention, width, 1, width // 2, count_include_pad=False)
            for attention in map(self.attention, hypotheses)
        )
        return [(attention.argmax(-1) + 1.0 - attention.shape[1]) for attention in smoothed]
