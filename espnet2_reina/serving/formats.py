"""Words as text, JSON lines or subtitles. Each format gives its pieces as soon as they are known."""

import html
import json
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from espnet2_reina.streaming.state import Word

LINE_CHARACTERS = 42
CUE_CHARACTERS = 76  # two lines, with room to break between words
LONGEST_CUE_SECONDS = 6.0
SHORTEST_CUE_SECONDS = 0.5
PAUSE_SECONDS = 2.0
# A word's time is that of its middle, and the last one needs time to be read.
SECONDS_BEFORE, SECONDS_AFTER = 0.3, 1.2
SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")
# SRT has no escapes, and players obey <tags>, {\overrides} and \N. These look alike and mean nothing.
SRT_LOOKALIKES = str.maketrans("<>{}\\", "\u2039\u203a\uff5b\uff5d\uff3c")


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def as_text(words: Iterable["Word"]) -> Iterator[str]:
    word = None
    for word in words:
        yield word.separator + word
    yield "\n" if word else ""


def as_record(word: "Word") -> dict[str, object]:
    return {"text": word.text, "delay": word.delay}


def as_jsonl(words: Iterable["Word"]) -> Iterator[str]:
    for word in words:
        yield json.dumps(as_record(word), ensure_ascii=False) + "\n"


def as_srt(words: Iterable["Word"]) -> Iterator[str]:
    for number, cue in enumerate(cues(words), 1):
        yield f"{number}\n{_times(cue).replace('.', ',')}\n{cue.text.translate(SRT_LOOKALIKES)}\n\n"


def as_vtt(words: Iterable["Word"]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues(words):
        yield f"{_times(cue)}\n{html.escape(cue.text, quote=False)}\n\n"


FORMATS: dict[str, Callable[[Iterable["Word"]], Iterator[str]]] = {
    "text": as_text,
    "jsonl": as_jsonl,
    "srt": as_srt,
    "vtt": as_vtt,
}


def cues(words: Iterable["Word"]) -> Iterator[Cue]:
    """Timed by when the source was spoken, not by when its translation came. They never overlap."""
    start, text, last = 0.0, "", None
    for word in words:
        begins = max(0.0, word.spoken - SECONDS_BEFORE)
        if last is not None and (
            (last.endswith(SENTENCE_ENDS) and begins - start >= SHORTEST_CUE_SECONDS)
            or len(text + word.separator + word) > CUE_CHARACTERS
            or word.spoken - last.spoken > PAUSE_SECONDS
            or begins - start > LONGEST_CUE_SECONDS
        ):
            yield (cue := _cue(start, min(begins, last.spoken + SECONDS_AFTER), text))
            start, text = max(begins, cue.end), ""
        elif last is None:
            start = begins
        text, last = text + word.separator + word, word
    if last is not None:
        yield _cue(start, min(last.delay, last.spoken + SECONDS_AFTER), text)


def _cue(start: float, end: float, text: str) -> Cue:
    lines = textwrap.fill(text.strip(), LINE_CHARACTERS, break_on_hyphens=False)
    return Cue(start, max(end, start + SHORTEST_CUE_SECONDS), lines)


def _times(cue: Cue) -> str:
    def clock(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"
