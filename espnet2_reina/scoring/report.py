"""RESULTS.md, its figures, and the same scores as JSON and TSV."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from espnet2_reina.files import replacing, write_text
from espnet2_reina.scoring.markup import number, plain, table, tsv
from espnet2_reina.scoring.plot import plot_curves, plot_example, plot_timelines

type Section = dict[str, Any]

READING = [
    "Parentheses hold 95% intervals from a paired bootstrap over the clips. Self-scores take the model's own offline",
    "output as the reference. Latency leaves out empty outputs. Read loops are a share of the clips longer than twice",
    "the latency asked for. † marks a point that fails the degeneracy test. `results.tsv` has every metric.",
    "",
]


def write_report(folder: Path, sections: dict[str, Section], run: dict[str, str] | None = None) -> str:
    """Write the files from each section's scores, and return the Markdown. `run` says how it came about."""

    def figure(file_name: str, caption: str, plot: Callable[[Any, Path], None], data: object) -> list[str]:
        file_name = re.sub(r"[^\w.-]", "_", file_name)
        with replacing(folder / file_name) as partial:
            plot(data, partial)
        return [f"![{caption}]({file_name})", ""]

    lines = ["# Results", ""]
    if run:
        lines += [*(f"- {plain(name)}: {plain(value)}" for name, value in run.items()), ""]
    lines += [*READING, *_summaries(sections), *figure("curves.png", "Quality against latency", plot_curves, sections)]
    for name, scores in sections.items():
        lines += _section(name, scores)
        if scores["timelines"]:
            lines += figure(f"timeline_{name}.png", "When each word came", plot_timelines, scores["timelines"])
        if "example" in scores:
            lines += figure(f"example_{name}.png", "The policy's score against time", plot_example, scores["example"])
    markdown = "\n".join(lines)
    write_text(folder / "results.json", json.dumps({"run": run or {}, "test_sets": sections}, indent=1) + "\n")
    write_text(folder / "results.tsv", tsv([{"section": n} | row for n, s in sections.items() for row in _rows(s)]))
    write_text(folder / "timelines.tsv", tsv(list(_drawn(sections))))
    write_text(folder / "RESULTS.md", markdown)
    return markdown


def _rows(scores: Section) -> list[dict[str, Any]]:
    return [row for row in (*scores["points"], scores["offline"]) if row]


def _drawn(sections: dict[str, Section]) -> Iterator[dict[str, Any]]:
    for name, scores in sections.items():
        for timeline in scores["timelines"]:
            for output in timeline["outputs"]:
                yield {"section": name, "reference": timeline["reference"]} | {
                    k: output[k] for k in output if k != "units"
                }


def _summaries(sections: dict[str, Section]) -> list[str]:
    """As the paper's Tables 2 and 4: a column for each section, and a row for each system."""
    tables: dict[str, dict[str, tuple[Any, dict[str, float]]]] = {}
    for name, scores in sections.items():
        title = "self-NoSE" if scores["self_referenced"] else "NoSE"
        if scores["NoSE"]["AL"]:
            tables.setdefault(f"{title} over AL", {})[name] = scores["NoSE"]["AL"], {}
        if scores.get("ablations"):
            tables.setdefault(f"{title} of the tagged runs", {})[name] = scores["ablations"], {}
        for published in scores.get("published", {}).get("tables", ()):
            tables.setdefault(f"{title} beside {published['title']}", {})[name] = published["ours"], published["scores"]
    lines = []
    for title, columns in tables.items():
        cells: dict[str, dict[str, str]] = {}
        for name, (ours, theirs) in columns.items():
            cells.setdefault("Bounds (s)", {})[name] = "{:.3f} to {:.3f}".format(*ours["bounds"])
            for system, value in ours["scores"].items():
                cells.setdefault(system, {})[name] = number(value, 3, ours["intervals"].get(system))
            for system, value in theirs.items():
                cells.setdefault(f"{system}, published", {})[name] = number(value, 3)
        rows = ([plain(system), *(row.get(name, "") for name in columns)] for system, row in cells.items())
        lines += [f"## {title}", "", *table(["", *map(plain, columns)], rows)]
    return lines


def _section(name: str, scores: Section) -> list[str]:
    own, rows = "self-" if scores["self_referenced"] else "", _rows(scores)
    about = ", ".join(
        [f"{scores['utterances']} clips", f"{scores['audio_seconds'] / 60:.1f} minutes", *scores["directions"]]
    )
    if "model" in scores:
        about += f". Model {scores['model']}; profile {scores['profile']}: {scores['search']}"
    columns: dict[str, Callable[[dict[str, Any]], str]] = {
        "Policy": lambda row: plain(row["policy"]) + " †" * row["degenerate"],
        "Asked for": _asked,
        "LAAL (s)": lambda row: _seconds(row["LAAL"]),
        "AL (s)": lambda row: _seconds(row["AL"]),
        f"{own}BLEU": lambda row: number(row["BLEU"], 1, row["BLEU_interval"]),
        f"{own}chrF": lambda row: number(row["chrF"], 1),
        **({} if own else {"self-BLEU": lambda row: number(row["self-BLEU"], 1)}),
        "Empty outputs": lambda row: str(row["empty"]),
        "Read loops (%)": lambda row: number(row["read_loop_percent"], 0),
    }
    if any(row["forced_words"] for row in rows):
        columns["Forced words"] = lambda row: str(row["forced_words"])
    if any(row["LAAL_CA"] is not None for row in rows):
        columns["LAAL, computation-aware (s)"] = lambda row: _seconds(row["LAAL_CA"])
        columns["LAAL, felt (s)"] = lambda row: _seconds(row["LAAL_felt"])
        columns["Compute (s/s)"] = lambda row: number(row["compute_per_second"], 2)
    lines = [
        f"## {plain(name)}",
        "",
        f"{plain(about)}.",
        "",
        *table(list(columns), ([cell(row) for cell in columns.values()] for row in rows)),
        f"Latency is by {rows[0]['latency_unit']}. BLEU: `{rows[0]['BLEU_signature']}`.",
        f"chrF: `{rows[0]['chrF_signature']}`.",
        "",
    ]
    if scores["notes"]:
        lines += [*(f"- Note: {plain(note)}." for note in scores["notes"]), ""]
    return lines + _published(scores.get("published")) + _nose(scores, own) + _teacher_forced(scores)


def _published(published: dict[str, Any] | None) -> list[str]:
    if published is None:
        return []
    rows = (
        [f"{system}, published", ", ".join(f"{bleu:g} at {lag:.2f}" for lag, bleu in curve)]
        for system, curve in published["curves"].items()
    )
    return ["These are other models, as their papers report them:", "", *table(["System", "BLEU at AL (s)"], rows)]


def _nose(scores: Section, own: str) -> list[str]:
    tables = {f"over {metric}": found for metric, found in scores["NoSE"].items()}
    tables["of the tagged runs, over AL"] = scores.get("ablations")
    lines = []
    for title, found in ((title, found) for title, found in tables.items() if found):
        rows = [
            [
                plain(system),
                number(found["offline_BLEU"].get(system), 1),
                number(value, 3, found["intervals"][system])
                if value is not None
                else f"none: {found['refusals'][system]}",
                number(gap["value"], 3, gap["interval"]) if (gap := found["differences"].get(system)) else "",
            ]
            for system, value in found["scores"].items()
        ]
        lines += ["### {}NoSE {} from {:.3f} to {:.3f} s".format(own, title, *found["bounds"]), ""]
        lines += table(["Policy", f"Offline {own}BLEU", f"{own}NoSE", "Difference from the first"], rows)
    reason = "it needs a range of latencies that every policy's points span, and an offline BLEU above 0"
    return lines or [f"No {own}NoSE: {reason}.", ""]


def _teacher_forced(scores: Section) -> list[str]:
    if not (found := scores.get("teacher_forced")):
        return []
    along = found.get("along", "offline output")
    return [
        "### Wrong tokens, teacher-forced",
        "",
        f"The percentage of the {along}'s tokens that are written while the model prefers another one, at",
        f"equal token-level AL. Lower is better. On the {found['clips']} clips whose {along} is a usable label.",
        "",
        *table(
            ["Rule", *(f"{lag:g} s" for lag in found["lags"])],
            ([plain(rule), *(number(value, 1) for value in row)] for rule, row in found["wrong_percent"].items()),
        ),
    ]


def _asked(row: dict[str, Any]) -> str:
    if row["latency"] is not None:
        return f"{row['latency']:g} s"
    return "" if row["threshold"] is None else f"threshold {row['threshold']:g}"


def _seconds(milliseconds: float | None) -> str:
    return number(milliseconds and milliseconds / 1000, 2)
