"""The streaming engine. Every interface translates by handing it streams."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch

from espnet2_reina.data.audio import SAMPLE_RATE, Audio
from espnet2_reina.data.truncation import chunk_end
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.prefix_tree import PrefixTree
from espnet2_reina.streaming.search import BeamSearch, Continuations, Tokens
from espnet2_reina.streaming.settings import SearchSettings

# The search's length limit: well above the fastest speech, and far below the decoder's own.
TOKENS_AT_START = 12
TOKENS_PER_SECOND = 10


class Word(str):
    """A released word: its text, which also knows its `delay`, the seconds of audio heard by then."""

    delay: float
    separator: str  # what goes before it: nothing for the first word, or within a script that has no spaces

    def __new__(cls, text: str, delay: float = 0.0, separator: str = " ") -> Self:
        word = super().__new__(cls, text)
        word.delay, word.separator = delay, separator
        return word

    @property
    def text(self) -> str:
        return str(self)


def joined(words: Iterable[Word]) -> str:
    return "".join(word.separator + word for word in words)


@dataclass
class Track:
    """One operating point's translation of one stream."""

    policy: AbsPolicy
    threshold: float
    tokens: Tokens = ()
    unsettled: Tokens = ()  # what the last round wrote after them
    words: list[Word] = field(default_factory=list)
    compute_seconds: list[float] = field(default_factory=list)  # the stream's, when each word was released
    felt_seconds: list[float] = field(default_factory=list)  # when a live listener would have had each word


@dataclass
class StreamState:
    prompt: Tokens
    tracks: list[Track]
    audio: Audio = field(default_factory=lambda: Audio(np.zeros(0, np.float32), SAMPLE_RATE))  # all so far
    ended: bool = False  # no more audio will come
    chunks_done: int = 0
    finished: bool = False
    compute_seconds: float = 0.0
    busy_until: float = 0.0  # on the clock of live audio: a round starts once its chunk and the round before have ended


class Round(NamedTuple):
    stream: StreamState
    n_samples: int
    final: bool

    @property
    def seconds(self) -> float:
        return self.n_samples / self.stream.audio.rate


class Query(NamedTuple):
    """A question to the model: what follows this prefix of this row?"""

    row: int
    prefix: Tokens
    word_start: bool  # the word before has been released, so nothing may be added to it


@dataclass
class _Search:
    row: int
    track: Track
    committed: Tokens  # with the prompt
    beams: BeamSearch

    def queries(self) -> list[Query]:
        return [
            Query(
                self.row,
                self.committed + hypothesis.tokens,
                bool(self.track.tokens) and not hypothesis.tokens,
            )
            for hypothesis in self.beams.live
        ]


class Engine:
    """Holds no stream's state, so one engine serves any number of them."""

    def __init__(self, model: BaseModel, settings: SearchSettings) -> None:
        self.model = model
        self.settings = settings

    @torch.inference_mode()
    def run(self, streams: Sequence[StreamState]) -> None:
        """Catch up with the audio that the streams hold. Their rounds run side by side, as one batch."""
        while rounds := [due for stream in streams if (due := self._take_round(stream))]:
            started = time.perf_counter()
            searches = self._search(rounds)
            spent = (time.perf_counter() - started) / len(rounds)
            for due in rounds:
                due.stream.compute_seconds += spent
                due.stream.busy_until = max(due.stream.busy_until, due.seconds) + spent
            for search in searches:
                self._commit(search, rounds[search.row])

    def _take_round(self, stream: StreamState) -> Round | None:
        available = len(stream.audio.samples)
        while (end := chunk_end(stream.chunks_done + 1, self.settings.chunk, stream.audio.rate)) <= available:
            stream.chunks_done += 1
            if any(self._listens(track, stream) for track in stream.tracks):
                return Round(stream, end, final=False)
        if stream.ended and available and not stream.finished:
            stream.finished = True
            return Round(stream, available, final=True)
        return None

    def _listens(self, track: Track, stream: StreamState) -> bool:
        return track.policy.listens(track.threshold, stream.chunks_done, self.settings.chunk)

    def _search(self, rounds: list[Round]) -> list[_Search]:
        waveforms = [torch.from_numpy(due.stream.audio.for_model(due.n_samples)) for due in rounds]
        tree = PrefixTree(self.model.decoder, self.model.encoder(waveforms))
        searches = [
            self._start_search(row, due, track)
            for row, due in enumerate(rounds)
            for track in due.stream.tracks
            if due.final or self._listens(track, due.stream)
        ]
        while asking := [(search, queries) for search in searches if (queries := search.queries())]:
            distinct = list(dict.fromkeys(query for _, queries in asking for query in queries))
            prefixes: dict[int, list[Tokens]] = {}
            for query in distinct:
                prefixes.setdefault(query.row, []).append(query.prefix)
            tree.grow(prefixes)
            continuations = self._continuations(tree, distinct, rounds)
            scores = self._scores(tree, asking, rounds)
            for search, queries in asking:
                policy, threshold = search.track.policy, search.track.threshold
                reads = [scores.get((policy, query), -math.inf) > threshold for query in queries]
                search.beams.advance([continuations[query] for query in queries], reads)
        return searches

    def _start_search(self, row: int, due: Round, track: Track) -> _Search:
        prompt = due.stream.prompt
        room = self.model.tokenizer.max_length - len(prompt)
        limit = min(room, TOKENS_AT_START + int(TOKENS_PER_SECOND * due.seconds)) - len(track.tokens)
        to_end = due.final or track.policy.decodes_to_end
        beams = BeamSearch(self.settings.beam, self.settings.patience, self.model.tokenizer.end, limit, to_end)
        return _Search(row, track, prompt + track.tokens, beams)

    def _continuations(self, tree: PrefixTree, queries: list[Query], rounds: list[Round]) -> dict[Query, Continuations]:
        tokenizer = self.model.tokenizer
        log_probs = self.model.log_probs(torch.stack([tree.state(query.row, query.prefix) for query in queries]))
        log_probs.index_fill_(1, self.model.banned, -torch.inf)
        for query, options in zip(queries, log_probs, strict=True):
            if query.word_start:
                options.masked_fill_(self.model.inside_word, -torch.inf)
            elif query.prefix == rounds[query.row].stream.prompt:
                # Before the audio ends the end token is a READ, which may always come first.
                final = rounds[query.row].final
                options[[t for t in tokenizer.banned_first if final or t != tokenizer.end]] = -torch.inf
        best = log_probs.topk(self.settings.beam)
        rows = zip(queries, best.indices.tolist(), best.values.tolist(), strict=True)
        return {query: list(zip(tokens, values, strict=True)) for query, tokens, values in rows}

    def _scores(
        self, tree: PrefixTree, asking: list[tuple[_Search, list[Query]]], rounds: list[Round]
    ) -> dict[tuple[AbsPolicy, Query], float]:
        """Each policy's urge to READ. Once the audio has ended, no policy is asked."""
        by_policy: dict[AbsPolicy, dict[Query, None]] = {}
        for search, queries in asking:
            if not search.beams.final:
                by_policy.setdefault(search.track.policy, {}).update(dict.fromkeys(queries))
        scores = {}
        for policy, asked in by_policy.items():
            evidence = [tree.evidence(row, prefix, len(rounds[row].stream.prompt)) for row, prefix, _ in asked]
            latest = torch.stack([row[-1] for row in policy.scores(evidence)]).tolist()
            scores.update({(policy, query): score for query, score in zip(asked, latest, strict=True)})
        return scores

    def _commit(self, search: _Search, due: Round) -> None:
        best, track, tokenizer = search.beams.best, search.track, self.model.tokenizer
        tokens = best if due.final else track.policy.settled(best, track.unsettled)
        words = tokenizer.words(tokens, track.tokens)
        track.tokens += tokens
        track.unsettled = best[len(tokens) :]
        for separator, text in words:
            track.words.append(Word(text, due.seconds, separator if track.words else ""))
            track.compute_seconds.append(due.stream.compute_seconds)
            track.felt_seconds.append(due.stream.busy_until)
