"""MOSEL: machine transcripts of VoxPopuli's unlabelled recordings of the European Parliament."""

import gzip
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from pydantic import Field

from espnet2_reina.corpora.archives import unpack
from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import disk_map, lines, lines_of, records
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import located
from espnet2_reina.tables import parse_number, unquote

URL = "https://huggingface.co/datasets/FBK-MT/mosel/resolve/{}/{}"
VOXPOPULI_URL = "https://dl.fbaipublicfiles.com/voxpopuli/{}"
LANGUAGES = "bg|cs|da|de|el|en|es|et|fi|fr|hr|hu|it|lt|lv|mt|nl|pl|pt|ro|sk|sl|sv"
ALL_YEARS = list(range(2009, 2021))
GB_PER_LANGUAGE = 385


class Mosel(NativeCorpus):
    years: list[int] = Field(ALL_YEARS, min_length=1)
    revision: str = "main"  # of the transcripts on the hub

    splits = ("train",)
    covers = (f"({LANGUAGES})-[a-z]+", "the EU's languages into themselves, as in de-de, or into any other")

    def disk_gb(self) -> float:
        return 2 * GB_PER_LANGUAGE * len({src for src, _ in self.pairs()}) * len(self.years) / len(ALL_YEARS)

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        name = f"transcripts/{part.src}/voxpopuli.tsv"
        table = source.file(URL.format(self.revision, name), name)
        # VoxPopuli's own script cuts the recordings; without its output, spans of them are read.
        cut = source.find(f"unlabelled_data/{part.src}")
        folders = cache(partial(_year_folders, source, part.src))
        with disk_map(() if cut else _spans(source, part.src)) as spans:
            for row in records(lines(table), table, ("id", "text")):
                key, year = row["id"], row["id"][:4]
                fields = {"id": key, "src_lang": part.src, "tgt_lang": part.tgt, "transcript": unquote(row["text"])}
                if not year.isdigit() or int(year) not in self.years:
                    yield "of another year"
                elif any(value == "True" for column, value in row.items() if column.startswith("hall_")):
                    yield "flagged as a hallucination"
                elif row.get("lid", "") not in ("", part.src):
                    yield "in another language"
                elif cut:
                    yield Utterance(audio=f"{cut}/{year}/{key}.ogg", **fields)  # type: ignore[arg-type]
                elif not (span := spans.get(key)) or span[0] >= span[1]:
                    yield "not in VoxPopuli's table of segments"
                else:
                    paths = [folder / f"{key.rsplit('_', 1)[0]}.ogg" for folder in folders(year)]
                    audio = str(next(filter(Path.exists, paths), paths[0]))
                    yield Utterance(audio=audio, start=span[0], end=span[1], **fields)  # type: ignore[arg-type]


def _spans(source: Source, language: str) -> Iterator[tuple[str, tuple[float, float]]]:
    name = "unlabelled_v2.tsv.gz"
    table = source.find(f"unlabelled_data/{name}") or source.file(VOXPOPULI_URL.format(f"annotations/{name}"))
    with gzip.open(table) as file, located(table):
        for row in records(lines_of(file, table), table, ("event_id", "segment_no", "start", "end")):
            if row["event_id"].endswith(f"_{language}"):
                yield f"{row['event_id']}_{row['segment_no']}", (parse_number(row["start"]), parse_number(row["end"]))


def _year_folders(source: Source, language: str, year: str) -> list[Path]:
    """A year comes in two archives: the plenary sessions, and the rest."""
    if held := source.find(f"raw_audios/{language}/{year}"):
        return [held]
    archives = (source.file(VOXPOPULI_URL.format(f"audios/{language}_{year}{end}.tar")) for end in ("", "_2"))
    return [unpack(archive, source.downloads / f"voxpopuli_{archive.stem}") / language / year for archive in archives]
