"""What `reina compare` is given: recipes' results, evaluations, and other systems' SimulEval logs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from espnet2_reina.errors import UserError
from espnet2_reina.scoring.comparison import Log, System
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import LOG, find_logs, read_log
from espnet2_reina.scoring.results import DECODED, Decoded, Scoring, read_systems, score_sections

type Found = tuple[str, list[System], Decoded | None]  # a test set's name, its systems, and how they were decoded


def compare(paths: Sequence[Path], scoring: Scoring, direction: str | None = None) -> dict[str, dict[str, Any]]:
    """Systems share a table if they have the same references, in any order."""
    groups: dict[tuple[str, ...], list[Found]] = {}
    names = [path.resolve().name for path in paths]
    for path, name in zip(paths, names, strict=True):
        label = name if names.count(name) == 1 else str(path)
        for title, systems, decoded in _find(path, Conventions(language=scoring.language)):
            systems = [_sorted(replace(s, name=f"{label}: {s.name}" if decoded else label)) for s in systems]
            references = {_references(log) for system in systems for log in (*system.logs, system.offline) if log}
            if len(references) > 1:
                raise UserError(f"the logs in {path} have different references; give each test set's folder apart")
            groups.setdefault(references.pop(), []).append((title, systems, decoded))

    sections: dict[str, dict[str, Any]] = {}
    titles = [found[0][0] for found in groups.values()]
    for number, (title, found) in enumerate(zip(titles, groups.values(), strict=True), 1):
        ours = [decoded for _, _, decoded in found if decoded]
        about = {
            "directions": ours[0].directions if ours else [direction] * bool(direction),
            "self_referenced": any(decoded.self_referenced for decoded in ours),
            "notes": ["other sections have other references, and cannot be compared with this one"] * (len(groups) > 1),
        }
        systems = [system for _, own, _ in found for system in own]
        sections |= score_sections(title if titles.count(title) == 1 else f"{title}_{number}", systems, scoring, about)
    return sections


def _find(path: Path, conventions: Conventions) -> Iterator[Found]:
    name = path.resolve().name
    if (path / DECODED).is_file():
        yield name, read_systems(path), Decoded.read(path / DECODED)
        return
    # A recipe keeps the logs of exp/results_T in exp/decode_T.
    decodes = (
        path.resolve().parent / name.replace("results", "decode", 1) if (path / "results.json").is_file() else path
    )
    if described := sorted(decodes.glob(f"[!.]*/{DECODED}")):
        yield from ((file.parent.name, read_systems(file.parent), Decoded.read(file)) for file in described)
        return
    files = [path] if path.is_file() else find_logs(path)
    if not files:
        raise UserError(f"{path} is not a recipe's results folder beside its decode folder, and holds no {LOG}")
    # An end mark would cost the other system a word's worth of BLEU in each sentence.
    logs = {file: Log(read_log(file, conventions, end_marks=False)) for file in files}
    for file, log in logs.items():
        if all(instance.has_text_source for instance in log.instances):
            raise UserError(f"{file} is a log of text input, whose delays are words and not seconds; use reina score")
    offline = next((log for file, log in logs.items() if file.parent.name == "offline"), None)
    yield name, [System(name, [log for log in logs.values() if log is not offline], offline)], None


def _references(log: Log) -> tuple[str, ...]:
    return tuple(" ".join(instance.reference.split()) for instance in log.instances)


def _sorted(system: System) -> System:
    def in_order(log: Log) -> Log:
        keys = [(reference, i.source_length) for reference, i in zip(_references(log), log.instances, strict=True)]
        return log.subset(sorted(range(len(keys)), key=keys.__getitem__))

    return System(system.name, list(map(in_order, system.logs)), system.offline and in_order(system.offline))
