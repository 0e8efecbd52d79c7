"""CVSS-C: CoVoST 2's translations into English, normalised. Its own audio is the synthetic target, and is not used."""

from collections.abc import Iterator

from espnet2_reina.corpora.common_voice import INTO_ENGLISH, OnCommonVoice
from espnet2_reina.corpora.native import Part
from espnet2_reina.corpora.reading import cells, lines
from espnet2_reina.corpora.source import Source

URL = "https://storage.googleapis.com/cvss/cvss_c_v1.0/{}.tar.gz"


class CvssC(OnCommonVoice):
    covers = (f"({INTO_ENGLISH})-en", f"{INTO_ENGLISH.replace('|', ', ')} into English")

    def translations(self, source: Source, part: Part) -> Iterator[tuple[str, str] | str]:
        name, file_name = f"cvss_c_{part.src}_en_v1.0", f"{part.split}.tsv"
        table = source.find(f"{name}/{file_name}") or source.unpacked(source.file(URL.format(name)), file_name, ".tsv")
        for clip, translation, *_ in cells(lines(table), table, 2):
            yield clip, translation
