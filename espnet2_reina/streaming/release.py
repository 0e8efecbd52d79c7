"""What becomes of a finished search: which of its tokens are committed, and the words that they release."""

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.streaming import safeguards
from espnet2_reina.streaming.round_search import RoundSearch
from espnet2_reina.streaming.search import Tokens, whole_words
from espnet2_reina.streaming.state import Release, Round, Word


class Releaser:
    def __init__(self, model: BaseModel, caps_lag: bool) -> None:
        self._tokenizer = model.tokenizer
        self._frames_per_second = model.encoder.frames_per_second
        self._caps_lag = caps_lag

    def overdue_frames(self, due: Round) -> float:
        """The lag cap: a token that attends to a frame before this one may wait no longer."""
        waited = due.seconds - safeguards.MOST_LAG_SECONDS if self._caps_lag and not due.final else 0
        return waited * self._frames_per_second

    def _released(self, search: RoundSearch, n_overdue: int) -> tuple[Tokens, Tokens]:
        """The tokens to commit, and those of them that the lag cap has not forced."""
        best, policy, tokenizer = search.best, search.due.track.policy, self._tokenizer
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

    def commit(self, search: RoundSearch) -> None:
        due, best, tokenizer = search.due, search.best, self._tokenizer
        stream, track, window, end = due
        n_before = len(window.tokens)
        # Translation reorders words, but a cut needs one place with the earlier words on one side.
        frames = safeguards.rising(search.frames)
        samples_per_frame = stream.tape.rate / self._frames_per_second
        window.places = [min(end, window.start + int(frame * samples_per_frame)) for frame in frames]

        tokens, own = self._released(search, int((frames[n_before:] < self.overdue_frames(due)).sum()))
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
