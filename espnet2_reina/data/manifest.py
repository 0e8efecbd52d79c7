"""Manifests: tables that list clips."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espnet2_reina.data.kaldi import read_data_dir
from espnet2_reina.data.languages import language_code
from espnet2_reina.data.texts import SAMPLE_TEXTS, are_tokenised, detokenised, require_english
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import tidy
from espnet2_reina.tables import parse_index, parse_number, read_columns, read_table, unescaped

logger = logging.getLogger(__name__)

REQUIRED_COLUMNS = ("id", "audio")
TEXT_COLUMNS = ("src_lang", "tgt_lang", "transcript", "translation", "speaker")
SOUND_COLUMNS = ("start", "end", "channel", "audio_track")
FAIRSEQ_COLUMNS = {"transcript": "src_text", "translation": "tgt_text"}
FAIRSEQ_SLICE = re.compile(r".*(\.\w+:\d+:\d+|\.npy)")

type Row = dict[str, str]


def read_manifest(
    path: Path, src_lang: str | None = None, allow_pipes: bool = False, tgt_lang: str | None = None
) -> list[Utterance]:
    """Read a TSV or CSV manifest, or a Kaldi data directory. The two languages serve clips that name none."""
    if path.is_dir():
        utterances = list(read_data_dir(path, src_lang, allow_pipes, tgt_lang))
    else:
        utterances = _read_table(path, src_lang, tgt_lang)
    if not utterances:
        raise UserError(f"{path} lists no clips")
    return utterances


def check_translations(utterances: Sequence[Utterance]) -> None:
    """A set is scored against a reference for every clip, or against the model's own output."""
    untranslated = [utterance.id for utterance in utterances if not utterance.translation]
    if 0 < len(untranslated) < len(utterances):
        raise UserError(f"{untranslated[0]} has no translation; give every clip one, or none for self-BLEU")


def _read_table(path: Path, src_lang: str | None, tgt_lang: str | None) -> list[Utterance]:
    known = (*TEXT_COLUMNS, *SOUND_COLUMNS, *FAIRSEQ_COLUMNS.values())
    if unused := [name for name in read_columns(path, REQUIRED_COLUMNS) if name not in (*REQUIRED_COLUMNS, *known)]:
        logger.info("%s: these columns are not used: %s", path, ", ".join(unused))
    by_id: dict[str, Utterance] = {}
    assumed_english = []
    for line, row in read_table(path, REQUIRED_COLUMNS, known):
        with located(f"{path}, line {line}"):
            if row["id"] in by_id:
                raise UserError(f"the id {row['id']!r} is used twice")
            by_id[row["id"]] = utterance = _utterance(row, path.parent, src_lang, tgt_lang)
        if utterance.translation and not (row["tgt_lang"] or tgt_lang):
            assumed_english.append(utterance.translation)
    if assumed_english:
        require_english(assumed_english[:SAMPLE_TEXTS], f"the translations' language in {path}")
    return _detokenised(list(by_id.values()))


def _utterance(row: Row, folder: Path, src_lang: str | None, tgt_lang: str | None) -> Utterance:
    for column in REQUIRED_COLUMNS:
        if not row[column]:
            raise UserError(f"the {column} cell is empty")
    if FAIRSEQ_SLICE.fullmatch(row["audio"]):
        raise UserError(
            f"{row['audio']} is fairseq's name for features or for a slice of a file, which are not read; "
            "give the audio file, with the columns start and end in seconds"
        )
    if not (language := row["src_lang"] or src_lang):
        raise UserError("no source language; fill in a src_lang column or pass --source-lang (to run.sh: --src_lang)")
    texts = {ours: tidy(row[ours] or unescaped(row[theirs])) for ours, theirs in FAIRSEQ_COLUMNS.items()}
    return Utterance(
        id=row["id"],
        audio=str(folder / row["audio"]),
        src_lang=language_code(language),
        tgt_lang=language_code(row["tgt_lang"] or tgt_lang or "en"),
        transcript=texts["transcript"],
        translation=texts["translation"],
        speaker=row["speaker"],
        start=parse_number(row["start"] or "0"),
        end=parse_number(row["end"]) if row["end"] else None,
        channel=parse_index(row["channel"], "channel"),
        audio_track=parse_index(row["audio_track"], "audio track"),
    )


def _detokenised(clips: list[Utterance]) -> list[Utterance]:
    if are_tokenised([clip.transcript for clip in clips[:SAMPLE_TEXTS]]):
        clips = [replace(clip, transcript=detokenised(clip.transcript, clip.src_lang)) for clip in clips]
    if are_tokenised([clip.translation for clip in clips[:SAMPLE_TEXTS]]):
        clips = [replace(clip, translation=detokenised(clip.translation, clip.tgt_lang)) for clip in clips]
    return clips
