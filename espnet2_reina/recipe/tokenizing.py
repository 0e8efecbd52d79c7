"""Stage 4: the pieces, and a tag for each language that the training sets are written in."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.mixing import draw_epoch
from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer, Tags, mistral_pieces, train_pieces, write_tokenizer
from espnet2_reina.errors import located
from espnet2_reina.recipe.plan import Plan

logger = logging.getLogger(__name__)

# SentencePiece holds its text in memory, so it gets a sample, drawn as training will draw it.
MAX_SAMPLED_ROWS = 200_000


def make_tokenizer(plan: Plan, folder: Path) -> None:
    shards = [ClipShard(plan.labels(name).folder) for name in plan.config.train_sets]
    if plan.config.tokenizer == "own":
        trained = TaggedTokenizer(plan.origin.folder)
        pieces, tags = trained.pieces, trained.tags
    elif plan.config.tokenizer == "mistral":
        pieces, tags = mistral_pieces(), Tags()
    else:
        pieces, tags = train_pieces(_sample(plan, shards), plan.config.vocabulary_size), Tags()

    uses = {(task, row.src_lang, row.tgt_lang) for shard in shards for row in shard for task in row.tasks}
    pairs = {
        (task, source, source if task == "asr" else target)
        for task, source, target in uses
        if task != "asr" or plan.transcribes
    }
    spoken = (f"{source}-{target}" for task, source, target in pairs if task != "mt")
    tags = tags.extended((target for _, _, target in pairs), spoken)
    write_tokenizer(folder, pieces, tags)

    tokenizer = TaggedTokenizer(folder)
    for name in plan.held_out_sets:
        with located(f"data/{name}"):
            for direction in {(clip.src_lang, clip.tgt_lang) for clip in ClipShard(plan.dump(name).folder)}:
                tokenizer.prompt(*direction)
    logger.info("%d tokens; directions: %s", tokenizer.size, ", ".join(tags.directions))


def _sample(plan: Plan, shards: list[ClipShard]) -> Iterator[str]:
    sizes, ratios = [len(shard) for shard in shards], list(plan.config.train_sets.values())
    for corpus, index in draw_epoch(sizes, ratios, min(sum(sizes), MAX_SAMPLED_ROWS), np.random.default_rng(0), 0, 1):
        row = shards[corpus][index]
        yield from filter(None, (row.transcript, row.translation))
