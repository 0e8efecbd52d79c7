"""Fitting a model's thresholds to a user's own clips, and packing it with them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing_folder
from espnet2_reina.models.alignment_heads import pick_alignment_heads
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import PACKED_DESCRIPTION, Checkpoint
from espnet2_reina.models.passes import make_example
from espnet2_reina.streaming.calibration import calibrate_on_clips, self_labelled
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.packed import PackedModel, public_name
from espnet2_reina.streaming.thresholds import Calibration, superseded
from espnet2_reina.streaming.translator import StreamingTranslator

logger = logging.getLogger(__name__)

CLIPS_FOR_HEADS = 40


def recalibrate(
    translator: StreamingTranslator, engine: Engine, policies: Sequence[str], clips: Sequence[Utterance], folder: Path
) -> list[Calibration]:
    """Write a packed model to a new folder, or update the model's own. Returns the new calibrations."""
    source = Path(translator.name)
    is_packed, (packed, weights) = (source / PACKED_DESCRIPTION).is_file(), translator.packed or (None, source)
    in_place = is_packed and source.resolve() == folder.resolve()
    if not in_place and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use; name a new or an empty folder with --output")
    chosen = {name: translator.policy(name) for name in policies}
    if all(policy.waits_for_end for policy in chosen.values()):
        raise UserError("the offline policy has no threshold to calibrate")
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)

    checkpoint, labelled = Checkpoint(translator.name), self_labelled(engine, clips)
    components, old = packed.components if packed else Components(), translator.calibrations
    named = checkpoint.generation.get("alignment_heads") or components.decoder_conf.get("alignment_heads")
    if checkpoint.is_whisper and not named:
        spread = labelled[:: max(1, len(labelled) // CLIPS_FOR_HEADS)]
        heads = pick_alignment_heads(
            engine.model, (make_example(engine.model.tokenizer, c, lambda _: []) for c in spread)
        )
        logger.info("the checkpoint names no alignment heads; picked, as [layer, head]: %s", heads)
        components = components.model_copy(
            update={"decoder_conf": components.decoder_conf | {"alignment_heads": heads}}
        )
        # The old thresholds of these policies were for other heads.
        stale = {found.policy for found in old if translator.policy(found.policy).uses_attention}
        chosen |= {name: translator.policy(name) for name in sorted(stale)}
        old = [found for found in old if found.policy not in stale]

    new = calibrate_on_clips(engine, chosen, clips, labelled)
    description = PackedModel(
        base_model=packed.base_model if packed and is_packed else public_name(translator.name),
        base_digest=checkpoint.identity,
        profile=translator.profile,
        components=components,
        networks=packed.networks if packed else [],
        calibrations=superseded(old, new),
    )
    if in_place:
        description.write(folder / PACKED_DESCRIPTION)
    else:
        with replacing_folder(folder.resolve()) as partial:
            description.save(partial, checkpoint, description.weights_in(weights))
    return new
