"""RESULTS.md, results.json and curves.png."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from espnet2_reina.files import replacing, write_text
from espnet2_reina.scoring.plot import plot_curves, plot_example


def write_report(folder: Path, test_sets: dict[str, dict[str, Any]], run: dict[str, str] | None = None) -> str:
    """Write the three files from each test set's scores, and return the Markdown. `run` says how it came about."""
    lines = ["# Results", ""]
    if run:
        lines += [*(f"- {name}: {_plain(value)}" for name, value in run.items()), ""]
    lines += ["![Quality against latency](curves.png)", ""]
    for name, scores in test_sets.items():
        lines += _section(name, scores)
        if example := scores.get("example"):
            with replacing(folder / f"example_{name}.png") as partial:
                plot_example(example, partial)
            lines += ["### One sentence", "", f"![The policy's score against time](example_{name}.png)", ""]
    markdown = "\n".join(lines)
    with replacing(folder / "curves.png") as partial:
        plot_curves(test_sets, partial)
    write_text(folder / "results.json", json.dumps({"run": run or {}, "test_sets": test_sets}, indent=1) + "\n")
    write_text(folder / "RESULTS.md", markdown)
    return markdown


def _section(name: str, scores: dict[str, Any]) -> list[str]:
    offline = scores["offline"]
    own = "self-" if scores["self_referenced"] else ""
    quality = ["BLEU", "chrF"] if own else ["BLEU", "chrF", "self-BLEU"]
    lines = [
        f"## {_plain(name)}",
        "",
        f"{offline['utterances']} clips, {scores['audio_seconds'] / 60:.1f} minutes, "
        f"{', '.join(scores['directions'])}. Model {_plain(scores['model'])}; "
        f"profile {scores['profile']}: {scores['search']}.",
        "",
        *_table(
            [
                "Policy",
                "Asked for",
                "LAAL (s)",
                "AL (s)",
                *(own + metric for metric in quality),
                "Empty outputs",
            ],
            (
                [
                    _plain(row["policy"]),
                    _asked(row),
                    *(_number(row[metric] and row[metric] / 1000, 2) for metric in ("LAAL", "AL")),
                    *(_number(row[metric], 1) for metric in quality),
                    str(row["empty"]),
                ]
                for row in (*scores["points"], offline)
            ),
        ),
        "Self-scores take the model's own offline output as the reference. Latency leaves out empty outputs.",
        f"BLEU: `{offline['BLEU_signature']}`. chrF: `{offline['chrF_signature']}`.",
        "",
    ]
    if scores["notes"]:
        lines += [*(f"- Note: {_plain(note)}." for note in scores["notes"]), ""]
    return (
        lines
        + _nose(scores["NoSE"], own)
        + _tagged(scores.get("tagged"))
        + _teacher_forced(scores.get("teacher_forced"))
    )


def _nose(by_latency: dict[str, Any], own: str) -> list[str]:
    rows = [
        [metric, "{:.3f} to {:.3f}".format(*table["bounds"]), _plain(policy), _number(value, 3)]
        for metric, table in by_latency.items()
        if table
        for policy, value in table["scores"].items()
    ]
    if not rows:
        reason = "it needs a range of latencies that every policy's points span, and an offline BLEU above 0"
        return [f"No {own}NoSE: {reason}.", ""]
    return [f"### {own}NoSE", "", *_table(["Over", "Bounds (s)", "Policy", f"{own}NoSE"], rows)]


def _tagged(table: dict[str, Any] | None) -> list[str]:
    if table is None:
        return []
    latencies = sorted({row["latency"] for run in table["runs"].values() for row in run["points"]})

    def cells(run: dict[str, Any]) -> list[str]:
        rows = {row["latency"]: row for row in run["points"] if row["AL"] is not None}
        return [f"{rows[s]['BLEU']:.1f} at {rows[s]['AL'] / 1000:.2f}" if s in rows else "-" for s in latencies]

    bounds = "NoSE is over AL from {:.3f} to {:.3f} s.".format(*table["bounds"]) if table["bounds"] else ""
    return [
        "### Tagged runs",
        "",
        f"The reina policy's BLEU at its AL in seconds, for each latency asked for. {bounds}".strip(),
        "",
        *_table(
            ["Run", "NoSE", "Offline BLEU", *(f"{latency:g} s" for latency in latencies)],
            (
                [_plain(tag), _number(run["NoSE"], 3), _number(run["offline_BLEU"], 1), *cells(run)]
                for tag, run in table["runs"].items()
            ),
        ),
    ]


def _teacher_forced(table: dict[str, Any] | None) -> list[str]:
    if table is None:
        return []
    along = table.get("along", "offline output")
    return [
        "### Wrong tokens, teacher-forced",
        "",
        f"The percentage of the {along}'s tokens that are written while the model prefers another one, at",
        f"equal token-level AL. Lower is better. On the {table['clips']} clips whose {along} is a usable label.",
        "",
        *_table(
            ["Rule", *(f"{lag:g} s" for lag in table["lags"])],
            ([_plain(rule), *(_number(value, 1) for value in row)] for rule, row in table["wrong_percent"].items()),
        ),
    ]


def _asked(row: dict[str, Any]) -> str:
    if row["latency"] is not None:
        return f"{row['latency']:g} s"
    return "" if row["threshold"] is None else f"threshold {row['threshold']:g}"


def _number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [*(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), ""]


def _plain(text: str) -> str:
    """Names and paths stay text, whatever Markdown or HTML they hold."""
    return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", " ".join(text.split()))
