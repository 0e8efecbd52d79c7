"""One round's search, and the questions that it puts to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.search import BeamSearch, Tokens
from espnet2_reina.streaming.state import Round


class Query(NamedTuple):
    """A question to the model: what follows this prefix of this row?"""

    row: int
    prefix: Tokens
    n_prompt: int
    word_start: bool  # the word before has been released, so nothing may be added to it
    final: bool

    def shortest(self, policy: AbsPolicy) -> int:
        """The length of the prefix at the first row that the policy reads."""
        return max(self.n_prompt, len(self.prefix) + 1 - (policy.context or len(self.prefix)))


@dataclass
class RoundSearch:
    due: Round
    row: int
    prompt: Tokens
    beams: BeamSearch
    likeliest: dict[Tokens, int] = field(default_factory=dict)  # the token after each hypothesis
    reads: set[Tokens] = field(default_factory=set)  # where the policy said READ
    best: Tokens = ()
    frames: Sequence[int] = ()  # that the window's tokens and the best ones attend to

    def query(self, tokens: Tokens) -> Query:
        committed = self.due.window.tokens
        prefix = self.prompt + committed + tokens
        return Query(self.row, prefix, len(self.prompt), bool(committed) and not tokens, self.due.final)

    def queries(self) -> list[Query]:
        return [self.query(hypothesis.tokens) for hypothesis in self.beams.live]

    def draft(self) -> Query:
        """What the last round held back is often written again, and then needs no step of its own."""
        held = self.due.window.unsettled + self.due.window.guess
        return self.query(held[: max(0, self.beams.max_tokens)])
