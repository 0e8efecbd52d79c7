"""Kaldi data directories, as ESPnet's speech translation recipes lay them out. Sorted ones are streamed."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from espnet2_reina.data.kaldi_tables import Table, read_rows, read_whole, survey
from espnet2_reina.data.kaldi_texts import DirectoryTexts
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import read_lines
from espnet2_reina.tables import parse_index, parse_number


def has_audio(folder: Path) -> bool:
    """A directory without wav.scp holds pairs of texts."""
    return (folder / "wav.scp").is_file()


def first_audio(folder: Path) -> str:
    return next((entry for _, entry in read_rows(folder / "wav.scp")), "")


def count_rows(folder: Path) -> int:
    return sum(1 for _ in read_lines(_listing(folder)))


def read_data_dir(
    folder: Path, src_lang: str | None = None, allow_pipes: bool = False, tgt_lang: str | None = None
) -> Iterator[Utterance]:
    """Read a data directory. Relative audio paths start at the working directory, as in Kaldi."""
    listing = _listing(folder)
    spoken, segmented, in_order = has_audio(folder), listing.name == "segments", survey(listing).is_sorted
    recordings = read_whole(folder / "wav.scp") if segmented else {}
    speakers, channels, tracks = (Table(folder / f"utt2{name}", in_order) for name in ("spk", "channel", "audio_track"))
    texts = DirectoryTexts(folder, in_order, src_lang, tgt_lang)

    for key, entry in read_rows(listing) if in_order else read_whole(listing).items():
        try:
            source, target = texts.direction(key)
            sound: dict[str, Any] = {"audio": ""}
            if spoken:
                recording, span = _segment(entry) if segmented else (key, {})
                if not (audio := recordings.get(recording) if segmented else entry):
                    raise UserError(f"wav.scp has no audio for {recording}")
                sound = span | _audio(audio, allow_pipes)
                sound["channel"] = parse_index(channels.get(key), "channel")
                sound["audio_track"] = parse_index(tracks.get(key), "audio track")
            transcript, translation = texts.texts(key, source, target)
            utterance = Utterance(
                id=key,
                src_lang=source,
                tgt_lang=target,
                transcript=transcript,
                translation=translation,
                speaker=speakers.get(key),
                **sound,
            )
        except UserError as error:
            raise UserError(f"{folder}, utterance {key}: {error}") from None
        yield utterance
    texts.warn_of_unread()


def write_data_dir(folder: Path, utterances: Iterable[Utterance]) -> int:
    """Write audio files, spans of them or pairs of texts, in Kaldi's sorted order. Returns their count."""
    folder.mkdir(parents=True, exist_ok=True)
    files: dict[str, TextIO] = {}
    here, segmented, n_rows, n_spoken = str(Path.cwd()), False, 0, 0
    with ExitStack() as stack:

        def write(name: str, key: str, value: str) -> None:
            if name not in files:
                files[name] = stack.enter_context((folder / name).open("w", encoding="utf-8", newline=""))
            files[name].write(f"{key} {value}".rstrip() + "\n")

        # A recording is named after its first clip. Readers give a recording's clips together.
        audio = recording = ""
        for utterance in utterances:
            key = utterance.id
            if utterance.audio:
                is_span = bool(utterance.start or utterance.end)
                if (entry := _entry(utterance, here)) != audio or not is_span:
                    audio, recording = entry, key
                    write("wav.scp", recording, entry)
                if utterance.channel is not None:
                    write("utt2channel", key, str(utterance.channel))
                if utterance.audio_track is not None:
                    write("utt2audio_track", key, str(utterance.audio_track))
                write("segments", key, f"{recording} {utterance.start} {utterance.end or -1}")
                write("utt2spk", key, "_".join(utterance.speaker.split()) or key)
                segmented, n_spoken = segmented or is_span, n_spoken + 1
            write("utt2lang", key, utterance.src_lang)
            write("utt2tgt_lang", key, utterance.tgt_lang)
            if utterance.src_lang == utterance.tgt_lang:
                write(f"text.{utterance.src_lang}", key, utterance.translation or utterance.transcript)
            else:
                write(f"text.{utterance.src_lang}", key, utterance.transcript)
                write(f"text.{utterance.tgt_lang}", key, utterance.translation)
            n_rows += 1
    if 0 < n_spoken < n_rows:
        raise UserError(f"{folder} would mix clips with pairs of texts; give each kind a set of its own")
    if not n_rows:
        (folder / "wav.scp").touch()
    if n_spoken and not segmented:
        del files["segments"]
        (folder / "segments").unlink()
    for name in files:
        # As in Kaldi, by sort, which spills to disk.
        command = ["sort", "-k1,1", "-t", " ", "-S", "32M", "-T", ".", "-o", name, name]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"could not sort {folder / name}: {done.stderr.strip()}")
    return n_rows


def _listing(folder: Path) -> Path:
    """The table that has a row for each utterance."""
    if has_audio(folder):
        return folder / ("segments" if any(read_rows(folder / "segments")) else "wav.scp")
    if not (folder / "utt2lang").is_file():
        raise UserError(f"{folder} is not a Kaldi data directory: it has no wav.scp")
    return folder / "utt2lang"


def _segment(entry: str) -> tuple[str, dict[str, Any]]:
    if len(fields := entry.split()) != 3:
        raise UserError("a line of segments needs an utterance, a recording, a start and an end")
    start, end = map(parse_number, fields[1:])
    return fields[0], {"start": start, "end": None if end == -1 else end}


def _entry(utterance: Utterance, here: str) -> str:
    if utterance.piped:
        return f"{utterance.audio}|"
    if re.search(r"\n|\|\s*$", utterance.audio):
        raise UserError(f"wav.scp cannot hold the file name {utterance.audio!r}; rename the file")
    # Not pathlib, which interns every file name.
    path = os.path.join(here, utterance.audio)
    return path if utterance.archive_offset is None else f"{path}:{utterance.archive_offset}"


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
