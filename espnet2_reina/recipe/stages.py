"""The numbered stages. A step's module is imported only if the step has work to do."""

import logging
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from espnet2_reina.errors import UserError
from espnet2_reina.recipe.plan import Plan

logger = logging.getLogger(__name__)


def run_stage(plan: Plan, stage: int) -> None:
    """Stage 0 checks the options and the configs."""
    config = plan.config

    def work(module: str, function: str, *arguments: str) -> Callable[[Path], Any]:
        return lambda folder: getattr(import_module(f"{__package__}.{module}"), function)(plan, *arguments, folder)

    match stage:
        case 0:
            if plan.options.stop_stage < plan.options.stage:
                raise UserError("--stop_stage is below --stage, so nothing would run")
            if plan.options.data and not plan.options.data.is_dir():
                raise UserError(f"--data {plan.options.data} is not a folder")
            if not (checks := plan.checks()).done:
                checks.run(work("checks", "check"))
        case 1:
            plan.data().run_in_place(work("preparation", "prepare_data"))
        case 2:
            for name in plan.sets:
                plan.dump(name).run(work("preparation", "dump_set", name))
        case 3:
            for name in plan.sets:
                plan.labels(name).run(work("labelling", "label_set", name))
        case 4:
            logger.info("not needed: Whisper has its own tokenizer")
        case 5:
            logger.info("not needed: Whisper is pretrained")
        case 6:
            logger.info("not needed: Whisper stays frozen")
        case 7:
            for name in (*filter(plan.is_cached, config.train_sets), config.dev_set):
                plan.passes(name).run(work("training", "cache_passes", name))
            plan.policy().run_in_place(work("training", "train_policy"))
        case 8:
            plan.calibration().run(work("decoding", "calibrate_policies"))
        case 9:
            for name in config.test_sets:
                decode = plan.decode(name)
                plan.passes(name).run(work("training", "cache_passes", name))
                decode.run(work("decoding", "decode_set", name))
        case 10:
            plan.results().run(work("reporting", "report"))
        case 11:
            plan.packed_model().run(work("decoding", "pack"))
