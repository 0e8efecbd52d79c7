"""Stage 10: the recipe's results."""

import json
import shlex
from importlib.metadata import version
from pathlib import Path

from espnet2_reina.data.labels import describe_counts
from espnet2_reina.recipe.plan import LABEL_COUNTS, TEACHER_FORCED, Plan
from espnet2_reina.scoring.report import write_report
from espnet2_reina.scoring.results import score_folder


def report(plan: Plan, folder: Path) -> None:
    test_sets = {}
    for name in plan.config.test_sets:
        decoded = plan.decode(name).folder
        test_sets[name] = score_folder(decoded)
        if (decoded / TEACHER_FORCED).exists():
            test_sets[name]["teacher_forced"] = json.loads((decoded / TEACHER_FORCED).read_bytes())

    options = plan.options.model_dump(
        include={"config", "model", "data", "tag", "seed", "max_hours"}, exclude_none=True
    )
    run = {
        "Command": shlex.join(["./run.sh", *(word for k, v in options.items() for word in (f"--{k}", str(v)))]),
        "Policy": str(plan.policy().folder),
        "Software": ", ".join(f"{package} {version(package)}" for package in ("espnet2-reina", "espnet", "torch")),
    }
    for name in plan.config.train_sets:
        counts = json.loads((plan.labels(name).folder / LABEL_COUNTS).read_bytes())
        run[f"Labels of {name}"] = describe_counts(counts)
    write_report(folder, test_sets, run)
