"""One round of the paper's streaming beam search. With a beam of 1 it is greedy search."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

type Tokens = tuple[int, ...]
type Continuations = Sequence[tuple[int, float]]  # tokens and their log-probabilities, best first


@dataclass(frozen=True)
class Hypothesis:
    """The tokens that a round adds to the committed ones."""

    tokens: Tokens = ()
    log_prob: float = 0.0


@dataclass(frozen=True)
class Retired:
    tokens: Tokens
    mean_log_prob: float
    next_token: int  # what the model would have written next

    def whole_words(self, word_starts: Container[int]) -> Tokens:
        """The tokens before the last start of a word. The rest are decided again, with more audio."""
        tokens = (*self.tokens, self.next_token)
        return tokens[: max((i for i, token in enumerate(tokens) if token in word_starts), default=0)]


class BeamSearch:
    """The caller evaluates the `live` hypotheses and calls `advance`, until none is left."""

    def __init__(self, beam: int, patience: int, end_token: int, max_tokens: int) -> None:
        self.beam = beam
        self.patience = patience
        self.end_token = end_token
        self.max_tokens = max_tokens
        self.live = [Hypothesis()]
        self.retired: list[Retired] = []

    def advance(self, continuations: Sequence[Continuations], reads: Sequence[bool]) -> None:
        """Take each live hypothesis's likeliest next tokens, and whether the policy says READ there."""
        candidates = []
        for hypothesis, options, read in zip(self.live, continuations, reads, strict=True):
            tokens, log_prob = hypothesis.tokens, hypothesis.log_prob
            if read or len(tokens) >= self.max_tokens:
                self.retired.append(Retired(tokens, log_prob / max(len(tokens), 1), options[0][0]))
            else:
                candidates += [Hypothesis((*tokens, token), log_prob + step) for token, step in options]

        self.live = []
        for candidate in sorted(candidates, key=lambda candidate: -candidate.log_prob)[: self.beam]:
            if candidate.tokens[-1] == self.end_token:
                # The end token counts in the mean, which gives a hypothesis with no new token a score.
                mean = candidate.log_prob / len(candidate.tokens)
                self.retired.append(Retired(candidate.tokens[:-1], mean, self.end_token))
            else:
                self.live.append(candidate)
        if len(self.retired) > self.beam * self.patience:
            self.live = []

    @property
    def best(self) -> Retired:
        return max(self.retired, key=lambda retired: retired.mean_log_prob)
