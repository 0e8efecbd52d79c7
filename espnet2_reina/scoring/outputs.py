"""Keeping `reina evaluate` and `reina compare` from overwriting files that they did not write."""

import json
from pathlib import Path

from espnet2_reina.errors import UserError
from espnet2_reina.files import STAMP
from espnet2_reina.scoring.instances import LOG
from espnet2_reina.scoring.results import DECODED, Decoded

REPORT_FILES = ("RESULTS.md", "results.json", "results.tsv", "timelines.tsv", "curves.png", "timeline_*.png")
LOG_FILES = tuple(
    f"{point}/{name}" for point in ("offline", "*/latency_*", "*/threshold_*") for name in (LOG, "config.yaml")
)


def check_evaluation_folder(folder: Path) -> None:
    _check(folder, (*REPORT_FILES, DECODED, *LOG_FILES), _has_our_decode(folder), "evaluate")


def check_comparison_folder(folder: Path) -> None:
    _check(folder, REPORT_FILES, _has_our_report(folder) and not (folder / DECODED).exists(), "compare")


def _check(folder: Path, patterns: tuple[str, ...], is_ours: bool, command: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder with --output")
    if is_ours and not (folder / STAMP).exists():
        return
    if taken := next((path for pattern in patterns for path in folder.glob(pattern)), None):
        raise UserError(f"{taken} is not from reina {command}, and would be lost; name another folder with --output")


def _has_our_decode(folder: Path) -> bool:
    try:
        Decoded.read(folder / DECODED)
    except UserError:
        return False
    return True


def _has_our_report(folder: Path) -> bool:
    try:
        report = json.loads((folder / "results.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(report, dict) and report.keys() == {"run", "test_sets"}
