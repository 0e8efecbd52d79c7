"""Which audio each round hears: windows open with speech, close at pauses, and shed what is translated."""

import re
from bisect import bisect_right

from espnet2_reina.data.audio import MAX_SECONDS
from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.data.truncation import chunk_end
from espnet2_reina.data.voice import SPARE_SECONDS, Boundary, VoiceDetector
from espnet2_reina.streaming.settings import SearchSettings
from espnet2_reina.streaming.state import Round, StreamState, Track, Window

# With the safeguards on. Without them, both are the encoder's limit.
TRIM_PAST_SECONDS = 10.0
LONGEST_SECONDS = 18.0
# Translated audio that a trim inside a sentence keeps, with its words, so that the model finds its place.
OVERLAP_SECONDS = 4.0
# Speech after the last token's, past which a model that has stopped is taken to have missed it.
MISSED_SPEECH_SECONDS = 3.0
LAST_WORD_SECONDS = 1.5
# A window with less speech than this would only get an invented sentence.
LEAST_SPEECH_SECONDS = 0.1
# A round that hears this much after the last speech has missed none of its soft edge.
HEARD_PAUSE_SECONDS = 0.2
SENTENCE_END = re.compile(r"[.!?。！？]\W*$")  # noqa: RUF001


class Windows:
    """Holds no stream's state. Whatever it decides depends on the audio alone, unless the stream is hurried."""

    def __init__(self, tokenizer: AbsTokenizer, settings: SearchSettings) -> None:
        self._tokenizer = tokenizer
        self._settings = settings

    def next_rounds(self, stream: StreamState) -> list[Round]:
        """Hear chunks until a search is due. There is none once the stream has caught up with its audio."""
        while not (rounds := [due for track in stream.tracks if (due := self._due(stream, track))]):
            if not self._hear_chunk(stream):
                break
        return rounds

    def after(self, done: Round, stopped: bool) -> None:
        """`stopped` says that the model, not the policy, ended the search."""
        stream, track, window, end = done
        window.wants_round = False
        if stream.voice and stopped and window.places and not track.policy.waits_for_end:
            # Whisper often ends after one sentence, or in a loop, and never goes on to the next.
            last = window.places[-1]
            if stream.voice.speech_seconds(last, end) > MISSED_SPEECH_SECONDS:
                _split(track, stream.tape.quietest(last + 1, last + stream.tape.n_samples(LAST_WORD_SECONDS)))
        if done.final:
            track.windows.pop(0)

    def _next_chunk_end(self, stream: StreamState) -> int:
        return chunk_end(stream.chunks_done + 1, self._settings.chunk, stream.tape.rate)

    def _hear_chunk(self, stream: StreamState) -> bool:
        tape, start, end = stream.tape, stream.heard, self._next_chunk_end(stream)
        last = end > tape.end
        if stream.finished or (last and not (stream.ended and tape.end)):
            return False
        stream.heard, stream.finished = min(end, tape.end), last
        stream.chunks_done += 1

        boundaries = [Boundary(0, opens=True)] if not start else []
        if self._settings.safeguards:
            stream.voice = stream.voice or VoiceDetector(tape.rate)
            boundaries = list(stream.voice.hear(tape.cut(start, stream.heard).samples, last))
        boundaries = [_snapped(stream, own, start) for own in boundaries + [Boundary(stream.heard, opens=False)] * last]
        for track in stream.tracks:
            for boundary in boundaries:
                _mark(track, boundary, tape.n_samples(MAX_SECONDS))
            if track.windows:
                listens = track.policy.listens(track.threshold, stream.chunks_done, self._settings.chunk)
                latest = track.windows[-1]
                latest.wants_round = listens or (latest.wants_round and stream.hurried and latest.start < start)

        starts = [window.start for track in stream.tracks for window in track.windows]
        needed = min([*starts, stream.heard - tape.n_samples(SPARE_SECONDS)])
        tape.forget(needed)
        if stream.voice:
            stream.voice.forget(needed)
        return True

    def _due(self, stream: StreamState, track: Track) -> Round | None:
        tape, offline = stream.tape, track.policy.waits_for_end
        limits = (TRIM_PAST_SECONDS, LONGEST_SECONDS) if stream.voice and not offline else (MAX_SECONDS, MAX_SECONDS)
        trim_past, longest = map(tape.n_samples, limits)
        while track.windows:
            window = track.windows[0]
            if (window.end or stream.heard) - window.start > trim_past:
                self._trim(stream, window)
            if (window.end or stream.heard) - window.start > longest:
                earliest = max([window.start + longest // 2, *window.places[-1:]])
                _split(track, tape.quietest(earliest, window.start + longest))

            end = window.end or stream.heard
            if window.end is None:
                behind = stream.hurried and (stream.ended or self._next_chunk_end(stream) <= tape.end)
                due = window.wants_round and not (offline or behind)
            else:
                # Offline, later speech may still join the window.
                due = not offline or stream.finished or stream.heard - window.start > longest
            silent = stream.voice and stream.voice.speech_seconds(window.start, end) < LEAST_SPEECH_SECONDS
            if window.tokens or not (silent or end <= window.start):
                return Round(stream, track, window, end) if due else None
            if window.end is None:
                break
            track.windows.pop(0)
        return None

    def _trim(self, stream: StreamState, window: Window) -> None:
        """Drop the oldest words with their audio: whole sentences if there are any."""
        tokens, places, tokenizer = window.tokens, window.places, self._tokenizer
        starts = [n for n in range(1, len(tokens)) if tokens[n] in tokenizer.word_starts]
        if not starts:
            return
        sentences = [n for n in starts if SENTENCE_END.search(tokenizer.decode(tokens[max(n - 2, 0) : n]))]
        old = bisect_right(places, places[len(tokens) - 1] - stream.tape.n_samples(OVERLAP_SECONDS))
        if not (n_dropped := max(sentences or [n for n in starts if n < old], default=0)):
            return
        cut = stream.tape.quietest(places[n_dropped - 1], places[n_dropped])
        # Words can attend to the pause that has since closed the window.
        if cut + stream.tape.n_samples(LEAST_SPEECH_SECONDS) < (window.end or stream.heard):
            window.start, window.tokens, window.places = cut, tokens[n_dropped:], places[n_dropped:]


def _snapped(stream: StreamState, boundary: Boundary, chunk_start: int) -> Boundary:
    """A window that was in its pause when this chunk began ends there, so that its last round needs no new encoding."""
    if boundary.opens or not stream.voice:
        return boundary
    spoke = stream.voice.speech_seconds(chunk_start - stream.tape.n_samples(HEARD_PAUSE_SECONDS), boundary.sample + 1)
    return boundary if spoke else Boundary(chunk_start, opens=False)


def _mark(track: Track, boundary: Boundary, longest: int) -> None:
    latest = track.windows[-1] if track.windows else None
    if not boundary.opens:
        if latest and latest.end is None:
            latest.end = boundary.sample
    elif latest and track.policy.waits_for_end and boundary.sample - latest.start < longest:
        latest.end = None
    else:
        track.windows.append(Window(boundary.sample))


def _split(track: Track, cut: int) -> None:
    """Close the oldest window early. Each sample stays in exactly one window, so no word is lost or repeated."""
    window = track.windows[0]
    track.windows.insert(1, Window(cut, window.end, window.language))
    window.end = cut
