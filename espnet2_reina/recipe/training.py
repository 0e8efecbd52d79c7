"""Stages 5 to 7: running the training command, which resumes if it was killed."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from espnet2_reina.disk import announce_disk
from espnet2_reina.files import write_text
from espnet2_reina.models.checkpoint import BASE_FOLDER, POLICY_WEIGHTS, Checkpoint
from espnet2_reina.recipe.jobs import failure, runs_here, submit
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.recipe.training_bar import follow_training


def train_base(plan: Plan, stage: int, folder: Path) -> list[str]:
    dev, tokens = plan.config.dev_set, plan.tokens()
    data = {
        "train_data_path_and_name_and_type": [[str(plan.labels(n).folder), n, "clips"] for n in plan.config.train_sets],
        "valid_data_path_and_name_and_type": [[str(plan.labels(dev).folder), dev, "clips"]],
        "mixing_ratios": plan.config.train_sets,
        "tokens": tokens and str(tokens.folder),
    }
    _train(plan, stage, data, folder)
    return [BASE_FOLDER]


def train_policy(plan: Plan, policy: str, folder: Path) -> list[str]:
    def corpus(name: str) -> list[str]:
        if name == plan.config.dev_set or plan.is_cached(name):
            return [str(plan.passes(name).folder), name, "passes"]
        return [str(plan.labels(name).folder), name, "clips"]

    data = {
        "train_data_path_and_name_and_type": list(map(corpus, plan.policy_sets)),
        "valid_data_path_and_name_and_type": [corpus(plan.config.dev_set)],
        "mixing_ratios": plan.policy_sets,
        "chunk": plan.settings.chunk,
    }
    loss = {key: value for key, value in plan.network_configs[policy].items() if key.startswith("policy_loss")}
    _train(plan, 3, data | loss, folder)
    return [POLICY_WEIGHTS]


def stage_config(plan: Plan, stage: int, start: Checkpoint, trained: dict[str, Any]) -> dict[str, Any]:
    """The stage's config on the base that it starts from, of which `trained` is the description."""
    config = plan.training_configs[stage]
    encoder_conf = config.get("encoder_conf") or {}
    if "none" not in (encoder_conf.get("padding"), trained.get("encoder_conf", {}).get("padding")):
        # As in inference: where the recipe and the profile leave the padding open, the checkpoint's check decides.
        encoder_conf = {key: value for key, value in encoder_conf.items() if key != "padding"}
        if plan.config.padding or plan.settings.padding != "condensed":
            encoder_conf["padding"] = plan.settings.padding
        config = config | {"encoder_conf": encoder_conf}
    return config | {"training_stage": stage, "base_model": start.name}


def _train(plan: Plan, stage: int, data: dict[str, Any], folder: Path) -> None:
    options, start = plan.options, plan.start_of(stage)
    config = stage_config(plan, stage, start, start.config.get("components", {})) | data
    config |= {"output_dir": str(folder), "seed": options.seed, "resume": True}
    # A copy, so that an edit cannot reach a job that waits in a queue.
    write_text(folder / "train.yaml", yaml.safe_dump(config, sort_keys=False))
    command = [sys.executable, "-m", "espnet2_reina.bin.reina_train", f"--config={folder / 'train.yaml'}"]
    command += [f"--ngpu={options.ngpu}", f"--multiprocessing_distributed={options.ngpu > 1 or options.num_nodes > 1}"]
    if options.num_nodes > 1:
        command += ["--dist_launcher=slurm", f"--dist_backend={'nccl' if options.ngpu else 'gloo'}"]
    # The optimiser holds two numbers for each weight, and a checkpoint is written beside the one before.
    if stage < 3:
        copies = 8 + max(np.ravel(config.get("keep_nbest_models", 10)))
        announce_disk(
            f"training stage {stage}", copies * sum(path.stat().st_size for path in start.files), folder.parent
        )
    if runs_here(plan):
        _run_logged(command, folder / "train.log")
    else:
        submit(plan, command, folder / "train.log", options.ngpu, nodes=options.num_nodes)


def _run_logged(command: list[str], log_path: Path) -> None:
    """The trainer's long log goes to a file, and its epochs and losses to a progress bar."""
    with (
        log_path.open("a", buffering=1, encoding="utf-8") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as trainer,
    ):

        def logged_lines() -> Iterator[str]:
            for line in trainer.stdout or ():
                log.write(line)
                yield line

        follow_training(logged_lines(), f"training {log_path.parent}")
    if trainer.returncode:
        raise failure("training", log_path)
