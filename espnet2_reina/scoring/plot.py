"""The figures of a report."""

from pathlib import Path
from typing import Any

from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from espnet2_reina.scoring.results import curves


def plot_curves(test_sets: dict[str, dict[str, Any]], path: Path) -> None:
    """A row for each test set: the paper's view, then the same against LAAL, then the less noisy self-BLEU."""
    panels = [("AL", "BLEU"), ("LAAL", "BLEU"), ("LAAL", "self-BLEU")]
    figure = Figure(figsize=(4 * len(panels), 3.6 * len(test_sets)), layout="constrained")
    rows = figure.subplots(len(test_sets), len(panels), squeeze=False)
    for row, (name, scores) in zip(rows, test_sets.items(), strict=True):
        for axes, (latency, quality) in zip(row, panels, strict=True):
            for policy, curve in curves(scores["points"], latency, quality).items():
                axes.plot(*zip(*curve, strict=True), marker="o", label=policy)
            # The first of the tagged runs is the one above.
            for tag, run in list(scores.get("tagged", {}).get("runs", {}).items())[1:]:
                for curve in curves(run["points"], latency, quality).values():
                    axes.plot(*zip(*curve, strict=True), marker=".", linestyle=":", label=f"reina, {tag}")
            axes.axhline(scores["offline"][quality], color="grey", linestyle="--", label="offline")
            axes.set(xlabel=f"{latency} (s)", ylabel="self-BLEU" if scores["self_referenced"] else quality)
            axes.set_title(name, parse_math=False)
            axes.grid(alpha=0.3)
        row[-1].legend()
    figure.savefig(path, dpi=90)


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
            axes.annotate(word, (delay, row), (6, -3), textcoords="offset points", parse_math=False)
    axes.set_yticks(range(len(words)), words, parse_math=False)
    axes.set(xlim=(0, times[-1]), ylim=(rows[-1], rows[0]))
    axes.set_xlabel(
        f"Seconds heard. Dots: when the stream released each word, at a latency of {example['latency']:g} s"
    )
    start = 0.0
    for word, end in example["source"]:
        axes.axvline(end, color="white", linewidth=0.6)
        axes.text((start + end) / 2, rows[0] - 0.2, word, rotation=45, rotation_mode="anchor", parse_math=False)
        start = end
    figure.savefig(path, dpi=90)
