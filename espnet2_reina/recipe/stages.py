"""The numbered stages. A step's module is imported only if the step has work to do."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from espnet2_reina.errors import UserError
from espnet2_reina.recipe.jobs import Work, run_jobs, runs_here
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.recipe.step import Step
from espnet2_reina.recipe.training import train_base, train_policy

logger = logging.getLogger(__name__)

type Build = Callable[[Path], Any]
# A step, which of its ways of running it takes, and its work.
type Task = tuple[Step, Callable[[Step, Build], None], Build]

NOT_NEEDED = {
    4: "the model keeps its own tokenizer",
    5: "the recipe has no offline_config, so the model is taken as trained",
    6: "the recipe has no truncated_config",
}


def run_stage(plan: Plan, stage: int) -> None:
    """Stage 0 checks the options and the configs. Variants are run up to their results, and not packed."""
    if stage == 0:
        _check_options(plan)
    if stage == 2:
        from espnet2_reina.recipe.dumping import check_sets

        check_sets([plan, *plan.variants.values()])
    seen = set()
    for run in (plan, *(plan.variants.values() if stage not in (1, 11) else ())):
        for step, way, build in _tasks(run, stage):
            if step.folder not in seen:
                seen.add(step.folder)
                way(step, build)
    if not seen and stage in NOT_NEEDED:
        logger.info("not needed: %s", NOT_NEEDED[stage])


def _check_options(plan: Plan) -> None:
    if plan.options.stop_stage < plan.options.stage:
        raise UserError("--stop_stage is below --stage, so nothing would run")
    if plan.options.data and not plan.options.data.exists():
        raise UserError(f"--data {plan.options.data} is not a folder or a file")
    if plan.options.num_nodes > 1 and runs_here(plan):
        raise UserError("--num_nodes above 1 needs cmd_backend=slurm in cmd.sh")


def _tasks(plan: Plan, stage: int) -> Iterator[Task]:
    config = plan.config

    def here(function: str, *names: str) -> Build:
        return lambda folder: Work(options=plan.options, function=function, names=names, folder=folder).do(plan=plan)

    def as_job(function: str, *names: str, uses_model: bool = True) -> Build:
        return lambda folder: run_jobs(plan, function, *names, folder=folder, uses_model=uses_model)

    match stage:
        case 0 if not plan.checks().done:
            yield plan.checks(), Step.run, here("checks.check")
        case 1:
            yield plan.data(), Step.run_in_place, here("preparation.prepare_data")
        case 2:
            for name in plan.sets:
                yield plan.dump(name), Step.run_in_parts, here("dumping.dump_set", name)
            yield plan.overlap(), Step.run, here("overlap.find_overlap")
        case 3:
            for name in filter(plan.is_spoken, plan.sets):
                yield plan.labels(name), Step.run_in_parts, here("labelling.label_set", name)
        case 4 if tokens := plan.tokens():
            yield tokens, Step.run, as_job("tokenizing.make_tokenizer", uses_model=False)
        case 5 | 6 if stage - 4 in plan.base_stages:
            yield plan.base_training(stage - 4), Step.run_in_place, partial(train_base, plan, stage - 4)
        case 7:
            if picked := plan.attention_layer():
                yield picked, Step.run, as_job("calibrating.pick_attention_layer")
            for name in (*filter(plan.is_cached, plan.policy_sets), config.dev_set):
                yield plan.passes(name), Step.run_in_parts, here("caching.cache_passes", name)
            for name in plan.network_configs:
                yield plan.policy(name), Step.run_in_place, partial(train_policy, plan, name)
        case 8:
            yield plan.calibration(), Step.run, as_job("calibrating.calibrate_policies")
        case 9:
            for name in config.test_sets:
                decode = plan.decode(name)
                yield plan.passes(name), Step.run_in_parts, here("caching.cache_passes", name)
                yield decode, Step.run_in_parts, here("decoding.decode_set", name)
        case 10:
            yield plan.results(), Step.run, here("reporting.report")
        case 11:
            yield plan.packed_model(), Step.run, here("packing.pack")
