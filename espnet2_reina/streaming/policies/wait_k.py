"""wait-k (Ma et al., 2019), for speech: read k units of audio, then write a word for each further unit."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy


class WaitK(AbsPolicy):
    unit_seconds = 0.28
    # A unit that is shorter than a word lets the output catch up with the speaker.
    tunable = {"unit_seconds": (0.28, 0.2, 0.36, 0.44, 0.56, 0.72, 1.0)}

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """Word w is due after k + w - 1 units, and is whole once the next has begun. The threshold is -k."""
        scores = []
        for hypothesis in hypotheses:
            begun = functional.pad((~self.base.inside_word[hypothesis.written]).cumsum(0), (1, 0))
            # Rounded, so that a word that is due at this very moment is written.
            scores.append((begun - 1 - round(self.seconds_heard(hypothesis) / self.unit_seconds, 4)).float())
        return scores
