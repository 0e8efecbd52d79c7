"""What the public corpora share: directions, and a set for each split of each."""

import logging
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field, field_validator

from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.files import tidy

logger = logging.getLogger(__name__)


class Part(NamedTuple):
    split: str
    src: str
    tgt: str

    @property
    def is_training(self) -> bool:
        return self.split == "train"


class NativeCorpus(AbsCorpus):
    """Its sets are `<split>_<direction>`, and one `dev` of all the directions."""

    directions: list[str] = Field(min_length=1)

    splits: ClassVar[tuple[str, ...]] = ("train", "dev", "test")
    # The directions that it has, as a regular expression and in words.
    covers: ClassVar[tuple[str, str]]

    @field_validator("directions")
    @classmethod
    def _check_directions(cls, directions: list[str]) -> list[str]:
        for direction in directions:
            if not re.fullmatch(cls.covers[0], direction):
                raise ValueError(f"there is no {direction}; this corpus has {cls.covers[1]}")
        return list(dict.fromkeys(directions))

    @abstractmethod
    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        """Each row's utterance, or why it is left out. Ids need be unique only within the part."""

    def set_names(self) -> list[str]:
        return list(self._parts())

    def prepare(self, downloads: Path, data: Path | None) -> dict[str, Iterator[Utterance]]:
        self.check(downloads, data)
        return {name: self._utterances(Source(downloads, data), name, parts) for name, parts in self._parts().items()}

    def pairs(self) -> list[tuple[str, str]]:
        return [(src, tgt) for src, tgt in (direction.split("-") for direction in self.directions)]

    def _parts(self) -> dict[str, list[Part]]:
        sets: dict[str, list[Part]] = {}
        for part in (Part(split, *pair) for split in self.splits for pair in self.pairs()):
            sets.setdefault("dev" if part.split == "dev" else f"{part.split}_{part.src}-{part.tgt}", []).append(part)
        return sets

    def _utterances(self, source: Source, name: str, parts: list[Part]) -> Iterator[Utterance]:
        for part in parts:
            left_out: Counter[str] = Counter()
            kept = 0
            for row in self.rows(source, part):
                if isinstance(row, str):
                    left_out[row] += 1
                    continue
                kept += 1
                texts = {"transcript": tidy(row.transcript), "translation": tidy(row.translation)}
                yield replace(row, id=f"{part.src}-{part.tgt}_{row.id}", **texts)  # type: ignore[arg-type]
            for reason, count in left_out.items():
                total = kept + left_out.total()
                logger.warning("%s, %s-%s: left out %d of %d rows: %s", name, part.src, part.tgt, count, total, reason)
