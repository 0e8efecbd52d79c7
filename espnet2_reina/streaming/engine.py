"""The streaming engine. Every interface translates by handing it streams."""

import math
import time
from collections.abc import Iterable, Sequence

import torch

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.cues import attended_frames
from espnet2_reina.models.interfaces import Encoding
from espnet2_reina.streaming import safeguards
from espnet2_reina.streaming.detection import detect_language, question
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.prefix_tree import PrefixTree
from espnet2_reina.streaming.release import Releaser
from espnet2_reina.streaming.round_search import Query, RoundSearch
from espnet2_reina.streaming.search import BeamSearch, Continuations, Tokens
from espnet2_reina.streaming.settings import SearchSettings
from espnet2_reina.streaming.state import Round, StreamState
from espnet2_reina.streaming.windows import Windows

# The search's length limit: well above the fastest speech, and far below the decoder's own.
TOKENS_AT_START = 12
TOKENS_PER_SECOND = 10


type Asked = dict[AbsPolicy, dict[Query, None]]


def _grow(tree: PrefixTree, queries: Iterable[Query]) -> None:
    prefixes: dict[int, list[Tokens]] = {}
    for query in queries:
        prefixes.setdefault(query.row, []).append(query.prefix)
    tree.grow(prefixes)


def _by_policy(asking: list[tuple[RoundSearch, list[Query]]]) -> Asked:
    """Once the audio has ended, no policy is asked."""
    by_policy: Asked = {}
    for search, queries in asking:
        if not search.beams.final:
            by_policy.setdefault(search.due.track.policy, {}).update(dict.fromkeys(queries))
    return by_policy


def _scores(tree: PrefixTree, by_policy: Asked) -> dict[tuple[AbsPolicy, Query], float]:
    """Each policy's urge to READ."""
    scores = {}
    for policy, asked in by_policy.items():
        evidence = [tree.evidence(own.row, own.prefix, own.shortest(policy), policy.uses_cues) for own in asked]
        latest = torch.stack([row[-1] for row in policy.scores(evidence)]).tolist()
        scores.update({(policy, query): score for query, score in zip(asked, latest, strict=True)})
    return scores


class Engine:
    """Holds no stream's state, so one engine serves any number of them."""

    def __init__(self, model: BaseModel, settings: SearchSettings) -> None:
        self.model = model
        self.settings = settings
        self._windows = Windows(model.tokenizer, settings)
        self._releaser = Releaser(model, settings.safeguards)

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
        for stream, rounds in found:
            if all(due.final for due in rounds):
                stream.encodings.clear()
            stream.compute_seconds += spent
            stream.busy_until = max(stream.busy_until, stream.seconds_heard) + spent
        for search in searches:
            self._releaser.commit(search)
            self._windows.after(search.due, stopped=search.beams.best not in search.reads)
        return [stream for stream, _ in found]

    def _search(self, rounds: list[Round]) -> list[RoundSearch]:
        spans = [(due.stream, due.window.start, due.end) for due in rounds]
        rows = {span: row for row, span in enumerate(dict.fromkeys(spans))}
        tree = PrefixTree(self.model, self._encode(list(rows)))
        placed = [(rows[span], due) for span, due in zip(spans, rounds, strict=True)]
        self._find_languages(tree, placed)
        searches = [self._start_search(row, due) for row, due in placed if due.window.language is not None]
        if searches:
            _grow(tree, (search.draft() for search in searches))

        while asking := [(search, queries) for search in searches if (queries := search.queries())]:
            queried = list(dict.fromkeys(query for _, queries in asking for query in queries))
            _grow(tree, queried)
            by_policy = _by_policy(asking)
            continuations, scores = self._continuations(tree, queried, by_policy), _scores(tree, by_policy)
            for search, queries in asking:
                track = search.due.track
                reads = [scores.get((track.policy, query), -math.inf) > track.threshold for query in queries]
                self._advance(tree, search, [continuations[query] for query in queries], reads)
        return searches

    def _encode(self, spans: list[tuple[StreamState, int, int]]) -> Encoding:
        """A window's last round often hears just what the one before it heard."""
        found = {(stream, *span): known for stream, _, _ in spans for span, known in stream.encodings.items()}
        if due := [span for span in spans if span not in found]:
            waveforms = [torch.from_numpy(stream.waveform(start, end)) for stream, start, end in due]
            new = self.model.encode(waveforms)
            found |= {span: new.rows([row]) for row, span in enumerate(due)}
        for stream, _, _ in spans:
            stream.encodings.clear()
        for stream, start, end in spans:
            stream.encodings[start, end] = found[stream, start, end]
        return Encoding.joined([found[span] for span in spans])

    def _find_languages(self, tree: PrefixTree, placed: list[tuple[int, Round]]) -> None:
        for _, due in placed:
            if len(due.stream.prompts) == 1:
                (due.window.language,) = due.stream.prompts
        if unknown := [(row, due) for row, due in placed if due.window.language is None]:
            tree.grow({row: [] for row, _ in placed} | {row: [question(due)] for row, due in unknown})
        for row, due in unknown:
            due.window.language, due.window.wants_round = detect_language(self.model, tree, row, due), False
            due.stream.language = due.window.language or due.stream.language

    def _start_search(self, row: int, due: Round) -> RoundSearch:
        stream, track, window, _ = due
        tokenizer = self.model.tokenizer
        prompt = tokenizer.with_context(stream.prompts[window.language or ""], stream.terms)
        room = tokenizer.max_length - len(prompt)
        limit = min(room, TOKENS_AT_START + int(TOKENS_PER_SECOND * due.seconds)) - len(window.tokens)
        to_end = due.final or track.policy.decodes_to_end
        return RoundSearch(
            due, row, prompt, BeamSearch(self.settings.beam, self.settings.patience, tokenizer.end, limit, to_end)
        )

    def _continuations(self, tree: PrefixTree, queries: list[Query], by_policy: Asked) -> dict[Query, Continuations]:
        tokenizer = self.model.tokenizer
        cued = [
            (query.row, query.prefix[:length])
            for policy, asked in by_policy.items()
            if policy.uses_cues
            for query in asked
            for length in range(query.shortest(policy), len(query.prefix) + 1)
        ]
        log_probs = tree.log_probs([(query.row, query.prefix) for query in queries], cued)
        for query, options in zip(queries, log_probs, strict=True):
            if query.word_start:
                options.masked_fill_(self.model.inside_word, -torch.inf)
            elif len(query.prefix) == query.n_prompt:
                # Before the audio ends the end token is a READ, which may always come first.
                options[[t for t in tokenizer.banned_first if query.final or t != tokenizer.end]] = -torch.inf
        best = log_probs.topk(self.settings.beam)
        rows = zip(queries, best.indices.tolist(), best.values.tolist(), strict=True)
        return {query: list(zip(tokens, values, strict=True)) for query, tokens, values in rows}

    def _advance(self, tree: PrefixTree, search: RoundSearch, options: list[Continuations], reads: list[bool]) -> None:
        def frames(tokens: Tokens) -> Sequence[int]:
            query = search.query(tokens)
            return attended_frames(tree.evidence(query.row, query.prefix, query.n_prompt).attention).tolist()

        def looped(tokens: Tokens) -> int:
            return safeguards.looped_tokens(search.due.window.tokens + tokens) if self.settings.safeguards else 0

        overdue, stops = self._releaser.overdue_frames(search.due), []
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
