"""A dumped set: 16 kHz audio in a Kaldi archive, and an indexed shard of its utterances."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import kaldiio
import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE, Audio
from espnet2_reina.data.shards import Shard, write_shard
from espnet2_reina.data.utterance import Utterance

ARCHIVE = "audio.ark"


@dataclass(frozen=True)
class Clip(Utterance):
    """An utterance whose audio is in an archive."""

    seconds: float = 0.0
    checksum: int = 0  # of the samples, so that a digest of the shard covers the audio too


class ClipShard(Shard[Clip]):
    file_name = "clips.jsonl"

    def parse(self, record: bytes) -> Clip:
        fields = json.loads(record)
        return Clip(**fields | {"audio": os.path.normpath(self.folder / fields["audio"])})

    @classmethod
    def write(cls, folder: Path, clips: Iterable[Clip]) -> int:
        """Archives are named relative to the folder, so that a recipe can be moved."""
        records = (asdict(replace(clip, audio=os.path.relpath(clip.audio, folder))) for clip in clips)
        lines = (f"{json.dumps(record, ensure_ascii=False)}\n".encode() for record in records)
        return write_shard(folder / cls.file_name, lines)


def dump_audio(folder: Path, decoded: Iterable[tuple[Utterance, Audio]]) -> Iterator[Clip]:
    """Write the audio to the folder's archive, giving each utterance back as a clip in it."""
    with (folder / ARCHIVE).open("wb") as archive:
        for utterance, audio in decoded:
            pcm = np.clip(np.rint(audio.for_model() * 32768), -32768, 32767).astype(np.int16)
            offset = archive.tell() + len(utterance.id.encode()) + 1
            kaldiio.save_ark(archive, {utterance.id: (SAMPLE_RATE, pcm)})
            in_archive = replace(
                utterance,
                audio=archive.name,
                archive_offset=offset,
                start=0.0,
                end=None,
                channel=None,
                piped=False,
            )
            yield Clip(**asdict(in_archive), seconds=len(pcm) / SAMPLE_RATE, checksum=zlib.crc32(pcm.tobytes()))
