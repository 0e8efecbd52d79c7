"""What a policy is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from typing import ClassVar, Self

from torch import Tensor

from espnet2_reina.errors import UserError
from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.streaming.search import Tokens, whole_words

type Options = Mapping[str, bool | int | float]


class AbsPolicy(ABC):
    """Scores the urge to READ. The search reads where a score is above the threshold, and writes otherwise."""

    # True lets the engine skip every chunk before the last.
    waits_for_end = False
    # True if it never says READ, and holds words back in `settled` alone.
    decodes_to_end = False
    # True releases a word once the next one is predicted, without waiting for that one's first token to be written.
    releases_early = False
    # True if its thresholds hold only for the alignment heads that they were calibrated with.
    uses_attention = False
    # True if it reads confidence and focus, which a search then finds along with the next token.
    uses_cues = False
    # How many rows a score depends on, its own included; None for all. A search hands over no more.
    context: int | None = None
    # Which of a model's trained networks it is given.
    network_name = "reina"
    # Attributes that calibration tunes on dev, with the values to try. Of equals, the first wins.
    tunable: ClassVar[Mapping[str, Sequence[bool | int | float]]] = {}

    def __init__(self, base: BaseModel, network: AbsPolicyNetwork | None) -> None:
        self.base = base
        self.network = network

    @abstractmethod
    def scores(self, hypotheses: Sequence[Evidence]) -> list[Tensor]:
        """For each hypothesis, a score [N] for each of its rows. A score may depend on no later row."""

    def listens(self, threshold: float, number: int, chunk: float) -> bool:
        """Whether to search after this chunk, counted from 1."""
        return not self.waits_for_end

    def settled(self, tokens: Tokens, unsettled: Tokens) -> Tokens:
        """Which of a round's new tokens to commit. `unsettled` are those that the round before held back."""
        return whole_words(tokens, self.base.tokenizer.word_starts)

    def thresholds(self, chunk: float) -> list[float]:
        """Those to calibrate at, for a policy whose scores cannot suggest any."""
        return []

    def with_options(self, options: Options) -> Self:
        if strays := options.keys() - self.tunable.keys():
            raise UserError(f"the policy has no option {strays.pop()}")
        tuned = copy(self)
        vars(tuned).update(options)
        return tuned

    def seconds_heard(self, hypothesis: Evidence) -> float:
        return hypothesis.attention.shape[1] / self.base.encoder.frames_per_second
