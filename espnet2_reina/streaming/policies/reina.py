"""REINA: READ when the trained network expects more audio to bring information."""

from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.errors import UserError
from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.cues import attended_frames
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.streaming.policies.base import AbsPolicy

PATIENT_SECONDS, FIRST_PATIENT_SECONDS = 1.0, 2.0


class Reina(AbsPolicy):
    network: AbsPolicyNetwork

    def __init__(self, base: BaseModel, network: AbsPolicyNetwork | None) -> None:
        if network is None:
            raise UserError(
                f"this model has no trained {self.network_name} policy; train one with a recipe, or use edatt"
            )
        super().__init__(base, network)
        self.releases_early, self.context = network.releases_early, network.context
        self.uses_attention = self.uses_cues = network.uses_cues

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        cued = self.base.with_cues(hypotheses) if self.uses_cues else hypotheses
        scores = self.network.score(cued, self.base.device)
        return [row[: len(own.states)] - self._urgency(own) for row, own in zip(scores, hypotheses, strict=True)]

    def _urgency(self, hypothesis: Evidence) -> Tensor | float:
        """A doubtful token holds up all that follow it. Without this, the lag would grow with the sentence."""
        if not (self.network.impatience or self.network.first_impatience):
            return 0.0
        heard, spoken = self.seconds_heard(hypothesis), attended_frames(hypothesis.attention)
        waited = heard - spoken.to(self.base.device) / self.base.encoder.frames_per_second
        urgency = self.network.impatience * heard * (waited - PATIENT_SECONDS).relu()
        # Against read loops. Where a search hands over only the last rows, it reads no score but the last.
        urgency[0] += self.network.first_impatience * max(0.0, heard - FIRST_PATIENT_SECONDS)
        return urgency
