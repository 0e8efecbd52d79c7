"""From a folder of decoded operating points to their scores."""

from pathlib import Path
from typing import Any

from espnet2_reina.config import Config
from espnet2_reina.scoring.instances import read_log
from espnet2_reina.scoring.nose import Curve, common_bounds, nose
from espnet2_reina.scoring.scores import score, self_bleu

DECODED = "decoded.yaml"


class Point(Config):
    """An operating point: a policy, and the latency or the threshold asked of it."""

    policy: str
    latency: float | None = None
    threshold: float | None = None

    @property
    def folder(self) -> Path:
        for name, value in (("latency", self.latency), ("threshold", self.threshold)):
            if value is not None:
                return Path(self.policy, f"{name}_{value!r}".removesuffix(".0"))
        return Path(self.policy)


class Decoded(Config):
    """What a decode wrote, so that folders left by other runs are never scored with it."""

    model: str
    profile: str
    search: str
    directions: list[str]
    self_referenced: bool  # the clips had no translations, so the offline output is the reference
    points: list[Point]  # offline first
    notes: list[str]


def score_folder(folder: Path) -> dict[str, Any]:
    """One test set's part of results.json."""
    decoded = Decoded.read(folder / DECODED)
    offline = read_log(folder / decoded.points[0].folder)
    rows = []
    for point in decoded.points:
        instances = read_log(folder / point.folder)
        rows.append(point.model_dump() | score(instances) | {"self-BLEU": self_bleu(instances, offline)})
    return decoded.model_dump(exclude={"points"}) | {
        "audio_seconds": sum(instance.source_length for instance in offline) / 1000,
        "offline": rows[0],
        "points": rows[1:],
        "NoSE": {metric: _nose_table(rows[1:], metric, rows[0]["BLEU"]) for metric in ("AL", "LAAL")},
    }


def compare_runs(runs: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The trained policy of each run, from its `score_folder`. NoSE has common bounds, over each run's offline BLEU."""
    points = {tag: [row for row in scores["points"] if row["policy"] == "reina"] for tag, scores in runs.items()}
    by_run = {tag: curves(rows, "AL", "BLEU").get("reina") for tag, rows in points.items()}
    bounds = common_bounds(filter(None, by_run.values()))
    compared = {}
    for tag, curve in by_run.items():
        offline = runs[tag]["offline"]["BLEU"]
        value = nose(curve, offline, *bounds) if curve and bounds and offline else None
        compared[tag] = {"offline_BLEU": offline, "NoSE": value, "points": points[tag]}
    return {"bounds": bounds, "runs": compared}


def curves(rows: list[dict[str, Any]], latency: str, quality: str) -> dict[str, Curve]:
    """Each policy's points, with latency in seconds."""
    by_policy: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        if row[latency] is not None:
            by_policy.setdefault(row["policy"], []).append((row[latency] / 1000, row[quality]))
    return {policy: sorted(curve) for policy, curve in by_policy.items()}


def _nose_table(rows: list[dict[str, Any]], latency: str, offline_bleu: float) -> dict[str, Any] | None:
    by_policy = curves(rows, latency, "BLEU")
    bounds = common_bounds(by_policy.values())
    if bounds is None or not offline_bleu:
        return None
    return {
        "bounds": bounds,
        "scores": {name: nose(curve, offline_bleu, *bounds) for name, curve in by_policy.items()},
    }
