"""Logs of whole recordings, which OmniSTEval cuts at the reference's segments and scores."""

import csv
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from espnet2_reina.errors import UserError
from espnet2_reina.files import read_text, write_text
from espnet2_reina.scoring.conventions import UNSPACED, Conventions
from espnet2_reina.scoring.instances import LOG


def score_long_form(log: Path, segments: Path, references: Path, conventions: Conventions) -> dict[str, float]:
    """The figures under OmniSTEval's own names."""
    if not find_spec("omnisteval"):
        raise UserError("scoring long recordings needs OmniSTEval; install the extra `longform`, or `omnisteval`")
    if conventions.normalise:
        raise UserError("OmniSTEval scores the text as it is, so --normalise cannot go with --segments")
    with TemporaryDirectory() as name:
        options = {
            "output_folder": name,
            "lang": conventions.language,
            "bleu_tokenizer": UNSPACED.get(conventions.language, "13a"),
        }
        inputs = {
            "hypothesis_file": log / LOG if log.is_dir() else log,
            "speech_segmentation": segments,
            "ref_sentences_file": references,
        }
        for option, path in inputs.items():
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
            *(f"--{k}={v}" for k, v in options.items()),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"OmniSTEval could not score {log}: {done.stderr.strip().splitlines()[-1]}")
        _, *rows = csv.reader(read_text(Path(name, "scores.tsv")).splitlines(), delimiter="\t")
    return {metric: float(value) for metric, value in rows}
