"""NoSE: the share of offline quality that a streaming system keeps over a range of latencies."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from espnet2_reina.errors import UserError, located
from espnet2_reina.tables import parse_number, read_table

type Curve = Sequence[tuple[float, float]]  # (latency, BLEU)


def nose(curve: Curve, offline_bleu: float, low: float, high: float) -> float:
    """The area under the piecewise-linear curve from low to high, over (high - low) * offline BLEU.

    Points may come in any order; those at one latency are averaged.
    """
    if not low < high:
        raise UserError(f"the lower bound {low:g} must be below the upper bound {high:g}")
    if not 0 < offline_bleu < math.inf:
        raise UserError(f"the offline BLEU must be above 0, not {offline_bleu:g}")
    latencies = sorted({latency for latency, _ in curve})
    if not latencies:
        raise UserError("the curve has no points")
    if low < latencies[0] or high > latencies[-1]:
        raise UserError(
            f"the curve spans {latencies[0]:g} to {latencies[-1]:g} s and does not cover the bounds "
            f"{low:g} to {high:g}; add points or narrow the bounds"
        )
    scores = [fmean(bleu for latency, bleu in curve if latency == at) for at in latencies]
    knots = [low, *(latency for latency in latencies if low < latency < high), high]
    return float(np.trapezoid(np.interp(knots, latencies, scores), knots)) / ((high - low) * offline_bleu)


def common_bounds(curves: Iterable[Curve]) -> tuple[float, float] | None:
    """The widest range that every curve covers, as the paper chooses it."""
    spans = [(min(curve)[0], max(curve)[0]) for curve in curves]
    if not spans:
        return None
    low, high = max(low for low, _ in spans), min(high for _, high in spans)
    return (low, high) if low < high else None


def read_curve(path: Path, latency: str = "AL") -> Curve:
    curve = []
    for line, row in read_table(path, (latency.lower(), "bleu")):
        with located(f"{path}, line {line}"):
            curve.append((parse_number(row[latency.lower()]), parse_number(row["bleu"])))
    return curve
