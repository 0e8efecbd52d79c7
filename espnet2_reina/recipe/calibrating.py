"""Fitting the policies to the dev set: a new decoder's attention layer in stage 7, and the rest in stage 8."""

import logging
from functools import partial
from itertools import islice
from pathlib import Path

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.models.passes import PassShard, stream_passes
from espnet2_reina.models.tagged_decoder import TaggedDecoder
from espnet2_reina.recipe.loading import load, load_trained
from espnet2_reina.recipe.plan import ATTENTION_LAYER, CALIBRATIONS, Plan
from espnet2_reina.streaming.calibration import calibrate, tune
from espnet2_reina.streaming.thresholds import Calibrations

logger = logging.getLogger(__name__)

# Each layer costs a replay of them.
CLIPS_FOR_LAYER = 40


def pick_attention_layer(plan: Plan, folder: Path) -> None:
    """The layer with which EDAtt and AlignAtt, each at its best, write the fewest wrong tokens."""
    translator, labelled = load(plan, plan.checkpoint), ClipShard(plan.labels(plan.config.dev_set).folder)
    base, clips = translator.base, list(islice(labelled, 0, None, max(1, len(labelled) // CLIPS_FOR_LAYER)))
    assert isinstance(base.decoder, TaggedDecoder)
    policies = {name: translator.policy(name) for name in ("edatt", "alignatt")}
    wrong = []
    for layer in range(len(base.decoder.layers)):
        base.decoder.watch(layer)
        passes = stream_passes(base, clips, partial(chunk_cuts, chunk=plan.settings.chunk), f"layer {layer}")
        wrong.append(sum(best.wrong_percent for best in tune(policies, passes, base.tokenizer.end).values()) / 2)
    logger.info("wrong tokens by attention layer: %s", ", ".join(f"{percent:.1f}%" for percent in wrong))
    (folder / ATTENTION_LAYER).write_text(f"{wrong.index(min(wrong))}\n")


def calibrate_policies(plan: Plan, folder: Path) -> None:
    translator, dev = load_trained(plan), plan.config.dev_set
    passes = PassShard(plan.passes(dev).require().folder)
    # LAAL counts the reference's words, so the clips go with their own references where they have any, as in stage 9.
    labelled = {clip.id: clip for clip in ClipShard(plan.labels(dev).folder)}
    clips = [c if c.translation else labelled[c.id] for c in ClipShard(plan.dump(dev).folder) if c.id in labelled]
    policies = {name: translator.policy(name) for name in plan.config.policies}
    Calibrations(calibrations=calibrate(translator.engine(), policies, clips, passes)).write(folder / CALIBRATIONS)
