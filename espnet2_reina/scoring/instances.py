"""SimulEval's instances.log: one JSON object for each utterance."""

import gzip
import json
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import decode_text, numbered_lines, read_text, write_text
from espnet2_reina.scoring.conventions import DEFAULT_CONVENTIONS, Conventions
from espnet2_reina.scoring.foreign_logs import (
    by_character,
    refuse_other_kinds,
    refuse_unspaced_words,
    without_end_mark,
)

LOG = "instances.log"


class Instance(Config):
    """Times are in ms, with a delay for each word; in a language without spaces, for each character."""

    model_config = ConfigDict(extra="ignore")

    prediction: str
    delays: list[float]
    elapsed: list[float] = []
    reference: str
    source: Any = None
    source_length: float = Field(ge=0)
    # The rest is not SimulEval's.
    direction: str = Field(default="", pattern=r"^(\w+-\w+)?$")
    shared_compute: bool = False  # `elapsed` is that of many clips and operating points at once
    felt: list[float] = []  # when a live listener would have had each word
    forced: list[int] = []  # the words that the lag cap wrote, counted from 0
    compute: float | None = None

    @property
    def has_text_source(self) -> bool:
        """Its delays then count the source's words, not ms."""
        return isinstance(self.source, str) and self.source_length == len(self.source.split()) and not any(self.elapsed)

    def conventions(self, default: Conventions) -> Conventions:
        return _of_language(self.direction.split("-")[1], default.normalise) if self.direction else default

    def against(self, reference: str) -> "Instance":
        return self.model_copy(update={"reference": reference})


@cache
def _of_language(language: str, normalise: bool) -> Conventions:
    return Conventions(language=language, normalise=normalise)


def read_log(path: Path, conventions: Conventions = DEFAULT_CONVENTIONS, end_marks: bool = True) -> list[Instance]:
    """Read a log, which may be gzipped, or the log in a folder. With `end_marks`, a last word `</s>` stays."""
    instances = []
    for place, record in read_records(path, conventions):
        with located(place):
            instance = Instance.parse(record if end_marks else without_end_mark(record))
            own = instance.conventions(conventions)
            if (n_units := len(own.units(instance.prediction))) != len(instance.delays):
                raise UserError(
                    f"{n_units} {own.unit}s but {len(instance.delays)} delays; each {own.unit} needs one "
                    "(--target-lang decides whether words or characters count)"
                )
            if instance.delays and not instance.source_length:
                raise UserError("there are words, but source_length is 0")
            instances.append(instance)
    if conventions.unit == "word" and not instances[0].direction:
        with located(path):
            refuse_unspaced_words([instance.reference for instance in instances])
    return instances


def read_records(path: Path, conventions: Conventions) -> list[tuple[str, dict[str, Any]]]:
    """Each line's place and its object."""
    path = next(iter(find_logs(path, "")), path / LOG) if path.is_dir() else path
    records = []
    for number, line in numbered_lines(_unzipped(path) if path.suffix == ".gz" else read_text(path)):
        with located(place := f"{path}, line {number}"):
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise UserError(f"not a JSON object: {error.msg}") from None
            if not isinstance(record, dict):
                raise UserError("not a valid dictionary of keys and values")
            refuse_other_kinds(record)
            records.append((place, by_character(record) if conventions.unit == "character" else record))
    if not records:
        raise UserError(f"{path} holds no utterances")
    return records


def find_logs(folder: Path, below: str = "**/") -> list[Path]:
    return sorted(path for name in (LOG, f"{LOG}.gz") for path in folder.glob(below + name))


def _unzipped(path: Path) -> str:
    try:
        return decode_text(gzip.decompress(path.read_bytes()), path)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is damaged, or not a gzip file") from None


def write_folder(folder: Path, instances: Sequence[Instance]) -> None:
    """Write a folder that `simuleval --score-only` can rescore."""
    records = (
        {"index": index, **instance.model_dump(exclude_defaults=True), "prediction_length": len(instance.delays)}
        for index, instance in enumerate(instances)
    )
    write_text(folder / "config.yaml", "source_type: speech\ntarget_type: text\n")
    write_text(folder / LOG, "".join(f"{json.dumps(record)}\n" for record in records))
