"""Quality against latency."""

from pathlib import Path
from typing import Any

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
            axes.axhline(scores["offline"][quality], color="grey", linestyle="--", label="offline")
            axes.set(xlabel=f"{latency} (s)", ylabel="self-BLEU" if scores["self_referenced"] else quality)
            axes.set_title(name, parse_math=False)
            axes.grid(alpha=0.3)
        row[-1].legend()
    figure.savefig(path, dpi=90)
