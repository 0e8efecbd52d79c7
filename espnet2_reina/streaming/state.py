"""What the engine keeps of one stream."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from espnet2_reina.data.audio import Samples
from espnet2_reina.data.levelling import levelled
from espnet2_reina.data.tape import Tape
from espnet2_reina.data.voice import VoiceDetector
from espnet2_reina.models.interfaces import Encoding
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.search import Tokens


class Word(str):
    """A released word: its text, which also knows its `delay`, the seconds of audio heard by then."""

    delay: float
    separator: str  # what goes before it: nothing for the first word, or within a script that has no spaces
    spoken: float  # about when its source was said, by the decoder's attention
    forced: bool  # by the lag cap, against the policy

    def __new__(
        cls, text: str, delay: float = 0.0, separator: str = " ", spoken: float = 0.0, forced: bool = False
    ) -> Self:
        word = super().__new__(cls, text)
        word.delay, word.separator, word.spoken, word.forced = delay, separator, spoken, forced
        return word

    @property
    def text(self) -> str:
        return str(self)


def joined(words: Iterable[Word]) -> str:
    return "".join(word.separator + word for word in words)


class Release(NamedTuple):
    word: Word
    compute_seconds: float  # the stream's, so far
    felt_seconds: float  # when a live listener would have had the word


@dataclass
class Window:
    """The audio that the model hears at once, and its translation so far. Positions are samples of the stream."""

    start: int
    end: int | None = None  # once it is set, the window has one last round
    language: str | None = None  # None until it is detected
    tokens: Tokens = ()
    unsettled: Tokens = ()  # what the last round wrote after them
    guess: Tokens = ()  # the token that it would have written next
    places: list[int] = field(default_factory=list)  # where each of both was said
    wants_round: bool = True


@dataclass
class Track:
    """One operating point's translation of one stream."""

    policy: AbsPolicy
    threshold: float
    windows: list[Window] = field(default_factory=list)  # oldest first; none while nobody speaks
    releases: list[Release] = field(default_factory=list)
    last_word: Word | None = None

    @property
    def words(self) -> list[Word]:
        return [release.word for release in self.releases]


@dataclass(eq=False)
class StreamState:
    prompts: Mapping[str, Tokens]  # for each language that the speech may be in
    tracks: list[Track]
    tape: Tape = field(default_factory=Tape)
    ended: bool = False  # no more audio will come
    terms: Tokens = ()  # the user's names and terms
    hurried: bool = False  # one round covers all the chunks that wait
    language: str | None = None  # the last one detected
    voice: VoiceDetector | None = None
    encodings: dict[tuple[int, int], Encoding] = field(default_factory=dict)  # the last step's, by start and end
    chunks_done: int = 0
    heard: int = 0  # samples
    finished: bool = False  # all the audio is heard
    compute_seconds: float = 0.0
    busy_until: float = 0.0  # on the clock of live audio: a round starts once its chunk and the round before have ended

    @property
    def seconds_heard(self) -> float:
        return self.heard / self.tape.rate

    def waveform(self, start: int, end: int) -> Samples:
        """What the model hears of a span."""
        samples = self.tape.cut(start, end).for_model()
        return levelled(samples, self.voice.speech_times(start, end)) if self.voice else samples


class Round(NamedTuple):
    """One search: a track's oldest window, up to a sample."""

    stream: StreamState
    track: Track
    window: Window
    end: int

    @property
    def final(self) -> bool:
        return self.window.end is not None

    @property
    def seconds(self) -> float:
        return (self.end - self.window.start) / self.stream.tape.rate
