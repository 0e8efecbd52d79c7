"""All three training stages through run.sh, on a few synthetic sentences. The tests build on one run."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import soundfile
from conftest import REINASTREAM, edit, written
from safetensors import safe_open

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.bin import reina_stage
from espnet2_reina.corpora import toy
from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.kaldi import read_data_dir, write_data_dir
from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.recipe import decoding, parts
from espnet2_reina.recipe.layout import lay_out
from espnet2_reina.scoring.instances import read_log
from espnet2_reina.streaming.evaluation import Evaluation
from espnet2_reina.streaming.state import joined

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")

# Enough of Slurm for the scripts in utils/: jobs run at once, and a node is a process.
MOCK_SLURM = {
    "sbatch": """
        echo "$*" >> submitted
        jobs=1
        while [[ $1 == --* ]]; do
            case $1 in --array=*) jobs=${1##*-};; --output=*) log=${1#*=};; --nodes=*) export NODES=${1#*=};; esac
            shift
        done
        for job in $(seq "$jobs"); do
            export SLURM_ARRAY_TASK_ID=$job SLURM_JOB_ID=$PPID SLURMD_NODENAME=gpu-node-1
            "$@" >> "${log/\\%a/$job}" 2>&1 || exit
        done
    """,
    "srun": """
        export SLURM_NTASKS=$NODES SLURM_STEP_NUM_NODES=$NODES SLURM_STEP_NODELIST='gpu-node-[1-2]' SLURM_LOCALID=0
        for ((node = 0; node < NODES; node++)); do
            OMP_NUM_THREADS=1 SLURM_PROCID=$node SLURM_NODEID=$node "${@:2}" &
            tasks+=($!)
        done
        for task in "${tasks[@]}"; do wait "$task" || exit; done
    """,
    "scontrol": "echo NodeName=gpu-node-1 NodeAddr=127.0.0.1 NodeHostName=gpu-node-1",
}


def run(recipe, *options, status=0, **more):
    done = subprocess.run([recipe / "run.sh", *map(str, options)], capture_output=True, text=True, **more)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def miniature(folder, model):
    recipe = lay_out("toy", folder / "my toy").parent
    brief = {"max_epoch": 1, "num_iters_per_epoch": 2, "batch_size": 4, "freeze_param": [], "use_tensorboard": False}
    edit(
        recipe / "conf/recipe.yaml",
        corpus_conf={"translated_clips": 4, "transcribed_clips": 2, "text_pairs": 20, "dev_clips": 2, "test_clips": 2},
        model=str(model),
        test_sets=["test_en-fr"],
        profile="live",
        vocabulary_size=320,
        offline_changes=brief | REINASTREAM,
        truncated_changes=brief,
        policy_changes=brief,
        latencies=[0.5, 2],
        variants={"no_stage_2": {"truncated_config": None, "policies": ["reina"]}},
        nose_bounds={"en-fr": [0.5, 1]},
    )
    return recipe


@pytest.fixture(scope="module")
def finished(tmp_path_factory, micro_whisper):
    recipe = miniature(tmp_path_factory.mktemp("toy"), micro_whisper)
    run(recipe)
    return recipe


def test_no_clause_of_dev_or_test_is_in_training():
    def clauses(name):
        sentences = toy._sentences(name, ["de-en", "en-fr"], 3000)
        links = (" und ", " aber ", " and ", " but ")
        return {part for u in sentences for link in links for part in u.transcript.split(link) if len(part.split()) < 7}

    train, dev, test = map(clauses, ("train_text", "dev", "test_de-en"))
    assert min(map(len, (train, dev, test))) > 250
    assert not (train & dev or train & test or dev & test)


@needs_espeak
def test_the_results_have_the_variant_and_one_sentences_figure(finished):
    results = json.loads((finished / "exp/results/results.json").read_text())["test_sets"]["test_en-fr"]
    own = json.loads((finished / "exp/results_no_stage_2/results.json").read_text())["test_sets"]["test_en-fr"]
    policies = ["reina", "edatt", "alignatt", "local-agreement", "wait-k", "dig-sst", "reina, no_stage_2"]
    assert list(results["NoSE"]["AL"]["scores"]) == policies
    assert results["NoSE"]["AL"]["bounds"] == [0.5, 1]
    assert "ablations" in results
    tagged = [row["AL"] for row in results["points"] if row["policy"] == policies[-1]]
    assert tagged == [row["AL"] for row in own["points"]]
    assert results["model"].startswith("exp/truncated_") and own["model"].startswith("exp/offline_")
    assert len(list(finished.glob("exp/offline_*"))) == 1

    example, clip = results["example"], next(read_data_dir(finished / "data/test_en-fr"))
    assert " ".join(example["words"]) == clip.translation
    assert [word for word, _ in example["source"]] == clip.transcript.split()
    assert example["source"][-1][1] == pytest.approx(example["seconds"], abs=0.5)
    assert "(example_test_en-fr.png)" in (finished / "exp/results/RESULTS.md").read_text()
    assert (finished / "exp/results/example_test_en-fr.png").stat().st_size > 0


@needs_espeak
def test_the_packed_model_has_no_text_encoder_and_gives_the_recipes_output(finished, tmp_path):
    model = shutil.copytree(finished / "exp/model", tmp_path / "model")
    files = {"config.json", "model.safetensors", "tags.yaml", "tokenizer.model"}
    assert {path.name for path in (model / "base").iterdir()} == files
    with safe_open(model / "base/model.safetensors", "pt") as weights:
        assert {name.split(".")[1] for name in weights.offset_keys()} == {"encoder", "decoder"}

    translator, clip = StreamingTranslator.from_pretrained(model), ClipShard(finished / "dump/raw/test_en-fr")[0]
    logged = json.loads((finished / "exp/decode/test_en-fr/reina/latency_2/instances.log").read_text().split("\n")[0])
    assert joined(translator.stream("en", "fr").play(clip.read())) == logged["prediction"]
    with pytest.raises(UserError, match="not trained on en-de"):
        translator.stream("en", "de")


@needs_espeak
def test_a_rerun_does_nothing_and_a_changed_stage_2_leaves_stage_1(finished):
    assert written(run(finished)) == written(run(finished, "--tag", "no_stage_2", "--stop_stage", 10)) == []
    changed = shutil.copy(finished / "conf/recipe.yaml", finished / "conf/changed.yaml")
    edit(changed, truncated_changes={"cut_share": 0.5, "freeze_param": []})
    assert "run from --stage 6" in run(finished, "--config", changed, "--stage", 7, status=1)


@needs_espeak
def test_an_interrupted_decode_keeps_its_parts_and_gives_the_same_logs(finished, monkeypatch):
    monkeypatch.chdir(finished)
    monkeypatch.setattr(decoding, "CLIPS_PER_CPU_PART", 1)
    decoded, translate = [], Evaluation.translate

    def interrupted(evaluation, clips):
        decoded.append(clips[0].id[-1])
        if len(decoded) == 2:
            raise KeyboardInterrupt
        return translate(evaluation, clips)

    monkeypatch.setattr(Evaluation, "translate", interrupted)
    with pytest.raises(SystemExit, match="130"):
        stage(9, tag="again")
    stage(9, tag="again")
    assert decoded == ["0", "1", "1"]

    def outputs(name):
        return [[(i.prediction, i.delays) for i in read_log(log)] for log in sorted(Path("exp", name).rglob("*.log"))]

    assert outputs("decode_again") == outputs("decode") != []


@needs_espeak
def test_a_packed_model_learns_a_new_language_on_two_slurm_nodes(finished, tmp_path):
    recipe = miniature(tmp_path, finished / "exp/model")
    edit(recipe / "conf/recipe.yaml", tokenizer="own", train_sets={"train_en-fr": 1, "spanish": 1}, variants={})
    clips = read_data_dir(finished / "data/train_en-fr")
    write_data_dir(recipe / "data/spanish", (replace(clip, tgt_lang="es", translation="¿qué pasa?") for clip in clips))
    (recipe / "cmd.sh").write_text((recipe / "cmd.sh").read_text().replace("cmd_backend=local", "cmd_backend=slurm"))
    (programs := tmp_path / "bin").mkdir()
    for name, script in MOCK_SLURM.items():
        (programs / name).write_text(f"#!/usr/bin/env bash\n{script}")
        (programs / name).chmod(0o755)
    run(recipe, "--stop_stage", 5, "--num_nodes", 2, env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"})

    (trained,) = recipe.glob("exp/offline_*")
    tags = TaggedTokenizer(trained / "base").tags
    assert tags.languages == ["de", "en", "fr", "es"]
    assert tags.directions == ["de-de", "de-en", "en-en", "en-es", "en-fr"]
    assert ":0/2]" in (trained / "train.log").read_text()
    assert "--nodes=2" in (recipe / "submitted").read_text().splitlines()[-1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"truncated_changes": {"decoder_conf": {"heads": 4}}},
            "train_truncated.yaml: the weights of the stage before",
        ),
        ({"tokenizer": "own"}, "a recipe's `tokenizer`"),
        ({"variants": {"other": {"corpus": "asterisk"}}}, "a variant cannot change corpus"),
    ],
)
def test_stages_that_do_not_fit_are_found_before_stage_1(tmp_path, micro_whisper, monkeypatch, changes, cause):
    monkeypatch.chdir(recipe := miniature(tmp_path, micro_whisper))
    edit(recipe / "conf/recipe.yaml", **changes)
    with pytest.raises(SystemExit, match=cause):
        stage(0)


@pytest.mark.parametrize("size", ["paper", "4gpu"])
def test_the_shared_configs_follow_each_other(tmp_path, micro_whisper, monkeypatch, size):
    monkeypatch.chdir(recipe := miniature(tmp_path, micro_whisper))
    configs = {f"{name}_config": f"conf/shared/train_{name}_{size}.yaml" for name in ("offline", "truncated", "policy")}
    thin = {"decoder_conf": {"width": 16}}
    edit(recipe / "conf/recipe.yaml", **configs, offline_changes=thin, truncated_changes={}, policy_changes={})
    stage(0)
    assert (recipe / "exp/.checked/.done").exists()


def stage(number, nj=1, **more):
    options = {"stage": 1, "stop_stage": 11, "seed": 0, "ngpu": 0, "num_nodes": 1, "nj": nj, "allow_pipes": False}
    reina_stage.main([str(number), *(f"--{name}={value}" for name, value in (options | more).items())])


def test_a_dump_is_the_same_from_two_jobs_and_from_one_that_was_interrupted(tmp_path, micro_whisper, monkeypatch):
    monkeypatch.chdir(recipe := miniature(tmp_path, micro_whisper))
    edit(recipe / "conf/recipe.yaml", train_sets={"train": 1}, test_sets=["dev"])
    soundfile.write("a.wav", [0.5] * 80, 16000)
    clips = [Utterance(f"{n:04}", "a.wav" if n % 1000 else "gone.wav", "de") for n in range(parts.CLIPS_PER_PART + 5)]
    write_data_dir(recipe / "data/train", clips)
    write_data_dir(recipe / "data/dev", clips[1:2])

    def dumped():
        return {path.name: path.read_bytes() for path in (recipe / "dump/raw/train").iterdir()}

    stage(2, nj=2)
    from_two = dumped()
    assert [clip.id for clip in ClipShard(recipe / "dump/raw/train")] == [c.id for c in clips if c.audio == "a.wav"]
    assert [line[:4] for line in from_two["skipped.txt"].decode().splitlines()] == ["0000", "1000"]
    shutil.rmtree("dump")

    reads, read = [], Utterance.read

    def interrupted(clip, **options):
        reads.append(clip.id)
        if len(reads) == parts.CLIPS_PER_PART + 2:
            raise KeyboardInterrupt
        return read(clip, **options)

    monkeypatch.setattr(Utterance, "read", interrupted)
    with pytest.raises(SystemExit, match="130"):
        stage(2)
    stage(2)
    assert dumped() == from_two
    assert len(reads) == len(clips) + 2 + 1  # two of the second part again, and the dev clip
