"""The streaming engine. Every interface translates by handing it streams."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.cues import attended_frames
from espnet2_reina.streaming import safeguards
from espnet2_reina.streaming.detection import detect_language, question
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.prefix_tree import PrefixTree
from espnet2_reina.streaming.search import BeamSearch, Continuations, Tokens, whole_words
from espnet2_reina.streaming.settings import SearchSettings
from espnet2_reina.streaming.state import Release, Round, StreamState, Word
from espnet2_reina.streaming.windows import Windows

# The search's length limit: well above the fastest speech, and far below the decoder's own.
TOKENS_AT_START = 12
TOKENS_PER_SECOND = 10


class Query(NamedTuple):
    """A question to the model: what follows this prefix of this row?"""

    row: int
    prefix: Tokens
    n_prompt: int
    word_start: bool  # the word before has been released, so nothing may be added to it
    final: bool


@dataclass
class _Search:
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


def _grow(tree: PrefixTree, queries: Iterable[Query]) -> None:
    prefixes: dict[int, list[Tokens]] = {}
    for query in queries:
        prefixes.setdefault(query.row, []).append(query.prefix)
    tree.grow(prefixes)


class Engine:
    """Holds no stream's state, so one engine serves any number of them."""

    def __init__(self, model: BaseModel, settings: SearchSettings) -> None:
        self.model = model
        self.settings = settings
        self._windows = Windows(model.tokenizer, settings)

    def run(self, streams: Sequence[StreamState]) -> None:
        """Catch up with the audio that the streams hold."""
        while streams := self.step(streams):
            pass

    @torch.inference_mode()
    def step(self, streams: Sequence[StreamState]) -> list[StreamState]:
        """Run each stream's next rounds, side by side as one batch. Returns the streams that had any."""
        started = time.perf_counter()
        found = [(stream, rounds) for stream in streams if (rounds := self._windows.next_rounds(stream))]
        if not found:
            return []
        with self.model.sharing_cores():
            searches = self._search([due for _, rounds in found for due in rounds])
        spent = (time.perf_counter() - started) / len(found)
        for stream, _ in found:
            stream.compute_seconds += spent
            stream.busy_until = max(stream.busy_until, stream.seconds_heard) + spent
        for search in searches:
            self._commit(search)
        return [stream for stream, _ in found]

    def _search(self, rounds: list[Round]) -> list[_Search]:
        spans = [(due.stream.tape, due.window.start, due.end) for due in rounds]
        rows = {span: row for row, span in enumerate(dict.fromkeys(spans))}
        waveforms = [torch.from_numpy(tape.cut(start, end).for_model()) for tape, start, end in rows]
        tree = PrefixTree(self.model.decoder, self.model.encode(waveforms))
        placed = [(rows[span], due) for span, due in zip(spans, rounds, strict=True)]
        self._find_languages(tree, placed)
        searches = [self._start_search(row, due) for row, due in placed if due.window.language is not None]
        if searches:
            _grow(tree, (search.draft() for search in searches))

        while asking := [(search, queries) for search in searches if (queries := search.queries())]:
            queried = list(dict.fromkeys(query for _, queries in asking for query in queries))
            _grow(tree, queried)
            continuations, scores = self._continuations(tree, queried), self._scores(tree, asking)
            for search, queries in asking:
                track = search.due.track
                reads = [scores.get((track.policy, query), -math.inf) > track.threshold for query in queries]
                self._advance(tree, search, [continuations[query] for query in queries], reads)
        return searches

    def _find_languages(self, tree: PrefixTree, placed: list[tuple[int, Round]]) -> None:
        for _, due in placed:
            if len(due.stream.prompts) == 1:
                (due.window.language,) = due.stream.prompts
        if unknown := [(row, due) for row, due in placed if due.window.language is None]:
            tree.grow({row: [] for row, _ in placed} | {row: [question(due)] for row, due in unknown})
        for row, due in unknown:
            due.window.language, due.window.wants_round = detect_language(self.model, tree, row, due), False
            due.stream.language = due.window.language or due.stream.language

    def _start_search(self, row: int, due: Round) -> _Search:
        stream, track, window, _ = due
        tokenizer = self.model.tokenizer
        prompt = tokenizer.with_context(stream.prompts[window.language or ""], stream.terms)
        room = tokenizer.max_length - len(prompt)
        limit = min(room, TOKENS_AT_START + int(TOKENS_PER_SECOND * due.seconds)) - len(window.tokens)
        to_end = due.final or track.policy.decodes_to_end
        return _Search(
            due, row, prompt, BeamSearch(self.settings.beam, self.settings.patience, tokenizer.end, limit, to_end)
        )

    def _continuations(self, tree: PrefixTree, queries: list[Query]) -> dict[Query, Continuations]:
        tokenizer = self.model.tokenizer
        log_probs = self.model.log_probs(torch.stack([tree.state(query.row, query.prefix) for query in queries]))
        log_probs.index_fill_(1, self.model.banned, -torch.inf)
        for query, options in zip(queries, log_probs, strict=True):
            if query.word_start:
                options.masked_fill_(self.model.inside_word, -torch.inf)
            elif len(query.prefix) == query.n_prompt:
                # Before the audio ends the end token is a READ, which may always come first.
                options[[t for t in tokenizer.banned_first if query.final or t != tokenizer.end]] = -torch.inf
        best = log_probs.topk(self.settings.beam)
        rows = zip(queries, best.indices.tolist(), best.values.tolist(), strict=True)
        return {query: list(zip(tokens, values, strict=True)) for query, tokens, values in rows}

    def _scores(
        self, tree: PrefixTree, asking: list[tuple[_Search, list[Query]]]
    ) -> dict[tuple[AbsPolicy, Query], float]:
        """Each policy's urge to READ. Once the audio has ended, no policy is asked."""
        by_policy: dict[AbsPolicy, dict[Query, None]] = {}
        for search, queries in asking:
            if not search.beams.final:
                by_policy.setdefault(search.due.track.policy, {}).update(dict.fromkeys(queries))
        scores = {}
        for policy, asked in by_policy.items():
            evidence = [tree.evidence(query.row, query.prefix, query.n_prompt) for query in asked]
            latest = torch.stack(policy.latest_scores(evidence)).tolist()
            scores.update({(policy, query): score for query, score in zip(asked, latest, strict=True)})
        return scores

    def _advance(self, tree: PrefixTree, search: _Search, options: list[Continuations], reads: list[bool]) -> None:
        def frames(tokens: Tokens) -> Sequence[int]:
            query = search.query(tokens)
            return attended_frames(tree.evidence(query.row, query.prefix, query.n_prompt).attention).tolist()

        def looped(tokens: Tokens) -> int:
            return safeguards.looped_tokens(search.due.window.tokens + tokens) if self.settings.safeguards else 0

        overdue, stops = self._overdue_frames(search.due), []
        for hypothesis, own, read in zip(search.beams.live, options, reads, strict=True):
            search.likeliest[hypothesis.tokens] = own[0][0]
            if read:
                search.reads.add(hypothesis.tokens)
            capped = read and overdue > 0 and frames(hypothesis.tokens)[-1] < overdue
            stops.append((read and not capped) or bool(hypothesis.tokens and looped(hypothesis.tokens)))
        search.beams.advance(options, stops)
        if not search.beams.live:
            best = search.beams.best
            search.best = best[: max(0, len(best) - looped(best))]
            # Now, since the tree drops the rows that are finished.
            search.frames = frames(search.best)[:-1]

    def _overdue_frames(self, due: Round) -> float:
        """The lag cap: a token that attends to a frame before this one may wait no longer."""
        waited = due.seconds - safeguards.MOST_LAG_SECONDS if self.settings.safeguards and not due.final else 0
        return waited * self.model.encoder.frames_per_second

    def _released(self, search: _Search, n_overdue: int) -> tuple[Tokens, Tokens]:
        """The tokens to commit, and those of them that the lag cap has not forced."""
        best, policy, tokenizer = search.best, search.due.track.policy, self.model.tokenizer
        following = search.likeliest.get(best)
        # A predicted end shows that the last word is whole only if the policy would write it.
        is_whole = following in tokenizer.word_starts or (following == tokenizer.end and best not in search.reads)
        if search.due.final or (policy.releases_early and is_whole):
            tokens = own = best
        else:
            tokens = own = policy.settled(best, search.due.window.unsettled)
        if n_overdue:
            tokens = max(own, whole_words(best[: n_overdue + 1], tokenizer.word_starts), key=len)
        if overruled := [n for n in range(len(best)) if best[:n] in search.reads]:
            own = min(own, whole_words(best[: overruled[0]], tokenizer.word_starts), key=len)
        return tokens, own

    def _commit(self, search: _Search) -> None:
        due, best, tokenizer = search.due, search.best, self.model.tokenizer
        stream, track, window, end = due
        n_before = len(window.tokens)
        # Translation reorders words, but a cut needs one place with the earlier words on one side.
        frames = safeguards.rising(search.frames)
        samples_per_frame = stream.tape.rate / self.model.encoder.frames_per_second
        window.places = [min(end, window.start + int(frame * samples_per_frame)) for frame in frames]

        tokens, own = self._released(search, int((frames[n_before:] < self._overdue_frames(due)).sum()))
        words, n_own = tokenizer.words(tokens, window.tokens), len(tokenizer.words(own, window.tokens))
        firsts = [n for n, token in enumerate(tokens) if not n or token in tokenizer.word_starts]
        for number, (separator, text) in enumerate(words):
            spoken = window.places[n_before + firsts[min(number, len(firsts) - 1)]] / stream.tape.rate
            before = track.last_word or Word("")
            track.last_word = Word(
                text, stream.seconds_heard, separator if before else "", max(spoken, before.spoken), number >= n_own
            )
            track.releases.append(Release(track.last_word, stream.compute_seconds, stream.busy_until))
        window.tokens, window.unsettled = window.tokens + tokens, best[len(tokens) :]
        window.guess = (search.likeliest[best],) if best in search.reads else ()
        self._windows.after(due, stopped=search.beams.best not in search.reads)
