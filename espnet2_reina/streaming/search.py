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


def whole_words(tokens: Tokens, word_starts: Container[int]) -> Tokens:
    """The tokens before the last word's start. That word may be unfinished, so the next round decides it again."""
    return tokens[: max((i for i, token in enumerate(tokens) if token in word_starts), default=0)]


class BeamSearch:
    """The caller evaluates the `live` hypotheses and calls `advance`, until none is left."""

    def __init__(self, beam: int, patience: int, end_token: int, max_tokens: int, final: bool) -> None:
        self.beam = beam
        self.patience = patience
        self.end_token = end_token
        self.max_tokens = max_tokens
        self.final = final  # no READ can come, as when the audio has ended
        self.live = [Hypothesis()]
        self.retired: list[tuple[float, Tokens]] = []  # with their mean log-probabilities

    def advance(self, continuations: Sequence[Continuations], reads: Sequence[bool]) -> None:
        """Take each live hypothesis's likeliest next tokens, and whether the policy says READ there."""
        candidates = []
        for hypothesis, options, read in zip(self.live, continuations, reads, strict=True):
            tokens, log_prob = hypothesis.tokens, hypothesis.log_prob
            if read or len(tokens) >= self.max_tokens:
                self.retired.append((log_prob / max(len(tokens), 1), tokens))
            else:
                candidates += [Hypothesis((*tokens, token), log_prob + step) for token, step in options]

        self.live = []
        candidates.sort(key=lambda candidate: -candidate.log_prob)
        for candidate in candidates[: self.beam]:
            if candidate.tokens[-1] == self.end_token:
                # The end token counts in the mean, which gives a hypothesis with no new token a score.
                self.retired.append((candidate.log_prob / len(candidate.tokens), candidate.tokens[:-1]))
            else:
                self.live.append(candidate)
        # Going on past the likeliest ending would only find repetitions, which have the best means of all.
        likeliest_ended = self.final and bool(candidates) and candidates[0].tokens[-1] == self.end_token
        if likeliest_ended or len(self.retired) > self.beam * self.patience:
            self.live = []

    @property
    def best(self) -> Tokens:
        return max(self.retired)[1]
