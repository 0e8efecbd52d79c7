"""A set written in parts of a fixed size: any number of jobs give the same result, and a killed job loses one part."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from espnet2_reina.data.dump import ClipShard, clip_record
from espnet2_reina.data.shards import write_shard
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.files import remove_partial_files, replacing
from espnet2_reina.recipe.jobs import Share

CLIPS_PER_PART = 1024


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)  # a line for each clip that was left out, or is not whole


def count_parts(n_clips: int) -> int:
    return math.ceil(n_clips / CLIPS_PER_PART)


def is_due(folder: Path, number: int, share: Share) -> bool:
    return number % share.count == share.number and not _path(folder, number).exists()


def write_part(folder: Path, number: int, clips: Iterable[Utterance], report: Report) -> None:
    """Going through `clips` may fill in the report."""
    records = [clip_record(folder, clip) for clip in clips]
    with replacing(_path(folder, number)) as partial:
        partial.write_bytes(b"".join([f"{json.dumps(vars(report))}\n".encode(), *records]))


def join_parts(folder: Path, n_parts: int, notes_name: str) -> Counter[str]:
    """Make the folder's shard and its file of notes, and add up the counts."""
    counts: Counter[str] = Counter()
    with (folder / notes_name).open("w", encoding="utf-8") as notes:

        def records() -> Iterator[bytes]:
            for number in range(n_parts):
                with _path(folder, number).open("rb") as part:
                    report = json.loads(part.readline())
                    counts.update(report["counts"])
                    notes.writelines(f"{note}\n" for note in report["notes"])
                    yield from part

        write_shard(folder / ClipShard.file_name, records())
    for number in range(n_parts):
        _path(folder, number).unlink()
    remove_partial_files(folder)
    return counts


def _path(folder: Path, number: int) -> Path:
    return folder / f"part{number}.jsonl"
