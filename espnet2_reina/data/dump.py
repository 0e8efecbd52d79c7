"""A dumped set: 16 kHz audio in Kaldi archives, and an indexed shard of its utterances."""

import json
import os
import wave
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet2_reina.data.ark import read_archive_entry
from espnet2_reina.data.audio import MAX_SECONDS, SAMPLE_RATE, Audio, AudioTooLongError, OnLoss
from espnet2_reina.data.shards import Shard, write_shard
from espnet2_reina.data.utterance import Utterance, refuse_loss
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import replacing

WAV_HEADER_BYTES = 44
TEXT_FIELDS = ("id", "audio", "src_lang", "tgt_lang", "transcript", "translation")

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class UnreadableClipError(UserError):
    """An indexed clip whose header promised more than its file holds."""


@dataclass(frozen=True)
class Clip(Utterance):
    """An utterance whose audio is in an archive or in its own file, or a pair of texts."""

    seconds: float = 0.0
    checksum: int = 0  # of the samples, so that a digest of the shard covers the audio too

    @property
    def is_readable(self) -> bool:
        """For the stages that go through every clip. Stage 2 has decoded those in archives."""
        with suppress(UnreadableClipError):
            return self.archive_offset is not None or bool(self.read())
        return False

    def read(self, any_length: bool = False, on_loss: OnLoss | None = None) -> Audio:
        """Our own archives hold plain samples, and setting FFmpeg up would take a hundred times as long."""
        if self.archive_offset is None:
            try:
                if not len((audio := super().read(any_length, on_loss or refuse_loss)).samples):
                    raise UserError(f"{self.id} ({self.audio}): the clip is empty")
            except UserError as error:
                raise UnreadableClipError(str(error)) from None
            return audio
        with located(f"{self.id} ({self.audio})"):
            pcm = read_archive_entry(Path(self.audio), self.archive_offset)[WAV_HEADER_BYTES:]
            if zlib.crc32(pcm) != self.checksum:
                raise UserError("the archive is damaged; delete its folder and run from --stage 2")
        span = slice(round(self.start * SAMPLE_RATE), round(self.end * SAMPLE_RATE) if self.end else None)
        return Audio(np.frombuffer(pcm, "<i2")[span] / np.float32(32768), SAMPLE_RATE)


class ClipShard(Shard[Clip]):
    file_name = "clips.jsonl"

    def parse(self, record: bytes) -> Clip:
        fields = json.loads(record)
        return Clip(**fields | {"audio": fields["audio"] and _resolved(self.folder, fields["audio"])})

    def __iter__(self) -> Iterator[Clip]:
        with self.path.open("rb") as file:
            yield from map(self.parse, file)

    @classmethod
    def write(cls, folder: Path, clips: Iterable[Utterance]) -> int:
        return write_shard(folder / cls.file_name, (clip_record(folder, clip) for clip in clips))


def clip_record(folder: Path, clip: Utterance) -> bytes:
    """A line of the folder's shard. Archives are named relative to it, so that a recipe can be moved."""
    if clip.audio:
        fields = clip.record() | {"audio": _relative(folder, clip.audio)}
    else:
        fields = {name: getattr(clip, name) for name in TEXT_FIELDS}
    return f"{_to_json(fields)}\n".encode()


def index_audio(utterance: Utterance) -> Clip:
    """A clip that stays in its own file, of which only the header is read."""
    if utterance.piped or utterance.archive_offset is not None:
        raise UserError(f"{utterance.id}: only plain audio files can be indexed; take this set out of indexed_sets")
    if (seconds := utterance.probe_seconds()) > MAX_SECONDS:
        raise UserError(f"{utterance.id} ({utterance.audio}): {AudioTooLongError()}")
    return Clip(**vars(utterance), seconds=seconds)


def dump_audio(archive_path: Path, decoded: Iterable[tuple[Utterance, Audio]]) -> Iterator[Clip]:
    """Write the audio to an archive, giving each utterance back as a clip in it."""
    with replacing(archive_path) as partial, partial.open("wb") as archive:
        for utterance, audio in decoded:
            pcm = np.clip(np.rint(audio.for_model() * 32768), -32768, 32767).astype(np.int16)
            archive.write(f"{utterance.id} ".encode())
            offset = archive.tell()
            with wave.open(archive, "wb") as entry:
                entry.setparams((1, pcm.itemsize, SAMPLE_RATE, len(pcm), "NONE", ""))
                entry.writeframes(pcm.tobytes())
            in_archive = replace(
                utterance,
                audio=str(archive_path),
                archive_offset=offset,
                start=0.0,
                end=None,
                channel=None,
                audio_track=None,
                piped=False,
            )
            yield Clip(**vars(in_archive), seconds=len(pcm) / SAMPLE_RATE, checksum=zlib.crc32(pcm.tobytes()))


# Thousands of clips in a row name the same archive.
@lru_cache(64)
def _resolved(folder: Path, archive: str) -> str:
    return os.path.normpath(folder / archive)


@lru_cache(64)
def _relative(folder: Path, archive: str) -> str:
    return os.path.relpath(archive, folder)
