"""Finding a bad config before stage 1, not after an hour."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import torch
import yaml
from typeguard import TypeCheckError

from espnet2_reina.data.tagged_tokenizer import Tags, mistral_pieces, write_tokenizer
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.builder import Components
from espnet2_reina.models.fetching import fetch_text_model
from espnet2_reina.recipe.jobs import runs_here
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.recipe.training import stage_config
from espnet2_reina.streaming.policies import policy_class
from espnet2_reina.tasks.reina import ReinaTask


def check(plan: Plan, folder: Path) -> None:
    config = plan.config
    if runs_here(plan) and plan.options.ngpu > torch.cuda.device_count():
        raise UserError(f"--ngpu is {plan.options.ngpu}, but this machine has {torch.cuda.device_count()} GPUs")
    with located(f"{plan.options.config}: policies"):
        for name in config.policies:
            policy_class(name)
    with located(f"{plan.options.config}: dig_sst_loss_conf"):
        Components(policy_loss="divergence", policy_loss_conf=config.dig_sst_loss_conf).build_policy_loss()
    if config.tokenizer != "own" and not (plan.origin.is_whisper and plan.base_stages):
        raise UserError(f"{plan.options.config}: a trained decoder keeps its tokens; set `tokenizer: own`")

    # A model for each direction is fetched in stage 3, which knows the directions.
    if plan.options.uses_cluster and config.text_translation and "{" not in config.text_translation.model:
        fetch_text_model(config.text_translation.model)

    # No base is trained yet, so each stage is tried on the first model, with the components of the stage before.
    trained = plan.origin.config.get("components", {})
    for stage in plan.training_configs:
        with located(config.training_path(stage)):
            values = stage_config(plan, stage, plan.origin, trained)
            with located("the weights of the stage before do not fit"):
                components = Components.pick(values).following(trained)
            trained = components.base_description()
            described = {key: getattr(components, key) for key in trained}
            _try_training(yaml.safe_dump(values | described), new_tokens=config.tokenizer != "own")


@cache  # variants share most of their stages
def _try_training(config: str, new_tokens: bool) -> None:
    """ESPnet's dry run builds the model, the optimizer and the scheduler."""
    parser: Any = ReinaTask.get_parser()
    parser.error = _refuse  # in place of a page of usage
    with TemporaryDirectory() as name:
        (Path(name) / "train.yaml").write_text(config)
        options = [f"--config={name}/train.yaml", f"--output_dir={name}", "--dry_run=true", "--log_level=error"]
        if new_tokens:
            write_tokenizer(Path(name), mistral_pieces(), Tags())
            options.append(f"--tokens={name}")
        args = parser.parse_args(options)
        args.distributed = False
        if ["valid", "loss", "min"] not in map(list, args.best_model_criterion):
            raise UserError("best_model_criterion must include [valid, loss, min]")
        try:
            ReinaTask.main_worker(args)
        except (TypeError, ValueError, TypeCheckError) as error:
            raise UserError(" ".join(str(error).split())) from None


def _refuse(message: str) -> NoReturn:
    raise UserError(message.splitlines()[0])
