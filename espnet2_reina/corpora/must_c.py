"""MuST-C: TED talks in English, with translations. Its makers no longer distribute it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import yaml

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import aligned, lines
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.tables import parse_number

FOLDERS = {"train": "train", "dev": "dev", "test": "tst-COMMON", "he": "tst-HE"}
SHORTEST_SECONDS = 0.2
ONLY_TAGS = re.compile(r"(\W*\([^()]*\))+\W*")  # such as (Applause)


class MustC(NativeCorpus):
    version: Literal[1, 2] = 1  # of en-de, which is in both

    splits = tuple(FOLDERS)
    covers = ("en-(de|es|fr|it|nl|pt|ro|ru|ja|zh)", "English into de, es, fr, it, nl, pt, ro, ru, ja and zh")

    def check(self, downloads: Path, data: Path | None) -> None:
        source = Source(downloads, data)
        if missing := [tgt for _, tgt in self.pairs() if not (self._folder(source, tgt) or self._archive(source, tgt))]:
            names = ", ".join(f"MUSTC_v{self._version(tgt)}.0_en-{tgt}.tar.gz" for tgt in missing)
            raise source.lacks(f"MuST-C can no longer be downloaded; take your own copy of {names}, packed or unpacked")

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        if not (root := self._folder(source, part.tgt)):
            archive = self._archive(source, part.tgt)
            assert archive is not None
            root = source.unpacked(archive, f"en-{part.tgt}/data")
        split = FOLDERS[part.split]
        listing, english, foreign = (root / split / "txt" / f"{split}.{end}" for end in ("yaml", "en", part.tgt))
        rows = aligned({listing: read_segments(listing), english: lines(english), foreign: lines(foreign)})
        before = None
        for number, (segment, transcript, translation) in enumerate(rows):
            with located(f"{listing}, entry {number + 1}"):
                if missing := {"wav", "offset", "duration"} - segment.keys():
                    raise UserError(f"it has no {min(missing)}")
                start, seconds = parse_number(segment["offset"]), parse_number(segment["duration"])
            repeats, before = before == (span := (segment["wav"], start, seconds)), span
            if part.is_training and (repeats or ONLY_TAGS.fullmatch(transcript)):
                yield "the span of the row before" if repeats else "no speech, only a tag"
                continue
            yield Utterance(
                f"{Path(segment['wav']).stem}_{number:06}",
                str(root / split / "wav" / segment["wav"]),
                "en",
                part.tgt,
                transcript,
                translation,
                segment.get("speaker_id", ""),
                start,
                round(start + max(seconds, SHORTEST_SECONDS), 6),
            )

    def _version(self, tgt: str) -> int:
        return self.version if tgt == "de" else 2 if tgt in ("ja", "zh") else 1

    def _archive(self, source: Source, tgt: str) -> Path | None:
        return source.find(f"MUSTC_v{self._version(tgt)}.?_en-{tgt}.tar.gz")

    def _folder(self, source: Source, tgt: str) -> Path | None:
        """Both versions unpack to en-de. Only version 2's segments count words, under rW."""
        for root in source.matches(f"en-{tgt}/data"):
            first = next((entry for path in root.glob("*/txt/*.yaml") for entry in read_segments(path)), {})
            if tgt != "de" or ("rW" in first) == (self.version == 2):
                return root
        return None


def read_segments(path: Path) -> Iterator[dict[str, str]]:
    """By the parser's events, since the whole list would take a gigabyte."""
    scalars: list[str] = []
    try:
        with path.open("rb") as file:
            for event in yaml.parse(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
                if isinstance(event, yaml.ScalarEvent):
                    scalars.append(event.value)
                elif isinstance(event, yaml.MappingEndEvent):
                    yield dict(zip(scalars[::2], scalars[1::2], strict=False))
                    scalars = []
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
