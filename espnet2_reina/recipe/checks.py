"""Finding a bad config before stage 1, not after an hour."""

from pathlib import Path
from typing import NoReturn

import torch
from typeguard import TypeCheckError

from espnet2_reina.corpora import corpus_class
from espnet2_reina.errors import UserError, located
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.tasks.reina import ReinaTask


def check(plan: Plan, folder: Path) -> None:
    if plan.options.ngpu > torch.cuda.device_count():
        raise UserError(f"--ngpu is {plan.options.ngpu}, but this machine has {torch.cuda.device_count()} GPUs")
    with located(f"{plan.options.config}: corpus_conf"):
        corpus_class(plan.config.corpus).parse(plan.config.corpus_conf)
    with located(plan.config.policy_config):
        translator = plan.base_translator
        translator.network = plan.components.build_policy_network(translator.base)
        _try_training(plan, folder)
    with located(f"{plan.options.config}: policies"):
        for name in plan.config.policies:
            translator.policy(name)


def _try_training(plan: Plan, folder: Path) -> None:
    """ESPnet's dry run builds the model, the optimizer and the scheduler."""
    parser = ReinaTask.get_parser()
    parser.error = _refuse  # in place of a page of usage
    given = {"config": plan.config.policy_config, "output_dir": folder, "base_model": plan.model}
    args = parser.parse_args([*(f"--{k}={v}" for k, v in given.items()), "--dry_run=true", "--log_level=error"])
    args.distributed = False
    if ["valid", "loss", "min"] not in map(list, args.best_model_criterion):
        raise UserError("best_model_criterion must include [valid, loss, min]")
    try:
        ReinaTask.main_worker(args)
    except (TypeError, ValueError, TypeCheckError) as error:
        raise UserError(" ".join(str(error).split())) from None


def _refuse(message: str) -> NoReturn:
    raise UserError(message)
