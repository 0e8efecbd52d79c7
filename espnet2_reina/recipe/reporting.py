"""Stage 10: the recipe's results."""

import json
import shlex
from dataclasses import replace
from importlib.metadata import version
from operator import itemgetter
from pathlib import Path

from espnet2_reina.data.labels import describe_counts
from espnet2_reina.files import read_text
from espnet2_reina.recipe.plan import EXAMPLE, OVERLAP_SUMMARY, TEACHER_FORCED, Plan
from espnet2_reina.recipe.sources import CLIP_OPTIONS
from espnet2_reina.scoring.report import Section, write_report
from espnet2_reina.scoring.results import read_systems, score_folder


def report(plan: Plan, folder: Path) -> None:
    sections: dict[str, Section] = {}
    for name in plan.config.test_sets:
        decoded = plan.decode(name).folder
        # A variant is there for its trained policy; its other policies are in its own report.
        tagged = [
            replace(system, name=f"reina, {tag}")
            for tag, variant in plan.variants.items()
            if name in variant.config.test_sets
            for system in read_systems(variant.decode(name).folder)
            if system.name == "reina"
        ]
        ablations = ["reina", *(system.name for system in tagged)] if tagged else []
        own = score_folder(name, decoded, replace(plan.scoring(name), ablations=ablations), tagged)
        for path in filter(Path.exists, (decoded / TEACHER_FORCED, decoded / EXAMPLE)):
            next(iter(own.values()))[path.stem] = json.loads(path.read_bytes())
        sections |= own

    options = plan.options.model_dump(
        include={"config", "model", "data", *CLIP_OPTIONS, "tag", "policies", "seed", "max_hours"},
        exclude_none=True,
    )
    run = {
        "Command": shlex.join(["./run.sh", *(word for k, v in options.items() for word in (f"--{k}", str(v)))]),
        "Policy": str(plan.policy().folder),
        "Software": ", ".join(f"{package} {version(package)}" for package in ("espnet2-reina", "espnet", "torch")),
    }
    for source in (source for source in plan.corpora if source.set_names()):
        run[f"Corpus {source.label or source.reader}"] = json.dumps(source.settings())
    if plan.overlap().done and (overlap := read_text(plan.overlap().folder / OVERLAP_SUMMARY)):
        run["Sentences that also occur in training"] = overlap
    for name in filter(plan.is_spoken, plan.train_sets):
        run[f"Labels of {name}"] = describe_counts(plan.label_counts(name))
    tuned = {c.policy: c.options for c in plan.calibrations()}
    for policy, found in filter(itemgetter(1), tuned.items()):
        run[f"Tuned on dev for {policy}"] = ", ".join(f"{option} {value}" for option, value in found.items())
    for tag, changes in plan.config.variants.items():
        run[f"Tagged run {tag}"] = json.dumps(changes, default=str)
    write_report(folder, sections, run)
