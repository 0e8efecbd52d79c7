"""The record that every corpus reader gives and every stage takes."""

import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, Self

from espnet2_reina.data.ark import read_archive_entry
from espnet2_reina.data.audio import Audio, OnLoss, decode_audio, join_pieces, probe_seconds
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import file_state


@dataclass(frozen=True)
class Utterance:
    id: str
    audio: str  # a path, or a shell command if `piped`; empty for a pair of texts
    src_lang: str
    tgt_lang: str = "en"
    transcript: str = ""
    translation: str = ""
    speaker: str = ""
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    archive_offset: int | None = None  # set when `audio` is a Kaldi archive
    piped: bool = False  # set only by a reader whose caller has allowed commands
    audio_track: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0 or (self.end is not None and self.end <= self.start):
            raise UserError(f"a clip cannot run from {self.start:g} s to {self.end} s")

    @property
    def direction(self) -> str:
        return f"{self.src_lang}-{self.tgt_lang}"

    @property
    def tasks(self) -> list[str]:
        """What a model can learn from it: speech recognition, text translation, speech translation."""
        translated = self.translation and self.tgt_lang != self.src_lang
        fields = {
            "asr": (self.audio, self.transcript),
            "mt": (self.transcript, translated),
            "st": (self.audio, translated),
        }
        return [task for task, needed in fields.items() if all(needed)]

    @property
    def lacks_translation(self) -> bool:
        """One that its transcript could give."""
        return bool(self.transcript) and not self.translation and self.tgt_lang != self.src_lang

    def with_defaults(self, channel: int | None, audio_track: int | None) -> Self:
        """The clip's own choices come first."""
        return replace(
            self,
            channel=channel if self.channel is None else self.channel,
            audio_track=audio_track if self.audio_track is None else self.audio_track,
        )

    def record(self) -> dict[str, Any]:
        """Its fields, for shards and their keys. Most clips name no track, and their records leave it out."""
        return {name: value for name, value in vars(self).items() if name != "audio_track" or value is not None}

    def read(self, any_length: bool = False, on_loss: OnLoss | None = None) -> Audio:
        with self._located():
            return join_pieces(self._pieces(on_loss), any_length)

    def decode(self) -> Iterator[Audio]:
        """In pieces, for a recording of hours."""
        with self._located():
            yield from self._pieces(None)

    def probe_seconds(self) -> float:
        """By the file's header, which is quick but says nothing of damage further on."""
        with self._located():
            if isinstance(source := self._source(), str):
                seconds = _file_seconds(source, self.audio_track, file_state(source))
            else:
                seconds = probe_seconds(source, self.audio_track, self.audio)
        return max(0.0, min(seconds, self.end or seconds) - self.start)

    def _pieces(self, on_loss: OnLoss | None) -> Iterator[Audio]:
        name = self.audio if self.archive_offset is None else self.id
        span = (self.start, self.end, self.channel, self.audio_track)
        return decode_audio(self._source(), *span, name=name, on_loss=on_loss)

    def _located(self) -> AbstractContextManager[None]:
        if not self.audio:
            raise UserError(f"{self.id} has no audio")
        return located(f"{self.id} ({self.audio})")

    def _source(self) -> str | BytesIO:
        if self.archive_offset is not None:
            return BytesIO(read_archive_entry(Path(self.audio), self.archive_offset))
        if not self.piped:
            return self.audio
        # FFmpeg, which ESPnet's recipes call here, would print a page for each clip.
        done = subprocess.run(self.audio, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(f"the command failed with status {done.returncode}: {last_words}".removesuffix(": "))
        return BytesIO(done.stdout)


def refuse_loss(loss: str) -> None:
    """For training clips: a label whose audio is partly missing teaches a model to invent."""
    raise UserError(loss)


@lru_cache(1)  # the spans of a recording come one after another
def _file_seconds(path: str, audio_track: int | None, state: object) -> float:
    return probe_seconds(path, audio_track)
