"""From decoded operating points to the sections of a report: one for a test set, and one for each language pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from espnet2_reina.config import Config
from espnet2_reina.scoring.comparison import LATENCIES, Bounds, Comparison, Log, System
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import read_log
from espnet2_reina.scoring.published import Published

DECODED = "decoded.yaml"
# The clips that are drawn word by word, by their length.
TIMELINE_QUANTILES = (0.5, 0.8)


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
    timed: bool = False  # each point was streamed alone
    points: list[Point]  # offline first
    notes: list[str]


@dataclass(frozen=True)
class Scoring:
    """The choices that a report is made with."""

    normalise: bool = False
    language: str = "en"  # of logs that name no direction
    bounds: Bounds | None = None
    bounds_by_direction: Mapping[str, Bounds] = field(default_factory=dict)
    bounds_on: str = "AL"
    published: Published | None = None
    example_latency: float | None = None
    ablations: Sequence[str] = ()  # systems that also get a NoSE table, and its bounds, to themselves

    def pinned(self, direction: str) -> Bounds | None:
        papers = self.published.tables[0].bounds.get(direction) if self.published and self.bounds_on == "AL" else None
        return self.bounds_by_direction.get(direction) or self.bounds or papers


def read_systems(folder: Path) -> list[System]:
    """A system for each policy of a decode. A decode of the offline policy alone gives one with no points."""
    decoded = Decoded.read(folder / DECODED)

    def read(point: Point) -> Log:
        instances = [
            i.model_copy(update={"shared_compute": not decoded.timed}) for i in read_log(folder / point.folder)
        ]
        return Log(instances, point.latency, point.threshold)

    offline, *points = decoded.points
    ceiling = read(offline)
    logs: dict[str, list[Log]] = {}
    for point in points:
        logs.setdefault(point.policy, []).append(read(point))
    return [System(policy, own, ceiling) for policy, own in (logs or {"offline": []}).items()]


def score_folder(name: str, folder: Path, scoring: Scoring, others: Sequence[System] = ()) -> dict[str, dict[str, Any]]:
    """A decode's sections of results.json, with any other systems that translated the same clips."""
    about = Decoded.read(folder / DECODED).model_dump(exclude={"points"})
    return score_sections(name, [*read_systems(folder), *others], scoring, about)


def score_sections(
    name: str, systems: Sequence[System], scoring: Scoring, about: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Pairs are pooled only if they share a target language, and with it their units and tokenizer."""
    logs = [log for system in systems for log in (system.offline, *system.logs) if log]
    if not scoring.normalise and _lack_case(logs):
        note = "the references are in lower case, so both sides are scored in lower case and without punctuation"
        scoring, about = replace(scoring, normalise=True), about | {"notes": [*about["notes"], note]}
    of_clips = next(([i.direction for i in log.instances] for log in logs if log.instances[0].direction), [])
    directions = sorted({*of_clips}) or about["directions"]
    sections = {}
    if len({direction.split("-")[1] for direction in directions}) <= 1:
        sections[name] = about | _section(systems, directions, scoring, timelines=len({*of_clips}) <= 1)
    for direction in directions if len({*of_clips}) > 1 else ():
        clips = [index for index, own in enumerate(of_clips) if own == direction]
        section = _section([system.subset(clips) for system in systems], [direction], scoring, timelines=True)
        sections[f"{name}.{direction}"] = about | section | ({"notes": []} if sections else {})
    return sections


def _lack_case(logs: Sequence[Log]) -> bool:
    """Whether the references have lost capitals that the systems write, as in ESPnet's text.lc.rm."""
    references = [instance.reference for instance in logs[0].instances]
    predictions = (instance.prediction for log in logs for instance in log.instances)
    # Chinese, say, has no capitals to lose.
    is_lower = 2 * sum(map(str.islower, references)) > len(references) and " ".join(references).islower()
    return is_lower and any(text != text.lower() for text in predictions)


def _section(systems: Sequence[System], directions: list[str], scoring: Scoring, timelines: bool) -> dict[str, Any]:
    language = directions[0].split("-")[1] if directions else scoring.language
    comparison = Comparison(systems, Conventions(language=language, normalise=scoring.normalise))
    first, direction = systems[0], directions[0] if len(directions) == 1 else ""
    instances = (first.offline or first.logs[0]).instances
    section = {
        "directions": directions,
        "utterances": len(instances),
        "audio_seconds": sum(instance.source_length for instance in instances) / 1000,
        "offline": first.offline and comparison.row("offline", first.offline, first.offline),
        "points": comparison.points(),
        "NoSE": {
            on: comparison.nose(on, scoring.pinned(direction) if on == scoring.bounds_on else None) for on in LATENCIES
        },
        "timelines": _timelines(systems, comparison.conventions, scoring.example_latency) if timelines else [],
    }
    if scoring.ablations:
        section["ablations"] = comparison.nose("AL", names=scoring.ablations)
    if scoring.published and direction in scoring.published.curves:
        tables = [
            {
                "title": table.title,
                "ours": comparison.nose("AL", table.bounds[direction]),
                "scores": {system: row[direction] for system, row in table.scores.items() if direction in row},
            }
            for table in scoring.published.tables
        ]
        section["published"] = {"curves": scoring.published.curves[direction], "tables": tables}
    return section


def _timelines(systems: Sequence[System], conventions: Conventions, latency: float | None) -> list[dict[str, Any]]:
    """A few utterances, under each system at its point nearest to the latency: by default, the middle one."""
    chosen = {}
    for system in (system for system in systems if system.logs):
        wish = latency or median(log.latency or 0.0 for log in system.logs)
        chosen[system.name] = min(system.logs, key=lambda log: abs((log.latency or 0) - wish))
    if not chosen:
        return []
    clips, offline = next(iter(chosen.values())).instances, systems[0].offline
    by_length = sorted(range(len(clips)), key=lambda index: clips[index].source_length)
    return [
        {
            "reference": clips[index].reference,
            "title": f"Offline: {offline.instances[index].prediction}" if offline else clips[index].reference,
            "seconds": clips[index].source_length / 1000,
            "outputs": [
                {
                    "policy": name,
                    "latency": log.latency,
                    "prediction": log.instances[index].prediction,
                    "units": conventions.units(log.instances[index].prediction),
                    "delays": [delay / 1000 for delay in log.instances[index].delays],
                }
                for name, log in chosen.items()
            ],
        }
        for index in dict.fromkeys(by_length[int(share * len(clips))] for share in TIMELINE_QUANTILES)
    ]
