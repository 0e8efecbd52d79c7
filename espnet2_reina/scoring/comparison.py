"""Systems side by side on one test set: each point's scores, and NoSE, with paired intervals."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from espnet2_reina.scoring.bootstrap import Bootstrap, Draws, interval
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.nose import common_bounds, nose
from espnet2_reina.scoring.scores import score, self_bleu

LATENCIES = ("AL", "LAAL")

type Bounds = tuple[float, float]


@dataclass(frozen=True)
class Log:
    instances: Sequence[Instance]
    latency: float | None = None  # what was asked for
    threshold: float | None = None

    def subset(self, indices: Sequence[int]) -> "Log":
        return replace(self, instances=[self.instances[index] for index in indices])


@dataclass(frozen=True)
class System:
    """A policy on a model. The logs of all systems list the same utterances in the same order."""

    name: str
    logs: Sequence[Log]
    offline: Log | None

    def subset(self, indices: Sequence[int]) -> "System":
        return System(
            self.name, [log.subset(indices) for log in self.logs], self.offline and self.offline.subset(indices)
        )


class Comparison:
    """Differences are from the first system."""

    def __init__(self, systems: Sequence[System], conventions: Conventions) -> None:
        self.systems = systems
        self.conventions = conventions
        logs = [log for system in systems for log in (*system.logs, system.offline) if log]
        bootstrap = Bootstrap(len(logs[0].instances), conventions)
        self._draws = {
            id(log): {"BLEU": bootstrap.bleu(log.instances), **bootstrap.latencies(log.instances, LATENCIES)}
            for log in logs
        }

    def points(self) -> list[dict[str, Any]]:
        first = {log.latency: log for log in self.systems[0].logs if log.latency}
        rows = []
        for system in self.systems:
            for log in system.logs:
                rows.append(self.row(system.name, log, system.offline))
                if system is not self.systems[0] and log.latency in first:
                    gap = self._draws[id(log)]["BLEU"] - self._draws[id(first[log.latency])]["BLEU"]
                    rows[-1] |= {"BLEU_difference": gap[0], "BLEU_difference_interval": interval(gap)}
        return rows

    def row(self, name: str, log: Log, offline: Log | None) -> dict[str, Any]:
        return {
            "policy": name,
            "latency": log.latency,
            "threshold": log.threshold,
            **score(log.instances, self.conventions, log.latency),
            "BLEU_interval": interval(self._draws[id(log)]["BLEU"]),
            "self-BLEU": offline and self_bleu(log.instances, offline.instances, self.conventions),
        }

    def nose(self, latency: str, given: Bounds | None = None, names: Container[str] = ()) -> dict[str, Any] | None:
        """Between the given bounds, or else the paper's: the widest range that all the curves cover.

        `names` picks some of the systems.
        """
        # Each is [points, 2, draws].
        curves = {
            system.name: np.array([[draws[latency], draws["BLEU"]] for draws in points])
            for system in self.systems
            if not names or system.name in names
            if (points := [d for log in system.logs if math.isfinite((d := self._draws[id(log)])[latency][0])])
        }
        offline = {s.name: self._draws[id(s.offline)]["BLEU"] for s in self.systems if s.offline and s.name in curves}
        spans = {name: (curve[:, 0, 0].min(), curve[:, 0, 0].max()) for name, curve in curves.items()}
        scorable = [name for name, bleu in offline.items() if bleu[0] > 0]
        bounds = given or common_bounds([(edge, 0) for edge in spans[n]] for n in scorable if spans[n][0] < spans[n][1])
        if bounds is None:
            return None
        covering = [name for name in scorable if spans[name][0] <= bounds[0] and bounds[1] <= spans[name][1]]
        draws = _resampled_nose({name: curves[name] for name in covering}, offline, bounds)
        gaps = {name: draws[name] - draws[covering[0]] for name in covering[1:]}
        return {
            "bounds": [float(edge) for edge in bounds],
            "offline_BLEU": {name: bleu[0] for name, bleu in offline.items()},
            "scores": {name: draws[name][0] if name in draws else None for name in curves},
            "intervals": {name: interval(values) for name, values in draws.items()},
            "differences": {name: {"value": gap[0], "interval": interval(gap)} for name, gap in gaps.items()},
            "refusals": {
                name: "its curve spans {:.3f} to {:.3f} s, and does not cover the bounds".format(*spans[name])
                if name in scorable
                else "it has no offline BLEU above 0"
                for name in curves
                if name not in covering
            },
        }


def _resampled_nose(curves: dict[str, Draws], offline: dict[str, Draws], bounds: Bounds) -> dict[str, Draws]:
    """A resample moves the curves' ends, so its bounds shrink to what all of them still cover."""
    if not curves:
        return {}
    lows = np.max([np.fmax(bounds[0], curve[:, 0].min(0)) for curve in curves.values()], axis=0)
    highs = np.min([np.fmin(bounds[1], curve[:, 0].max(0)) for curve in curves.values()], axis=0)
    return {
        name: np.array(
            [
                nose(points.tolist(), bleu, low, high) if low < high and bleu and np.isfinite(points).all() else np.nan
                for points, bleu, low, high in zip(curve.transpose(2, 0, 1), offline[name], lows, highs, strict=True)
            ]
        )
        for name, curve in curves.items()
    }
