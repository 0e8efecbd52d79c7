"""Finding a bad config before stage 1, not after an hour."""

from pathlib import Path

import torch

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
        defaults = vars(ReinaTask.get_parser().parse_args([]))
        if unknown := sorted(map(str, set(plan.training_config) - set(defaults))):
            raise UserError(f"unknown key {unknown[0]}")
        translator = plan.base_translator
        translator.network = plan.components.build_policy_network(translator.base)
        plan.components.build_policy_loss()
    with located(f"{plan.options.config}: policies"):
        for name in plan.config.policies:
            translator.policy(name)
