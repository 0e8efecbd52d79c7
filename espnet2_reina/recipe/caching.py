"""The frozen base's passes over a set: for stage 7 to train on, and for stages 8 and 9 to replay."""

import math
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from espnet2_reina.data.dump import Clip, ClipShard
from espnet2_reina.data.shards import write_shard
from espnet2_reina.data.truncation import chunk_cuts, random_cuts
from espnet2_reina.disk import announce_disk
from espnet2_reina.files import replacing_folder
from espnet2_reina.models.cues import SPAN_EDGES
from espnet2_reina.models.passes import CLIPS_PER_GROUP, PassShard, cut_passes, make_example
from espnet2_reina.progress import progress
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.loading import load_base
from espnet2_reina.recipe.plan import HAS_CUES, HAS_WHOLE_STATES, Plan


def cache_passes(plan: Plan, name: str, folder: Path) -> None:
    """In parts that jobs share and that survive a kill."""
    parts = _parts(plan, name, folder)
    run_jobs(plan, "caching.cache_parts", name, folder=folder, n_parts=len(parts), uses_model=True)

    def records() -> Iterator[bytes]:
        # Parts go one by one, so the passes are never on the disk twice; and by a rename, so none is half gone.
        shutil.rmtree(taken := folder / "joining", ignore_errors=True)
        for part in parts:
            shard = PassShard(part.rename(taken))
            yield from map(shard.record, range(len(shard)))
            del shard
            shutil.rmtree(taken)

    write_shard(folder / PassShard.file_name, records())
    for marker in (HAS_WHOLE_STATES, HAS_CUES):
        (folder / marker).touch()


def cache_parts(plan: Plan, name: str, folder: Path, share: Share) -> None:
    own = list(enumerate(_parts(plan, name, folder)))[share.number :: share.count]
    due = [(number, part) for number, part in own if not part.exists()]
    if not due:
        return
    clips, base = ClipShard(plan.labels(name).folder), load_base(plan).base
    if not share.number:
        # Each token of each cut has two states and its attention, in half precision.
        per_token = 2 * base.decoder.width + base.decoder.n_heads * len(SPAN_EDGES)
        numbers = (
            (len(base.tokenizer.encode(clip.translation)) + 1)
            * (plan.config.cuts_per_clip if plan.cuts_at_random(name) else clip.seconds / plan.settings.chunk)
            * (per_token + clip.seconds * base.encoder.frames_per_second / 2)
            for clip in clips
        )
        announce_disk(f"caching the passes of {name}", 2 * sum(numbers), folder.parent)
    with progress(f"frozen passes of {name}", len(due), "part") as bar:
        for number, part in due:
            first, rng = number * CLIPS_PER_GROUP, np.random.default_rng([plan.options.seed, number])
            group = [clips[index] for index in range(first, min(first + CLIPS_PER_GROUP, len(clips)))]
            usable = [clip for clip in group if clip.translation and clip.is_readable]
            examples = [make_example(base.tokenizer, clip, _cuts(plan, name, clip, rng)) for clip in usable]
            with replacing_folder(part) as unfinished:
                PassShard.write(unfinished, cut_passes(base, examples, first))
            bar.update()


def _cuts(plan: Plan, name: str, clip: Clip, rng: np.random.Generator) -> Callable[[int], list[int]]:
    if plan.cuts_at_random(name):
        return partial(random_cuts, n_cuts=plan.config.cuts_per_clip, rng=rng)
    return partial(chunk_cuts, chunk=plan.settings.chunk, start=clip.start)


def _parts(plan: Plan, name: str, folder: Path) -> list[Path]:
    n_parts = math.ceil(len(ClipShard(plan.labels(name).folder)) / CLIPS_PER_GROUP)
    return [folder / f"part{number}" for number in range(n_parts)]
