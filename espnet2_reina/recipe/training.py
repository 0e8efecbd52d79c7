"""Stage 7: cache the frozen model's passes, and train the policy on them."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.truncation import chunk_cuts, random_cuts
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing
from espnet2_reina.models.passes import PassShard, stream_passes
from espnet2_reina.progress import progress
from espnet2_reina.recipe.plan import POLICY_WEIGHTS, Plan


def cache_passes(plan: Plan, name: str, folder: Path) -> None:
    cuts = partial(chunk_cuts, chunk=plan.settings.chunk)
    if name in plan.config.train_sets:
        cuts = partial(random_cuts, n_cuts=plan.config.cuts_per_clip, rng=np.random.default_rng(plan.options.seed))
    clips = ClipShard(plan.labels(name).folder)
    PassShard.write(folder, stream_passes(plan.base_translator.base, clips, cuts, f"frozen passes of {name}"))


def train_policy(plan: Plan, folder: Path) -> list[str]:
    """Run the training command, which resumes if it was killed, and export its best weights."""
    folder.mkdir(exist_ok=True)
    dev = plan.config.dev_set
    arguments = [
        ("config", plan.config.policy_config),
        ("output_dir", folder),
        ("base_model", plan.model),
        ("encoder_conf", f"padding={plan.settings.padding}"),
        ("seed", plan.options.seed),
        ("ngpu", plan.options.ngpu),
        ("multiprocessing_distributed", plan.options.ngpu > 1),
        ("resume", True),
        ("valid_data_path_and_name_and_type", f"{plan.passes(dev).folder},{dev},passes"),
        ("mixing_ratios", dict(plan.config.train_sets)),
    ]
    for name in plan.config.train_sets:
        step, kind = (plan.passes(name), "passes") if plan.is_cached(name) else (plan.labels(name), "clips")
        arguments.append(("train_data_path_and_name_and_type", f"{step.folder},{name},{kind}"))
    command = [sys.executable, "-m", "espnet2_reina.bin.reina_train", *(f"--{k}={v}" for k, v in arguments)]
    _run_logged(command, folder / "train.log", plan.training_config.get("max_epoch"))

    weights = torch.load(folder / "valid.loss.ave.pth", map_location="cpu", weights_only=True)
    with replacing(folder / POLICY_WEIGHTS) as path:
        path.write_bytes(safetensors.torch.save({key.removeprefix("network."): w for key, w in weights.items()}))
    return [POLICY_WEIGHTS]


def _run_logged(command: list[str], log_path: Path, epochs: int | None) -> None:
    """The trainer's long log goes to a file, and its epochs to a progress bar."""
    last_line = ""
    with (
        log_path.open("a", buffering=1, encoding="utf-8") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as trainer,
        progress("training", epochs, "epoch") as bar,
    ):
        for line in trainer.stdout or ():
            log.write(line)
            last_line = line.strip() or last_line
            bar.update("epoch results" in line)
    if trainer.returncode:
        raise UserError(f"training failed; see {log_path}, which ends: {last_line}")
