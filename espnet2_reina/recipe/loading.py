"""Loading the models that a plan names."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.recipe.plan import ATTENTION_LAYER, Plan
from espnet2_reina.streaming.translator import StreamingTranslator, find_device


def final_components(plan: Plan) -> Components:
    components = Components.pick(plan.training_configs[3]).on(plan.checkpoint)
    if picked := plan.attention_layer():
        layer = int((picked.require().folder / ATTENTION_LAYER).read_text())
        return components.model_copy(update={"decoder_conf": components.decoder_conf | {"attention_layer": layer}})
    return components


def load(
    plan: Plan, checkpoint: Checkpoint, components: Components | None = None, weights: Mapping[str, Path] | None = None
) -> StreamingTranslator:
    device = find_device("cuda" if plan.options.ngpu else "cpu")
    components = components or Components.pick(plan.training_configs[3])
    profile, padding = plan.config.profile, plan.config.padding
    return StreamingTranslator.assemble(checkpoint.name, checkpoint, components, profile, device, weights, padding)


@lru_cache(1)  # a stage goes through several sets
def load_base(plan: Plan) -> StreamingTranslator:
    return load(plan, plan.checkpoint, final_components(plan))


def load_trained(plan: Plan) -> StreamingTranslator:
    return load(plan, plan.checkpoint, final_components(plan), plan.network_weights)


def load_calibrated(plan: Plan) -> StreamingTranslator:
    translator = load_trained(plan)
    translator.calibrations = plan.calibrations()
    return translator
