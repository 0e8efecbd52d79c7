"""One test sentence under the trained policy: its score for each word as the audio goes by."""

from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import torch

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.dump import ClipShard
from espnet2_reina.models.passes import PassShard
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import read_log
from espnet2_reina.scoring.results import Point
from espnet2_reina.streaming.translator import StreamingTranslator


@torch.inference_mode()
def trace_example(plan: Plan, name: str, translator: StreamingTranslator, decoded: Path) -> dict[str, Any] | None:
    """The set's first labelled clip that is longer than a chunk, at one of the recipe's latencies."""
    passes = PassShard(plan.passes(name).folder)
    if "reina" not in plan.config.policies or not len(passes):
        return None
    number = int(passes[0].clip)
    cuts = list(takewhile(lambda cut: int(cut.clip) == number, passes))
    clip = ClipShard(plan.labels(name).folder)[number]
    point = Point(policy="reina", latency=plan.example_latency)
    streamed = next(i for i in read_log(decoded / point.folder) if i.source[-1] == f"id: {clip.id}")

    tokenizer, label = translator.base.tokenizer, cuts[0].label.tolist()[:-1]
    starts = [0, *(n for n, token in enumerate(label) if n and token in tokenizer.word_starts)]
    words = list(pairwise([*starts, len(label)]))
    scores = torch.stack(translator.policy("reina").scores(cuts))
    source_ends = plan.corpora[0].corpus.word_ends(clip) if len(plan.corpora) == 1 else []
    return {
        "id": clip.id,
        "seconds": clip.seconds,
        "source": list(zip(clip.transcript.split(), source_ends, strict=False)),
        "latency": point.latency,
        "threshold": translator.track(
            "reina", clip.direction, translator.engine().settings, point.latency, None
        ).threshold,
        "heard": [int(cut.heard_samples) / SAMPLE_RATE for cut in cuts],
        "words": [tokenizer.decode(label[first:last]).strip() for first, last in words],
        "scores": [scores[:, first:last].amax(1).tolist() for first, last in words],
        "released": list(
            zip(
                Conventions(language=clip.tgt_lang).units(streamed.prediction),
                [delay / 1000 for delay in streamed.delays],
                strict=True,
            )
        ),
    }
