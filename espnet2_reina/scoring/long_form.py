"""Logs of whole recordings, which OmniSTEval cuts at the reference's segments and scores."""

import csv
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from espnet2_reina.errors import UserError, located
from espnet2_reina.files import read_text, write_text
from espnet2_reina.scoring.conventions import UNSPACED, Conventions
from espnet2_reina.scoring.foreign_logs import adds_up_compute, includes_compute, refuse_unspaced_words
from espnet2_reina.scoring.instances import LOG, read_records


def score_long_form(log: Path, segments: Path, references: Path, conventions: Conventions) -> dict[str, float]:
    """The figures under OmniSTEval's own names."""
    if not find_spec("omnisteval"):
        raise UserError("scoring long recordings needs OmniSTEval; install the extra `longform`, or `omnisteval`")
    if conventions.normalise:
        raise UserError("OmniSTEval scores the text as it is, so --normalise cannot go with --segments")
    if conventions.unit == "word":
        with located(references):
            refuse_unspaced_words(read_text(references).strip().split("\n"))
    with TemporaryDirectory() as name:
        options = {
            "output_folder": name,
            "lang": conventions.language,
            "bleu_tokenizer": UNSPACED.get(conventions.language, "13a"),
        }
        records, timing_flags = _timed_records(log, conventions)
        write_text(hypotheses := Path(name, LOG), "".join(f"{json.dumps(record)}\n" for record in records))
        options["hypothesis_file"] = str(hypotheses)
        for option, path in (("speech_segmentation", segments), ("ref_sentences_file", references)):
            # Clean copies, so that a byte-order mark or a blank last line changes nothing.
            write_text(copy := Path(name, option + path.suffix), read_text(path).rstrip() + "\n")
            options[option] = str(copy)
        level = "--word_level" if conventions.unit == "word" else "--char_level"
        command = [
            sys.executable,
            "-m",
            "omnisteval.cli",
            "longform",
            level,
            *timing_flags,
            *(f"--{k}={v}" for k, v in options.items()),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"OmniSTEval could not score {log}: {done.stderr.strip().splitlines()[-1]}")
        _, *rows = csv.reader(read_text(Path(name, "scores.tsv")).splitlines(), delimiter="\t")
    return {metric: float(value) for metric, value in rows}


def _timed_records(log: Path, conventions: Conventions) -> tuple[list[dict[str, Any]], list[str]]:
    """The log's objects, and the flags that tell OmniSTEval what their `elapsed` means."""
    records = [record for _, record in read_records(log, conventions)]
    times = [(record.get("elapsed") or [], record.get("delays") or []) for record in records]
    if any(record.get("shared_compute") for record in records) or not all(includes_compute(*pair) for pair in times):
        return [{key: value for key, value in record.items() if key != "elapsed"} for record in records], []
    # Over a talk, all the compute so far is minutes, which no listener waits.
    return records, ["--fix_simuleval_emission_ca"] if all(adds_up_compute(*pair) for pair in times) else []
