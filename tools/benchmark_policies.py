"""From folders of `reina evaluate`: the lag that the first policy saves at equal self-BLEU, with paired intervals.

Usage: tools/venv/bin/python tools/benchmark_policies.py DIR... [--bounds 1.5 3] [--plot FILE]
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.scoring.bootstrap import Bootstrap, Draws, interval
from espnet2_reina.scoring.comparison import Comparison, System
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.lag_saving import lag_saving, quality_at
from espnet2_reina.scoring.results import read_systems


def self_bleu_curves(systems: list[System]) -> dict[str, Draws]:
    """Each is [draws, points, 2]."""
    offline = systems[0].offline
    assert offline is not None
    bootstrap = Bootstrap(len(offline.instances), Conventions())
    return {
        system.name: np.array(
            [
                [
                    bootstrap.latencies(log.instances, ["LAAL"])["LAAL"],
                    bootstrap.bleu(
                        [i.against(o.prediction) for i, o in zip(log.instances, offline.instances, strict=True)]
                    ),
                ]
                for log in system.logs
            ]
        ).transpose(2, 0, 1)
        for system in systems
    }


def spelt(draws: Draws, style: str) -> str:
    low, high = interval(draws) or (np.nan, np.nan)
    return f"{draws[0]:{style}} ({low:{style}} to {high:{style}})"


def print_savings(curves: Mapping[str, Draws], low: float, high: float) -> None:
    ours, *rivals = curves
    for label, names in {**{name: [name] for name in rivals}, "the best at each lag": rivals}.items():
        draws = zip(curves[ours], *(curves[name] for name in names), strict=True)
        saved = np.array([lag_saving(own, others, low, high) for own, *others in draws])
        print(f"  lag saved over {label}: {spelt(saved, '.0%')}")
    lags = np.linspace(low, high, 4)
    own, *others = (np.array([quality_at(points, lags) for points in curve]) for curve in curves.values())
    for lag, quality, lead in zip(lags, own[0], (own - np.max(others, axis=0)).T, strict=True):
        print(f"  self-BLEU at {lag:g} s: {quality:.1f}, ahead of the best by {spelt(lead, '.1f')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bounds", type=float, nargs=2, default=(1.5, 3.0), help="LAAL, in seconds")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    figure = Figure((5 * len(args.folders), 3.8), layout="constrained")
    for folder, axes in zip(args.folders, figure.subplots(1, len(args.folders), squeeze=False)[0], strict=True):
        print(folder)
        curves = self_bleu_curves(systems := read_systems(folder))
        print_savings(curves, *args.bounds)
        found = Comparison(systems, Conventions()).nose("LAAL", tuple(args.bounds)) or {"intervals": {}}
        for name, edges in found["intervals"].items():
            print(
                f"  NoSE of {name}: {found['scores'][name]:.3f}", "({:.3f} to {:.3f})".format(*edges) if edges else ""
            )
        for name, curve in curves.items():
            axes.plot(*np.array(sorted(curve[0].tolist())).T, "o-", markersize=3, label=name)
        axes.axvspan(*args.bounds, color="0.94", zorder=0)
        axes.set(title=folder.name, xlabel="LAAL (s)", ylabel="self-BLEU")
        axes.legend()
    if args.plot:
        figure.savefig(args.plot, dpi=100)


if __name__ == "__main__":
    with one_line_errors("benchmark_policies"):
        main()
