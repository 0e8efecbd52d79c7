"""What a cluster adds: loaders' workers, nodes with no network, and jobs that outlive their run."""

import os
import resource
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import miniatures as mini
import pytest
import torch
import yaml
from conftest import TINY
from packaging.requirements import Requirement
from recipes import run_stages, shrunk

from espnet2_reina import StreamingTranslator
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.models.passes import PassShard, stream_passes
from espnet2_reina.runtime import loading
from espnet2_reina.tasks import reina as task

CHECKOUT = Path(__file__).parents[1]
T5 = "google-t5/t5-small"


def test_cached_passes_reach_the_trainer_from_four_workers_under_the_usual_open_file_limit(tiny, clips, tmp_path):
    ClipShard.write(tmp_path, dump_audio(tmp_path / "audio.ark", ((clip, clip.read()) for clip in clips[:1])))
    PassShard.write(tmp_path, stream_passes(tiny.base, clips[:1], partial(chunk_cuts, chunk=1), ""))
    # With clips in the mix, since passes alone use no workers.
    config = {"base_model": TINY, "output_dir": str(tmp_path / "exp"), "num_workers": 4, "batch_size": 192}
    config |= {"policy_network_conf": {"width": 8}, "max_epoch": 1, "num_iters_per_epoch": 8}
    config |= {"train_data_path_and_name_and_type": [[str(tmp_path), kind, kind] for kind in ("passes", "clips")]}
    config |= {"valid_data_path_and_name_and_type": [[str(tmp_path), "dev", "passes"]]}
    config |= {"mixing_ratios": {"passes": 1000, "clips": 1}, "use_matplotlib": False, "use_tensorboard": False}
    (tmp_path / "train.yaml").write_text(yaml.safe_dump(config))
    subprocess.run(
        [sys.executable, "-m", "espnet2_reina.bin.reina_train", f"--config={tmp_path / 'train.yaml'}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        timeout=120,  # the fault is a hang
        check=True,
    )
    assert (tmp_path / "exp/policy.safetensors").is_file()


@pytest.mark.parametrize(("most_divergence", "padding"), [(1, "condensed"), (-1, "full")])
def test_training_on_the_fly_pads_as_inference_does(
    tmp_path, clips, micro_whisper, monkeypatch, most_divergence, padding
):
    class Stop(Exception):
        pass

    def assemble(args, checkpoint, assemble=task.assemble_model):
        raise Stop(assemble(args, checkpoint).base.encoder.n_frames(1))

    monkeypatch.setattr("espnet2_reina.assets.assets_folder", lambda: tmp_path)
    monkeypatch.setattr(loading, "NARROWEST_CONDENSED", 0)
    monkeypatch.setattr(loading, "MOST_DIVERGENCE", most_divergence)
    monkeypatch.setattr(task, "assemble_model", assemble)
    monkeypatch.setattr("espnet2_reina.recipe.labelling.label_fault", lambda *_: None)
    recipe = shrunk("custom", tmp_path, micro_whisper, cache_up_to_hours=0)
    for name in ("train", "dev", "test"):
        write_data_dir(recipe / "data" / name, clips[:1])
    with pytest.raises(Stop) as stopped:
        run_stages(recipe, 2, 7)
    streaming = StreamingTranslator.from_pretrained(micro_whisper, device="cpu")
    assert (streaming.arithmetic.padding, streaming.base.encoder.n_frames(1)) == (padding, *stopped.value.args)


def test_the_text_model_is_fetched_before_any_job_needs_it(tmp_path, clips, micro_whisper, monkeypatch):
    import huggingface_hub

    events = []
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: events.append(name) or tmp_path)
    changes = {"labels": "reference", "cuts": "random", "policy_config": "conf/shared/train_policy_small.yaml"}
    changes["policy_changes"] = {}
    recipe = shrunk("custom", tmp_path / "one", micro_whisper, text_translation={"model": "an/mt"}, **changes)
    run_stages(recipe, 0, 0, cpu_cmd="utils/run_slurm.sh")
    assert events == ["an/mt"]

    recipe = shrunk("custom", tmp_path / "each", micro_whisper, text_translation={"model": "mt/{src}-{tgt}"}, **changes)
    for name in ("train", "dev", "test"):
        write_data_dir(recipe / "data" / name, [Utterance("a", clips[0].audio, "fr", transcript="oui")])
    run_stages(recipe, 2, 2)
    with pytest.raises(SystemExit, match="a job failed"):
        run_stages(recipe, 3, 3, cpu_cmd="false")
    assert events == ["an/mt", "mt/fr-en"]


def test_what_is_fetched_of_a_text_model_is_enough_with_no_network(tmp_path):
    from espnet2_reina.models.fetching import TEXT_MODEL_FILES, fetch
    from espnet2_reina.models.text_translator import TextTranslator

    folder = fetch(T5, TEXT_MODEL_FILES)
    for path in (path for pattern in TEXT_MODEL_FILES for path in folder.glob(pattern)):
        (tmp_path / path.name).symlink_to(path)
    model = TextTranslator(str(tmp_path), torch.device("cpu"))
    assert model.translate([model.prefix("en", "de") + "Thank you."], 1, 1) in (["Danke."], ["Vielen Dank."])


@pytest.mark.parametrize(("queue", "dependencies"), [("", []), ("7\n7\n12\n", ["--dependency=afterany:12:7"])])
def test_an_array_waits_for_the_jobs_of_a_run_that_lost_its_connection(tmp_path, queue, dependencies):
    mocks = {"squeue": f'echo "$*" > asked; printf "{queue}"', "sbatch": 'echo "$*" > submitted'}
    for name in mini.write_files(tmp_path / "bin", {k: f"#!/bin/sh\n{v}\n" for k, v in mocks.items()}).iterdir():
        name.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    command = [CHECKOUT / "utils/run_slurm.sh", "--jobs=3", "a.log", "true"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    submitted = (tmp_path / "submitted").read_text().split()
    assert [option for option in submitted if option.startswith("--dependency")] == dependencies
    (name,) = (option.removeprefix("--job-name=") for option in submitted if option.startswith("--job-name"))
    assert f"--name={name}" in (tmp_path / "asked").read_text().split()


def test_no_transformers_that_misreads_madlads_embeddings_is_admitted():
    wanted = map(Requirement, tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"])
    (admitted,) = (requirement.specifier for requirement in wanted if requirement.name == "transformers")
    assert list(admitted.filter(["5.15.1", "5.16.1", "5.17.0", "5.18.0"])) == ["5.18.0"]
