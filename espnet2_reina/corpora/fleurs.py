"""FLEURS: the same sentences read in 102 languages, so that one language's text translates another's speech."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import model_validator

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import cells, lines
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.tables import unquote

URL = "https://huggingface.co/datasets/google/fleurs/resolve/main/data/{}"
KNOWN = "ar_eg ca_es de_de en_us es_419 fr_fr hi_in id_id it_it ja_jp ko_kr nl_nl pl_pl pt_br ro_ro ru_ru sv_se tr_tr"
# Three times the pace of fast speech.
MOST_CHARACTERS_PER_SECOND = 50
GB_PER_LANGUAGE = 5


class Fleurs(NativeCorpus):
    configs: dict[str, str] = {}  # FLEURS's own name for any other language, as in {sw: sw_ke}

    covers = (r"([a-z]+)-(?!\1$)[a-z]+", "any two different languages, as in de-en")

    @model_validator(mode="after")
    def _check_configs(self) -> "Fleurs":
        for language in (language for pair in self.pairs() for language in pair):
            if not self._config(language):
                raise ValueError(f"give FLEURS's name for {language} under configs, as in {{sw: sw_ke}}")
        return self

    def disk_gb(self) -> float:
        return GB_PER_LANGUAGE * len({src for src, _ in self.pairs()})

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        # A sentence has a row for each of its recordings, and a language has about 2,000 sentences.
        references = {row[0]: row[2] for row in self._table(source, part.tgt, part.split)}
        folder = self._audio(source, part)
        for sentence, file_name, text, _, _, n_samples, *_ in self._table(source, part.src, part.split):
            if not n_samples.isdigit():
                raise UserError(f"FLEURS's {part.split}.tsv for {part.src} gives {n_samples!r} samples for {file_name}")
            if sentence not in references:
                yield f"{part.tgt} lacks the sentence"
            elif part.is_training and len(text) > MOST_CHARACTERS_PER_SECOND * int(n_samples) / SAMPLE_RATE:
                yield "far too short for its text"
            else:
                path = folder / file_name
                yield Utterance(path.stem, str(path), part.src, part.tgt, text, references[sentence])

    def _config(self, language: str) -> str:
        return ({name[:2]: name for name in KNOWN.split()} | {"zh": "cmn_hans_cn"} | self.configs).get(language, "")

    def _table(self, source: Source, language: str, split: str) -> Iterator[list[str]]:
        name = f"{self._config(language)}/{split}.tsv"
        table = source.file(URL.format(name), name)
        # A cell with a quote in it is quoted as in CSV.
        return (list(map(unquote, row)) for row in cells(lines(table), table, 6))

    def _audio(self, source: Source, part: Part) -> Path:
        name = f"{self._config(part.src)}/audio/{part.split}"
        return source.find(name) or source.unpacked(
            source.file(URL.format(f"{name}.tar.gz"), f"{name}.tar.gz"), f"{part.split}/", name=name.replace("/", "_")
        )
