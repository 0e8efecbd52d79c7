"""Stage 10: the recipe's results."""

import json
import shlex
from importlib.metadata import version
from pathlib import Path

from espnet2_reina.data.labels import describe_counts
from espnet2_reina.recipe.plan import EXAMPLE, TEACHER_FORCED, Plan
from espnet2_reina.scoring.report import write_report
from espnet2_reina.scoring.results import compare_runs, score_folder


def report(plan: Plan, folder: Path) -> None:
    test_sets = {}
    for name in plan.config.test_sets:
        decoded = plan.decode(name).folder
        test_sets[name] = score_folder(decoded)
        for path in filter(Path.exists, (decoded / TEACHER_FORCED, decoded / EXAMPLE)):
            test_sets[name][path.stem] = json.loads(path.read_bytes())
        if tagged := {
            t: score_folder(v.decode(name).folder) for t, v in plan.variants.items() if name in v.config.test_sets
        }:
            test_sets[name]["tagged"] = compare_runs({"(main)": test_sets[name]} | tagged)

    options = plan.options.model_dump(
        include={"config", "model", "data", "tag", "seed", "max_hours"}, exclude_none=True
    )
    run = {
        "Command": shlex.join(["./run.sh", *(word for k, v in options.items() for word in (f"--{k}", str(v)))]),
        "Policy": str(plan.policy().folder),
        "Software": ", ".join(f"{package} {version(package)}" for package in ("espnet2-reina", "espnet", "torch")),
    }
    for name in filter(plan.is_spoken, plan.train_sets):
        run[f"Labels of {name}"] = describe_counts(plan.label_counts(name))
    for tag, changes in plan.config.variants.items():
        run[f"Tagged run {tag}"] = json.dumps(changes, default=str)
    write_report(folder, test_sets, run)
