"""Common Voice 4, which has the speech of CoVoST 2 and CVSS. It has no public address."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import disk_map, lines, records
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.tables import unescaped, unquote

INTO_ENGLISH = "ar|ca|cy|de|es|et|fa|fr|id|it|ja|lv|mn|nl|pt|ru|sl|sv|ta|tr|zh"
REGIONS = {"sv": "sv-SE", "zh": "zh-CN"}


def with_region(language: str) -> str:
    return REGIONS.get(language, language)


class OnCommonVoice(NativeCorpus):
    @abstractmethod
    def translations(self, source: Source, part: Part) -> Iterator[tuple[str, str] | str]:
        """Each clip's file name and translation, or why it is left out."""

    def check(self, downloads: Path, data: Path | None) -> None:
        source, languages = Source(downloads, data), dict.fromkeys(with_region(src) for src, _ in self.pairs())
        if missing := [name for name in languages if not (_validated(source, name) or _archive(source, name))]:
            raise source.lacks(
                "Common Voice has no public download; get release 4 (2019-12-10), or a later one, from Mozilla for "
                f"{', '.join(missing)}, as {missing[0]}.tar.gz or a folder {missing[0]}/ with clips/ and validated.tsv"
            )

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        language = with_region(part.src)
        if not (validated := _validated(source, language)):
            archive = _archive(source, language)
            assert archive is not None
            validated = source.unpacked(archive, "validated.tsv", name=f"common_voice/{language}")
        rows = records(lines(validated), validated, ("client_id", "path", "sentence"))
        found = False
        with disk_map((row["path"], (_sentence(row["sentence"]), row["client_id"][:16])) for row in rows) as spoken:
            for row in self.translations(source, part):
                if isinstance(row, str):
                    yield row
                elif (known := spoken.get(row[0])) and os.path.isfile(clip := f"{validated.parent}/clips/{row[0]}"):
                    found = True
                    yield Utterance(row[0].removesuffix(".mp3"), clip, part.src, part.tgt, known[0], row[1], known[1])
                else:
                    yield "not in this copy of Common Voice, so scores are not comparable with published ones"
        if not found:
            raise UserError(f"{validated.parent} has none of the {part.split} clips of {part.src}-{part.tgt}")


def _sentence(cell: str) -> str:
    """Later releases quote a cell that has a quote in it, as in CSV."""
    return unquote(cell) if '""' in cell else unescaped(cell)


def _validated(source: Source, language: str) -> Path | None:
    return source.find(f"{language}/validated.tsv")


def _archive(source: Source, language: str) -> Path | None:
    names = (f"{start}{language}.tar{end}" for start in ("", "cv-corpus-*-") for end in (".gz", ""))
    return next(filter(None, map(source.find, names)), None)
