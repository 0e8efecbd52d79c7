import json
import os
import subprocess
import sys

import pytest
from conftest import BASE, edit

from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.recipe.layout import lay_out

# As in docs/development.md, with a check of what the loss is given.
MODULE = """
from espnet2_reina.models.interfaces import AbsDistributionLoss
from espnet2_reina.streaming.policies.base import AbsPolicy

class Unfocused(AbsPolicy):
    def scores(self, hypotheses):
        return [1 - hypothesis.attention.amax(-1) for hypothesis in hypotheses]

class TotalVariation(AbsDistributionLoss):
    def targets(self, partial, whole, label):
        assert partial.shape == whole.shape == (len(label), 51865) and not partial.equal(whole)
        return (partial.exp() - whole.exp()).abs().sum(-1) / 2

    def forward(self, scores, targets, real):
        return (scores - targets)[real].square().mean(), {"mean_target": targets[real].mean()}
"""
ENTRY_POINTS = """
[espnet2_reina.policy]
unfocused = my_package:Unfocused
[espnet2_reina.policy_loss]
total_variation = my_package:TotalVariation
"""


@pytest.fixture
def with_package(tmp_path):
    (tmp_path / "my_package.py").write_text(MODULE)
    (metadata := tmp_path / "my_package-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)

    def run(*command):
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_a_policy_from_another_package_drives_the_command(with_package, clips):
    options = ["--model", BASE, "--source-lang", "fr", "--policy", "unfocused", "--threshold", "1", "--format", "jsonl"]
    program = "import sys; from espnet2_reina.bin.reina import main; main(); print(*sys.modules, file=sys.stderr)"
    done = with_package(sys.executable, "-c", program, "translate", clips[0].audio, *options)
    assert json.loads(done.stdout.splitlines()[0])["delay"] < clips[0].read().seconds
    assert not {"transformers", "espnet2.tasks"} & set(done.stderr.split())


def test_a_recipe_trains_with_an_outside_loss_and_scores_an_outside_policy(with_package, clips, tmp_path):
    script = lay_out("asterisk", tmp_path / "recipe")
    write_data_dir(script.parent / "data/train", clips[:2])
    write_data_dir(script.parent / "data/dev", clips[:1])
    training = {"policy_loss": "total_variation", "policy_loss_conf": {}, "max_epoch": 1, "num_iters_per_epoch": 2}
    edit(script.parent / "conf/shared/train_policy_small.yaml", **training, batch_size=4)
    edit(
        script.parent / "conf/recipe.yaml",
        model=BASE,
        test_sets=["dev"],
        latencies=[2],
        policies=["reina", "unfocused"],
    )
    with_package(script, "--stage", "2", "--stop_stage", "10")
    (log,) = script.parent.glob("exp/policy_*/train.log")
    assert 0 < float(log.read_text().split("mean_target=")[1].split(",")[0]) < 1
    results = json.loads((script.parent / "exp/results/results.json").read_text())["test_sets"]["dev"]
    assert [row["policy"] for row in results["points"]] == ["reina", "unfocused"]
