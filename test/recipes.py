"""Running a recipe's stages in the test's own process, which spares each one the imports."""

import json
from contextlib import chdir

import pytest
import yaml
from conftest import REINASTREAM

from espnet2_reina.bin import reina_stage, reina_train
from espnet2_reina.recipe.config import RecipeConfig
from espnet2_reina.recipe.layout import lay_out

BRIEF = {
    **{"max_epoch": 1, "num_iters_per_epoch": 1, "batch_size": 4, "accum_grad": 1, "keep_nbest_models": 1},
    **{"num_workers": 0, "use_amp": False, "use_tensorboard": False},
}


def shrunk(name, folder, model, config="recipe", **changes):
    """A copy of the recipe, whose conf/small.yaml is one of its configs with a step of training and one latency."""
    recipe = lay_out(name, folder / "my recipe").parent
    with chdir(recipe):
        full = RecipeConfig.read(recipe / f"conf/{config}.yaml")
    small = {
        "based_on": f"conf/{config}.yaml",
        "model": str(model),
        "vocabulary_size": 400,
        "cuts_per_clip": 1,
        "offline_changes": BRIEF | REINASTREAM,
        "truncated_changes": BRIEF,
        "policy_changes": BRIEF
        | {"policy_network_conf": {"width": 8} | ({} if full.cuts == "stream" else {"layers": 1})},
        "policies": ["reina"],
        "latencies": [1],
        "teacher_forced_clips": 2,
        "train_seconds": [0.5, full.train_seconds[1]],
    }
    (recipe / "conf/small.yaml").write_text(yaml.safe_dump(small | changes))
    return recipe


def run_stages(recipe, first=0, last=11, **options):
    given = {"stage": 1, "stop_stage": 11, "config": "conf/small.yaml", "seed": 0, "ngpu": 0, "num_nodes": 1, "nj": 1}
    with chdir(recipe), pytest.MonkeyPatch.context() as patch:
        patch.setattr("espnet2_reina.recipe.training._run_logged", lambda command, *_: reina_train.main(command[3:]))
        # Drawing takes longer than all the rest, and has its own tests.
        for plot in ("plot_curves", "plot_timelines", "plot_example"):
            patch.setattr(f"espnet2_reina.scoring.report.{plot}", lambda _, path: path.touch())
        for stage in range(first, last + 1):
            arguments = (f"--{name}={value}" for name, value in (given | {"allow_pipes": False} | options).items())
            reina_stage.main([str(stage), *arguments])


def results_of(recipe):
    assert (recipe / "exp/model/model.yaml").is_file()
    return json.loads((recipe / "exp/results/results.json").read_text())
