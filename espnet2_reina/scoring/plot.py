"""The figures of a report."""

from itertools import groupby
from pathlib import Path
from textwrap import shorten
from typing import Any

from matplotlib import rc_context
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

# Between two dollar signs, a name or a word would be read as a formula.
as_text = rc_context({"text.parse_math": False})


@as_text
def plot_curves(sections: dict[str, dict[str, Any]], path: Path) -> None:
    """A row for each section: the paper's view, then the same against LAAL, then the less noisy self-BLEU."""
    panels = [("AL", "BLEU"), ("LAAL", "BLEU"), ("LAAL", "self-BLEU")]
    figure = Figure(figsize=(4 * len(panels) + 2, 3.6 * len(sections)), layout="constrained")
    rows = figure.subplots(len(sections), len(panels), squeeze=False)
    for row, (name, scores) in zip(rows, sections.items(), strict=True):
        for axes, (latency, quality) in zip(row, panels, strict=True):
            for policy, points in groupby(scores["points"], lambda point: point["policy"]):
                curve = sorted((p[latency] / 1000, p[quality]) for p in points if None not in (p[latency], p[quality]))
                axes.plot([lag for lag, _ in curve], [value for _, value in curve], marker=".", label=policy)
            if scores["offline"]:
                axes.axhline(scores["offline"][quality], color="grey", linestyle="--", label="offline")
            axes.set(xlabel=f"{latency} (s)", ylabel="self-BLEU" if scores["self_referenced"] else quality, title=name)
            axes.grid(alpha=0.3)
        for system, curve in scores.get("published", {}).get("curves", {}).items():
            row[0].plot(*zip(*curve, strict=True), marker="x", linestyle=":", label=f"{system}, published")
        # Given by hand, a label may start with an underscore.
        lines = row[0].get_lines()
        row[-1].legend(lines, [line.get_label() for line in lines], loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=90)


@as_text
def plot_timelines(timelines: list[dict[str, Any]], path: Path) -> None:
    """A panel for each utterance, with a line for each policy. Words that came together share a dot."""
    figure = Figure(figsize=(14, (1 + 0.6 * len(timelines[0]["outputs"])) * len(timelines)), layout="constrained")
    for (axes,), timeline in zip(figure.subplots(len(timelines), squeeze=False), timelines, strict=True):
        outputs = timeline["outputs"]
        for row, output in enumerate(outputs):
            space = " " * (" ".join(output["units"]) == " ".join(output["prediction"].split()))
            released = groupby(zip(output["delays"], output["units"], strict=True), lambda pair: pair[0])
            for number, (delay, group) in enumerate(released):
                axes.plot(delay, row, "o", color=f"C{row}", markersize=4)
                words = space.join(unit for _, unit in group)
                offset = (3, -11 if number % 2 else 4)
                axes.annotate(words, (delay, row), offset, textcoords="offset points", fontsize=8, clip_on=True)
        labels = [o["policy"] + (f", {o['latency']:g} s" if o["latency"] else "") for o in outputs]
        axes.set_yticks(range(len(outputs)), labels)
        axes.axvline(timeline["seconds"], color="grey", linestyle="--")
        axes.set(xlim=(0, 1.4 * timeline["seconds"]), ylim=(len(outputs) - 0.4, -0.6), xlabel="Seconds heard")
        axes.set_title(shorten(timeline["title"], 160, placeholder=" ..."), fontsize=10)
        axes.grid(axis="y", alpha=0.3)
    figure.savefig(path, dpi=80)


@as_text
def plot_example(example: dict[str, Any], path: Path) -> None:
    """A row for each word of the label, and a column for each chunk's end. A word's score is its tokens' highest."""
    words, heard = example["words"], example["heard"]
    figure = Figure(figsize=(10, 2 + 0.26 * len(words)), layout="constrained")
    axes = figure.subplots()
    # A decision holds from its chunk's end until the next.
    times, rows = [*heard, max(example["seconds"], heard[-1])], [row - 0.5 for row in range(len(words) + 1)]
    threshold, scores = example["threshold"], [score for row in example["scores"] for score in row]
    norm = TwoSlopeNorm(threshold, min(*scores, threshold - 1e-9), max(*scores, threshold + 1e-9))
    cells = axes.pcolormesh(times, rows, example["scores"], cmap="coolwarm", norm=norm)
    figure.colorbar(cells, label=f"q: red is READ, above {threshold:.3g}")
    released = example["released"][: len(words)]
    axes.plot([delay for _, delay in released], range(len(released)), "ko", clip_on=False)
    for row, (word, delay) in enumerate(released):
        if word != words[row]:
            axes.annotate(word, (delay, row), (6, -3), textcoords="offset points")
    axes.set_yticks(range(len(words)), words)
    axes.set(xlim=(0, times[-1]), ylim=(rows[-1], rows[0]))
    axes.set_xlabel(
        f"Seconds heard. Dots: when the stream released each word, at a latency of {example['latency']:g} s"
    )
    start = 0.0
    for word, end in example["source"]:
        axes.axvline(end, color="white", linewidth=0.6)
        axes.text((start + end) / 2, rows[0] - 0.2, word, rotation=45, rotation_mode="anchor")
        start = end
    figure.savefig(path, dpi=90)
