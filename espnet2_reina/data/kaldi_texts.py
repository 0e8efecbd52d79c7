"""A data directory's texts: which table has each language, and the direction that they show."""

import logging
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from espnet2_reina.data.kaldi_tables import Table, read_rows
from espnet2_reina.data.languages import language_code
from espnet2_reina.data.texts import SAMPLE_TEXTS, are_tokenised, detokenised, require_english, sample_scores
from espnet2_reina.errors import UserError
from espnet2_reina.files import tidy

logger = logging.getLogger(__name__)

# ESPnet's cases, the most faithful first: true case, lower case, and that with no punctuation. All are tokenised.
CASES = ("", ".tc", ".lc", ".lc.rm")
TABLE_NAME = re.compile(r"text(\.tc|\.lc\.rm|\.lc|)(?:\.([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)?))?")
# Endings of other files, which are also the codes of small languages.
NOT_LANGUAGES = {"bak", "bpe", "ctc", "new", "old", "org", "raw", "ref", "src", "tgt", "tmp", "tok", "txt"}
PLAIN = ""  # in place of a language, for the table `text`
ASK_SOURCE = "list it in utt2lang, or pass --source-lang (to run.sh: --src_lang)"
ASK_TARGET = "list it in utt2tgt_lang, or pass --target-lang (to run.sh: --tgt_lang)"


class _TextTable(Table):
    def __init__(self, path: Path, in_order: bool, has_case: bool) -> None:
        super().__init__(path, in_order)
        self.sample = self.first_values(SAMPLE_TEXTS)
        self._is_tokenised = has_case or are_tokenised(self.sample)
        self.n_read = 0

    def text(self, key: str, language: str) -> str:
        if not (text := self.get(key)):
            return ""
        self.n_read += 1
        return tidy(detokenised(text, language) if self._is_tokenised else text)


class DirectoryTexts:
    """Keys must be asked for in the directory's order. The two languages serve clips that name none."""

    def __init__(self, folder: Path, in_order: bool, src_lang: str | None, tgt_lang: str | None) -> None:
        self._folder = folder
        self._sources, self._targets = (Table(folder / name, in_order) for name in ("utt2lang", "utt2tgt_lang"))
        self._source, self._target = (language and language_code(language) for language in (src_lang, tgt_lang))
        self._tables = {
            language: _TextTable(folder / name, in_order, has_case=bool(case))
            for language, (case, name) in _table_names(folder).items()
        }
        self._plain = self._tables.pop(PLAIN, None)
        self._plain_languages: dict[tuple[str, str], str] = {}
        self._is_target_assumed = False

    def direction(self, key: str) -> tuple[str, str]:
        source = language_code(self._sources.get(key) or self._default_source)
        return source, language_code(self._targets.get(key) or self._target or self._implied_target(key, source))

    def texts(self, key: str, source: str, target: str) -> tuple[str, str]:
        """The transcript and the translation."""
        tables = self._tables
        if self._plain and len({source, target} & tables.keys()) < 2:
            tables = {self._plain_language(source, target): self._plain} | tables
        found = {side: tables[side].text(key, side) for side in {source, target} & tables.keys()}
        return found.get(source, ""), found.get(target, "")

    def warn_of_unread(self) -> None:
        """After the last clip."""
        for table in self._tables.values():
            if n_unread := table.n_values - table.n_read:
                logger.warning("%s: %d texts have no clip in or into their language", table.path, n_unread)

    @cached_property
    def _named_pair(self) -> tuple[str, str] | None:
        """ESPnet names a directory after its direction, as in tst-COMMON.en-de or dev.zh-CN-en."""
        name = re.sub(r"-[A-Z]{2}\b", "", Path(os.path.abspath(self._folder)).name)
        pairs = re.findall(r"(?<![a-z])([a-z]{2,3})-([a-z]{2,3})(?![a-z])", name)
        return next((pair for pair in pairs if {*pair} <= self._tables.keys()), None)

    @cached_property
    def _default_source(self) -> str:
        if pair := self._named_pair:
            # Backwards, the transcripts would be scored as translations.
            if self._source == pair[1] or (not self._source and self._target == pair[0]):
                raise UserError(f"the directory's name says {pair[0]} into {pair[1]}; if it is wrong, write utt2lang")
            return self._source or pair[0]
        if self._source:
            return self._source
        if self._target in self._tables and len(self._tables) == 2:
            return next(language for language in self._tables if language != self._target)
        having = f" (there are texts in {' and '.join(self._tables)})" if self._tables else ""
        raise UserError(f"no source language{having}; {ASK_SOURCE}")

    @cached_property
    def _spoken_languages(self) -> set[str]:
        return {language_code(language) for _, language in read_rows(self._sources.path) if language}

    def _implied_target(self, key: str, source: str) -> str:
        """The one other language that the clip has a text in, or else that the directory has."""
        others = [language for language in self._tables if language != source]
        candidates = [language for language in others if self._tables[language].get(key)]
        candidates = candidates or [language for language in others if language not in self._spoken_languages]
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            self._is_target_assumed = True
            return "en"
        if self._named_pair and self._named_pair[0] == source:
            return self._named_pair[1]
        raise UserError(f"the target language could be {' or '.join(candidates)}; {ASK_TARGET}")

    def _plain_language(self, source: str, target: str) -> str:
        """`text` has transcripts in ESPnet's directories, and translations in many others."""
        assert self._plain is not None
        if (source, target) not in self._plain_languages:
            scores = sample_scores(self._plain.sample)
            likeliest = max(scores.values())
            # A language that the identifier lacks may be whichever it finds likeliest.
            is_translation = scores.get(target, likeliest) >= scores.get(source, likeliest)
            if is_translation and self._is_target_assumed:
                require_english(self._plain.sample, "`text`")
            language = self._plain_languages[source, target] = target if is_translation else source
            if language not in self._tables:
                logger.info(
                    "%s is read as text in %s; name it text.<language> if it is not", self._plain.path, language
                )
        return self._plain_languages[source, target]


def _table_names(folder: Path) -> dict[str, tuple[str, str]]:
    """For each language, the case and the name of its best table."""

    def rank(match: re.Match[str]) -> tuple[bool, bool, int]:
        # Plain `text` is often a copy of the last case.
        return not any(read_rows(folder / match[0])), match[0] == "text", CASES.index(match[1])

    files = (path for path in sorted(folder.glob("text*")) if path.is_file())
    matches = filter(None, (TABLE_NAME.fullmatch(path.name) for path in files))
    names: dict[str, tuple[str, str]] = {}
    for match in sorted((match for match in matches if match[2] not in NOT_LANGUAGES), key=rank):
        name, case, ending = match[0], match[1], match[2]
        with suppress(UserError):  # the ending is no language
            names.setdefault(language_code(ending) if ending else PLAIN, (case, name))
    return names
