"""Stage 11: the trained and calibrated model, in a folder of its own."""

from pathlib import Path

from espnet2_reina.recipe.loading import final_components
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.streaming.packed import PackedModel, public_name


def pack(plan: Plan, folder: Path) -> None:
    description = {
        "base_model": public_name(plan.model),
        "base_digest": plan.checkpoint.identity,
        "profile": plan.config.profile,
        "components": final_components(plan),
        "networks": list(plan.network_weights),
        "calibrations": plan.calibrations(),
    }
    PackedModel.parse(description).save(folder, plan.checkpoint, plan.network_weights)
