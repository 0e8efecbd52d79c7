"""LocalAgreement (Liu et al., 2020): translate all the audio so far, and commit what two rounds in a row agree on."""

import math
from collections.abc import Sequence

from torch import Tensor

from espnet2_reina.models.base_model import Evidence
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.search import Tokens

LONGEST_STEP_SECONDS = 4.0


class LocalAgreement(AbsPolicy):
    """The threshold is minus the seconds between two rounds. A round waits for the end of the search's chunk."""

    decodes_to_end = True

    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        return [h.states.new_full((len(h.states),), -math.inf) for h in hypotheses]

    def listens(self, threshold: float, number: int, chunk: float) -> bool:
        before, now = (int(round(n * chunk / max(-threshold, chunk), 6)) for n in (number - 1, number))
        return now > before

    def settled(self, tokens: Tokens, unsettled: Tokens) -> Tokens:
        """The whole words that both start with."""
        starts = self.base.tokenizer.word_starts
        common = next((n for n, (a, b) in enumerate(zip(tokens, unsettled, strict=False)) if a != b), None)
        common = min(len(tokens), len(unsettled)) if common is None else common
        ends = (n for n in range(common + 1) if all(n == len(t) or t[n] in starts for t in (tokens, unsettled)))
        return tokens[: max(ends, default=0)]

    def thresholds(self, chunk: float) -> list[float]:
        steps = (n * chunk for n in (1, 1.5, 2, 3, 4, 6, 8, 12, 16))
        return [-step for step in steps if step <= max(LONGEST_STEP_SECONDS, 2 * chunk)]
