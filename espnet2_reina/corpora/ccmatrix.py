"""CCMatrix: pairs of sentences mined from the web, the likeliest first. They are read straight from the ZIP file."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator

from pydantic import PositiveInt

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import aligned, disk_map, lines, lines_of
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError

URL = "https://object.pouta.csc.fi/OPUS-CCMatrix/v1/moses/{}.txt.zip"
# Rough: the largest pairs have 400 million rows.
GB_PER_ARCHIVE = 35
BYTES_PER_PAIR = 350


class CCMatrix(NativeCorpus):
    text_pairs: PositiveInt = 10_000_000  # of each direction

    splits = ("train",)
    covers = (r"([a-z]+)-(?!\1$)[a-z]+", "pairs of different languages, as in de-en")

    def disk_gb(self) -> float:
        archives = {frozenset(pair) for pair in self.pairs()}
        return GB_PER_ARCHIVE * len(archives) + len(self.directions) * self.text_pairs * BYTES_PER_PAIR / 1e9

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        kept = 0
        with disk_map() as seen:
            for number, (text, translation) in enumerate(_pairs(source, part)):
                if (
                    not (text.strip() and translation.strip())
                    or text.casefold().split() == translation.casefold().split()
                ):
                    yield "empty or untranslated"
                elif not seen.add(hashlib.blake2b(f"{text}\n{translation}".encode(), digest_size=12).digest()):
                    yield "a duplicate"
                else:
                    yield Utterance(f"{number:09}", "", part.src, part.tgt, text, translation)
                    if (kept := kept + 1) == self.text_pairs:
                        return


def _pairs(source: Source, part: Part) -> Iterator[tuple[str, ...]]:
    pair = "-".join(sorted((part.src, part.tgt)))  # one archive serves both directions
    names = [f"CCMatrix.{pair}.{language}" for language in (part.src, part.tgt)]
    if unpacked := source.find(names[0]):
        yield from aligned({path: lines(path) for path in map(unpacked.with_name, names)})
        return
    path = source.file(URL.format(pair))
    try:
        with zipfile.ZipFile(path) as archive:
            yield from aligned({path / name: lines_of(archive.open(name), path / name) for name in names})
    except (zipfile.BadZipFile, KeyError, zlib.error) as error:
        raise UserError(f"{path} is damaged ({error}); delete it and fetch it again") from None
