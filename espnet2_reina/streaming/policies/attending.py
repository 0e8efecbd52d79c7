"""What the policies that watch the decoder's attention share."""

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy


class AttendingPolicy(AbsPolicy):
    uses_attention = True
    # Without padding, a decoder may park its attention on the last frame.
    drop_last_frame = False

    def attention(self, hypothesis: Evidence) -> Tensor:
        """On the audio alone: the padding after it is left out."""
        attention = hypothesis.attention
        return attention[:, :-1] if self.drop_last_frame and attention.shape[1] > 1 else attention
