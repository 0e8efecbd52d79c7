"""Manifests: tables that list clips."""

from pathlib import Path

from espnet2_reina.data.kaldi import read_data_dir
from espnet2_reina.data.languages import language_code
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import tidy
from espnet2_reina.tables import parse_channel, parse_number, read_table

OPTIONAL_COLUMNS = ("tgt_lang", "transcript", "translation", "speaker", "start", "end", "channel")


def read_manifest(path: Path, src_lang: str | None = None, allow_pipes: bool = False) -> list[Utterance]:
    """Read a TSV or CSV manifest, or a Kaldi data directory. `src_lang` serves clips that name no language."""
    if path.is_dir():
        utterances = list(read_data_dir(path, src_lang, allow_pipes))
    else:
        by_id: dict[str, Utterance] = {}
        for line, row in read_table(path, ("id", "audio"), ("src_lang", *OPTIONAL_COLUMNS)):
            with located(f"{path}, line {line}"):
                if row["id"] in by_id:
                    raise UserError(f"the id {row['id']!r} is used twice")
                by_id[row["id"]] = _utterance(row, path.parent, src_lang)
        utterances = list(by_id.values())
    if not utterances:
        raise UserError(f"{path} lists no clips")
    return utterances


def _utterance(row: dict[str, str], folder: Path, src_lang: str | None) -> Utterance:
    for column in ("id", "audio"):
        if not row[column]:
            raise UserError(f"the {column} cell is empty")
    if not (language := row["src_lang"] or src_lang):
        raise UserError("no source language; fill in a src_lang column or pass --source-lang (to run.sh: --src_lang)")
    return Utterance(
        id=row["id"],
        audio=str(folder / row["audio"]),
        src_lang=language_code(language),
        tgt_lang=language_code(row["tgt_lang"] or "en"),
        transcript=tidy(row["transcript"]),
        translation=tidy(row["translation"]),
        speaker=row["speaker"],
        start=parse_number(row["start"] or "0"),
        end=parse_number(row["end"]) if row["end"] else None,
        channel=parse_channel(row["channel"]),
    )
