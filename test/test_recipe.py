"""Every stage on a few utterances, in a laid-out copy whose path has a space. The tests build on one run."""

import filecmp
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import BASE, edit, written

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.recipe.layout import lay_out

CHECKOUT = Path(__file__).parents[1]


def command(recipe, *options):
    return [recipe / "run.sh", "--model", BASE, "--max_hours", "0.008", *map(str, options)]


def run(recipe, *options, status=0):
    done = subprocess.run(command(recipe, *options), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def finished(tmp_path_factory, downloads, asterisk_sets):
    recipe = lay_out("asterisk", tmp_path_factory.mktemp("recipes") / "my recipe").parent
    shutil.copytree(downloads, recipe / "downloads", ignore=shutil.ignore_patterns("unpacked*"))
    corpus = {"dev_clips": 3, "test_clips": 3, "held_out_seconds": [2, 4]}
    edit(
        recipe / "conf/recipe.yaml",
        corpus_conf=corpus,
        train_seconds=[2, 4],
        cuts_per_clip=2,
        latencies=[1, 2],
        policies=["reina", "edatt"],
    )
    edit(recipe / "conf/shared/train_policy_small.yaml", max_epoch=2, num_iters_per_epoch=3, batch_size=4)

    # The first attempt is killed in the middle of stage 3.
    with subprocess.Popen(command(recipe), stderr=subprocess.PIPE, text=True, start_new_session=True) as killed:
        assert any(line.startswith("wrote dump/labels/train") for line in killed.stderr)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not (recipe / "exp/results").exists()
    assert not any(name.startswith(("data", "dump/raw", "dump/labels/train")) for name in written(run(recipe)))
    return recipe


@pytest.fixture
def recipe(finished):
    """The finished recipe, with its configs and data put back afterwards."""
    saved = {path: path.read_bytes() for path in (*finished.glob("conf/**/*.yaml"), *finished.glob("data/*/*.*"))}
    yield finished
    for path, content in saved.items():
        path.write_bytes(content)


def test_every_stage_leaves_its_output(recipe):
    results = json.loads((recipe / "exp/results/results.json").read_text())["test_sets"]["test"]
    assert [(row["policy"], row["latency"], row["utterances"]) for row in results["points"]] == [
        (policy, latency, 3) for policy in ("reina", "edatt") for latency in (1, 2)
    ]
    assert all(row["LAAL"] <= results["offline"]["LAAL"] for row in results["points"])
    assert set(results["teacher_forced"]["wrong_percent"]) == {"reina", "edatt", "top probability"}
    assert "NoSE" in (recipe / "exp/results/RESULTS.md").read_text()
    assert (recipe / "exp/results/curves.png").stat().st_size > 0


def test_the_packed_model_stands_alone_and_gives_the_recipes_output(recipe, tmp_path, reina):
    model = shutil.copytree(recipe / "exp/model", tmp_path / "model")
    reina("evaluate", recipe / "data/test", "--model", model, "--device", "cpu", "--output", tmp_path / "out")

    def outputs(folder):
        lines = (folder / "reina/latency_2/instances.log").read_text().splitlines()
        return [(record["prediction"], record["delays"]) for record in map(json.loads, lines)]

    assert outputs(tmp_path / "out") == outputs(recipe / "exp/decode/test")
    edit(model / "model.yaml", format_version=99)
    with pytest.raises(UserError, match=r"format version 99 .* upgrade"):
        StreamingTranslator.from_pretrained(model)


def test_a_rerun_does_nothing(recipe):
    assert written(run(recipe)) == []


def test_a_changed_training_config_trains_beside_the_old_weights(recipe):
    (weights,) = recipe.glob("exp/policy_*/policy.safetensors")
    before = weights.read_bytes()
    edit(recipe / "conf/shared/train_policy_small.yaml", max_epoch=1)
    edit(recipe / "conf/recipe.yaml", cache_up_to_hours=0)  # and on the fly, as a large corpus would
    assert "run from --stage 7" in run(recipe, "--stage", 9, status=1)
    made = written(run(recipe, "--tag", "short"))
    assert [name.split("_")[0] for name in made[:2]] == ["exp/policy", "exp/calibration"]
    assert made[2:] == ["exp/decode_short/test", "exp/results_short", "exp/model_short"]
    assert weights.read_bytes() == before != (recipe / "exp/model_short/policy.safetensors").read_bytes()


def test_stage_2_fine_tunes_whisper_and_the_policy_sits_on_the_result(recipe):
    brief = {"max_epoch": 1, "num_iters_per_epoch": 1, "batch_size": 2}
    edit(
        recipe / "conf/recipe.yaml",
        truncated_config="conf/shared/train_truncated_whisper.yaml",
        truncated_changes=brief,
    )
    made = [name.split("_")[0] for name in written(run(recipe, "--tag", "tuned", "--policies", "reina,dig-sst"))]
    assert made[:4] == ["exp/truncated", "dump/passes/train", "dump/passes/dev", "exp/policy"]
    assert made[4] == "exp/dig-sst"
    (tuned,) = recipe.glob("exp/truncated_*/base/model.safetensors")
    assert filecmp.cmp(tuned, recipe / "exp/model_tuned/base/model.safetensors", shallow=False)
    reina, dig_sst = StreamingTranslator.from_pretrained(recipe / "exp/model_tuned", profile="paper").networks.values()
    assert not reina.head.weight.equal(dig_sst.head.weight)


def test_an_edited_reference_is_dumped_again_and_nothing_is_retrained(recipe):
    references = recipe / "data/test/text.en"
    references.write_text(references.read_text().replace("\n", " indeed\n", 1))
    assert "run from --stage 2" in run(recipe, "--stage", 10, status=1)
    made = written(run(recipe, "--stop_stage", 8))
    assert [name.split("_")[0] for name in made] == ["dump/raw/test", "dump/overlap", "dump/labels/test"]


def test_a_command_in_wav_scp_does_not_run(recipe):
    table = recipe / "data/dev/wav.scp"
    first, rest = table.read_text().split("\n", 1)
    table.write_text(f"{first.split()[0]} touch ran |\n{rest}")
    assert "--allow_pipes true" in run(recipe, "--stop_stage", 2, status=1)
    assert not (recipe / "ran").exists()


def test_preparing_again_keeps_the_users_edits(recipe):
    (recipe / "data/dev/text.en").write_text("edited\n")
    (recipe / "data/.done").unlink()
    run(recipe, "--stop_stage", 1)
    assert [path.read_text() for path in recipe.glob("data/.backup/*/text.en")] == ["edited\n"]


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        (["--stag", 2], {}, "unknown option --stag"),
        (["--stage"], {}, "needs a value"),
        (["--stage", "two"], {}, "stage"),
        (["--stage", 3, "--stop_stage", 2], {}, "nothing would run"),
        (["--tag", "../x"], {}, "tag"),
        (["--num_nodes", 2], {}, "cmd_backend=slurm"),
        ([], {"recipe": {"variants": {"v": {"latencys": [1]}}}}, "variant v: latencys: unknown key"),
        (["--data", "nowhere"], {}, "not a folder"),
        (["--src_lang", "de"], {}, "is for the custom corpus"),
        (["--model", "conf"], {}, "not a Whisper checkpoint"),
        ([], {"recipe": {"latencys": [1]}}, "latencys: unknown key"),
        ([], {"recipe": {"policies": ["guess"]}}, "no policy 'guess'"),
        ([], {"shared/train_policy_small": {"max_epoch": "ten"}}, "train_policy_small.yaml"),
        ([], {"shared/train_policy_small": {"optim_conf": {"rate": 1}}}, "rate"),
    ],
)
def test_mistakes_are_found_before_stage_1(tmp_path, options, changes, cause):
    recipe = lay_out("asterisk", tmp_path / "recipe").parent
    for name, values in changes.items():
        edit(recipe / f"conf/{name}.yaml", **values)
    done = subprocess.run(command(recipe, *options), capture_output=True, text=True)
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert not (recipe / "data").exists()


def test_a_wheel_built_from_the_source_archive_lays_out_a_whole_recipe(tmp_path):
    ignored = shutil.ignore_patterns(".*", "tools", "build", "downloads", "dump", "exp", "*.egg-info")
    source = shutil.copytree(CHECKOUT, tmp_path / "source", symlinks=True, ignore=ignored)
    build = [
        sys.executable,
        "-m",
        "uv",
        "build",
        "--quiet",
        "--no-build-isolation",
        "--python",
        sys.executable,
    ]
    subprocess.run([*build, source, "--out-dir", tmp_path], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    subprocess.run(
        [sys.executable, "-m", "espnet2_reina.bin.reina", "recipe", "asterisk", tmp_path / "from wheel"],
        cwd=tmp_path / "site",
        check=True,
    )

    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert (tmp_path / "site/espnet2_reina/streaming/whisper_thresholds.yaml").exists()
    assert files(tmp_path / "from wheel") == files(lay_out("asterisk", tmp_path / "from checkout").parent)
    with pytest.raises(UserError, match="in use"):
        lay_out("asterisk", tmp_path / "from wheel")
