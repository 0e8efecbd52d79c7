"""Multilingual LibriSpeech: audiobooks with transcripts. Recipe stage 3 makes the translations."""

from collections.abc import Iterator
from typing import Literal

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import cells, lines
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError

URL = "https://dl.fbaipublicfiles.com/mls/{}.tar.gz"
NAMES = dict(
    zip(
        ("de", "en", "es", "fr", "it", "nl", "pl", "pt"),
        ("german", "english", "spanish", "french", "italian", "dutch", "polish", "portuguese"),
        strict=True,
    )
)
# Of the Opus archives. FLAC takes four times as much, and the other languages are no larger than German.
ARCHIVE_GB = {"en": 651, "de": 29, "fr": 16, "es": 14}


class Mls(NativeCorpus):
    codec: Literal["opus", "flac"] = "opus"  # of the download; a copy of either kind is read

    splits = ("train",)
    covers = (
        f"({'|'.join(NAMES)})-[a-z]+",
        f"{', '.join(NAMES)} into any language, or into themselves for transcripts",
    )

    def disk_gb(self) -> float:
        archives = sum(ARCHIVE_GB.get(src, ARCHIVE_GB["de"]) for src in {src for src, _ in self.pairs()})
        return 2 * archives * (4 if self.codec == "flac" else 1)

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        names = [f"mls_{NAMES[part.src]}{end}" for end in ("_opus", "")][:: 1 if self.codec == "opus" else -1]
        table = next(filter(None, (source.find(f"{name}/train/transcripts.txt") for name in names)), None)
        if not table:
            held = next(filter(None, (source.find(f"{name}.tar.gz") for name in names)), None)
            table = source.unpacked(held or source.file(URL.format(names[0])), "train/transcripts.txt")
        extension = "opus" if table.parents[1].name.endswith("_opus") else "flac"
        # The clips are cut already: the times in segments.txt are those of the whole audiobook.
        for name, transcript, *_ in cells(lines(table), table, 2):
            if len(fields := name.split("_")) != 3:
                raise UserError(f"{table}: the id {name!r} is not <speaker>_<book>_<number>")
            audio = f"{table.parent}/audio/{fields[0]}/{fields[1]}/{name}.{extension}"
            yield Utterance(name, audio, part.src, part.tgt, transcript, speaker=fields[0])
