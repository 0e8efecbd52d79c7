"""The frozen base's passes over a set: for stage 7 to train on, and for stages 8 and 9 to replay."""

from functools import partial
from pathlib import Path

import numpy as np

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.truncation import chunk_cuts, random_cuts
from espnet2_reina.disk import announce_disk
from espnet2_reina.models.passes import PassShard, stream_passes
from espnet2_reina.recipe.loading import load_base
from espnet2_reina.recipe.plan import HAS_WHOLE_STATES, Plan


def cache_passes(plan: Plan, name: str, folder: Path) -> None:
    cuts = partial(chunk_cuts, chunk=plan.settings.chunk)
    if name in plan.train_sets:
        cuts = partial(random_cuts, n_cuts=plan.config.cuts_per_clip, rng=np.random.default_rng(plan.options.seed))
    clips = [clip for clip in ClipShard(plan.labels(name).folder) if clip.translation and clip.is_readable]
    base = load_base(plan).base
    # Each token of each cut has two states and its attention, in half precision.
    numbers = (
        (len(base.tokenizer.encode(clip.translation)) + 1)
        * (plan.config.cuts_per_clip if name in plan.train_sets else clip.seconds / plan.settings.chunk)
        * (2 * base.decoder.width + clip.seconds * base.encoder.frames_per_second / 2)
        for clip in clips
    )
    announce_disk(f"caching the passes of {name}", 2 * sum(numbers), folder.parent)
    PassShard.write(folder, stream_passes(base, clips, cuts, f"frozen passes of {name}"))
    (folder / HAS_WHOLE_STATES).touch()
