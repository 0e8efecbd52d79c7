"""The record that every corpus reader gives and every stage takes."""

import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path

from espnet2_reina.data.audio import Audio, decode_audio, probe_seconds, read_archive_entry, read_audio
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

    def read(self, any_length: bool = False) -> Audio:
        with self._located():
            return read_audio(self._source(), self.start, self.end, self.channel, any_length)

    def decode(self) -> Iterator[Audio]:
        """In pieces, for a recording of hours."""
        with self._located():
            yield from decode_audio(self._source(), self.start, self.end, self.channel)

    def probe_seconds(self) -> float:
        """By the file's header, which is quick but says nothing of damage further on."""
        with self._located():
            source = self._source()
            seconds = _file_seconds(source, file_state(source)) if isinstance(source, str) else probe_seconds(source)
        return max(0.0, min(seconds, self.end or seconds) - self.start)

    def _located(self) -> AbstractContextManager[None]:
        if not self.audio:
            raise UserError(f"{self.id} has no audio")
        return located(f"{self.id} ({self.audio})")

    def _source(self) -> str | BytesIO:
        if self.archive_offset is not None:
            return BytesIO(read_archive_entry(Path(self.audio), self.archive_offset))
        if not self.piped:
            return self.audio
        done = subprocess.run(self.audio, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        if done.returncode:
            raise UserError(f"the command failed with status {done.returncode}")
        return BytesIO(done.stdout)


@lru_cache(1)  # the spans of a recording come one after another
def _file_seconds(path: str, state: object) -> float:
    return probe_seconds(path)
