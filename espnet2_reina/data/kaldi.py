"""Kaldi data directories, as ESPnet's speech translation recipes lay them out."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from espnet2_reina.data.languages import language_code
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import numbered_lines, read_text, tidy, write_text
from espnet2_reina.tables import parse_number


def read_data_dir(folder: Path, src_lang: str | None = None, allow_pipes: bool = False) -> list[Utterance]:
    """Read a data directory. Relative audio paths start at the working directory, as in Kaldi."""
    if not (folder / "wav.scp").is_file():
        raise UserError(f"{folder} is not a Kaldi data directory: it has no wav.scp")

    @cache
    def table(name: str) -> dict[str, str]:
        return _read_table(folder / name) if (folder / name).exists() else {}

    def text(language: str, key: str) -> str:
        # ESPnet's recipes keep their cased text in text.tc.<lang>.
        return tidy((table(f"text.{language}") or table(f"text.tc.{language}")).get(key, ""))

    utterances = []
    for key in table("segments") or table("wav.scp"):
        with located(f"{folder}, utterance {key}"):
            recording, span = _segment(table("segments")[key]) if table("segments") else (key, {})
            if not table("wav.scp").get(recording):
                raise UserError(f"wav.scp has no audio for {recording}")
            if not (language := table("utt2lang").get(key) or src_lang):
                raise UserError("no source language; list it in utt2lang or pass --source-lang")
            source = language_code(language)
            target = language_code(table("utt2tgt_lang").get(key, "en"))
            utterances.append(
                Utterance(
                    id=key,
                    src_lang=source,
                    tgt_lang=target,
                    transcript=text(source, key),
                    translation=text(target, key),
                    speaker=table("utt2spk").get(key, ""),
                    **span,
                    **_audio(table("wav.scp")[recording], allow_pipes),
                )
            )
    return utterances


def write_data_dir(folder: Path, utterances: Iterable[Utterance]) -> None:
    """Write clips that are audio files, or spans of them, in Kaldi's sorted order."""
    utterances = list(utterances)
    segmented = any(utterance.start or utterance.end for utterance in utterances)
    tables: dict[str, dict[str, str]] = defaultdict(dict, {"wav.scp": {}})
    recordings: dict[str, str] = {}
    for utterance in utterances:
        key = utterance.id
        recording = recordings.setdefault(utterance.audio, key) if segmented else key
        tables["wav.scp"][recording] = str(Path(utterance.audio).absolute())
        if segmented:
            tables["segments"][key] = f"{recording} {utterance.start} {utterance.end or -1}"
        tables["utt2spk"][key] = utterance.speaker or key
        tables["utt2lang"][key] = utterance.src_lang
        tables["utt2tgt_lang"][key] = utterance.tgt_lang
        tables[f"text.{utterance.src_lang}"][key] = utterance.transcript
        tables[f"text.{utterance.tgt_lang}"][key] = utterance.translation
    for name, rows in tables.items():
        write_text(folder / name, "".join(f"{key} {rows[key]}".rstrip() + "\n" for key in sorted(rows)))


def _read_table(path: Path) -> dict[str, str]:
    rows: dict[str, str] = {}
    for number, line in numbered_lines(read_text(path)):
        key, *value = line.split(maxsplit=1)
        if key in rows:
            raise UserError(f"{path}, line {number}: {key} is listed twice")
        rows[key] = "".join(value).strip()
    return rows


def _segment(entry: str) -> tuple[str, dict[str, Any]]:
    if len(fields := entry.split()) != 3:
        raise UserError("a line of segments needs an utterance, a recording, a start and an end")
    start, end = map(parse_number, fields[1:])
    return fields[0], {"start": start, "end": None if end == -1 else end}


def _audio(entry: str, allow_pipes: bool) -> dict[str, Any]:
    if entry.endswith("|"):
        if not allow_pipes:
            raise UserError(
                "wav.scp holds a shell command, which was not run; if you trust it, "
                "pass --allow-pipes (to run.sh: --allow_pipes true)"
            )
        return {"audio": entry[:-1], "piped": True}
    if in_archive := re.fullmatch(r"(.+):([0-9]+)", entry):
        return {"audio": in_archive[1], "archive_offset": int(in_archive[2])}
    return {"audio": entry}
