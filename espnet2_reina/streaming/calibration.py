"""Finding a policy's thresholds on dev clips: teacher-forced first, then measured by streaming."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
import torch
from scipy.optimize import isotonic_regression
from torch import Tensor

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.models.passes import CutPass
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.latency import corpus_latency
from espnet2_reina.scoring.teacher_forced import Trace, replay_curve
from espnet2_reina.streaming.engine import Engine, Track
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.sweep import sweep
from espnet2_reina.streaming.thresholds import Calibration

# Streamed thresholds. Their teacher-forced lags run from 0 to this share of the offline lag, in growing steps.
RUNGS = 10
HIGHEST_SHARE = 0.97
# With fewer clips, a direction's own ladder would be noisier than that of all directions together.
CLIPS_FOR_OWN_LADDER = 100

type Scorer = Callable[[Sequence[CutPass]], list[Tensor]]


@torch.inference_mode()
def trace_clips(passes: Iterable[CutPass], scorers: Mapping[str, Scorer], end_token: int) -> dict[str, list[Trace]]:
    """Each scorer's trace of each clip, from passes that are cut at every chunk."""
    traces: dict[str, list[Trace]] = {name: [] for name in scorers}
    for _, group in groupby(passes, key=lambda cut: int(cut.clip)):
        cuts = list(group)
        # The label's end token is never written.
        top = torch.stack([cut.top_token for cut in cuts]).cpu().numpy()[:, :-1]
        for name, scorer in scorers.items():
            scores = torch.stack(scorer(cuts)).cpu().numpy()[:, :-1]
            traces[name].append(
                Trace(
                    heard_seconds=np.array([int(cut.heard_samples) / SAMPLE_RATE for cut in cuts]),
                    total_seconds=int(cuts[0].total_samples) / SAMPLE_RATE,
                    scores=np.where(top == end_token, np.inf, scores),  # as in the search, an early end is a READ
                    wrong=top != cuts[0].label.numpy()[:-1],
                )
            )
    return traces


def calibrate(
    engine: Engine,
    policies: Mapping[str, AbsPolicy],
    utterances: Sequence[Utterance],
    passes: Iterable[CutPass],
) -> list[Calibration]:
    """Ladders for each policy: one for all directions, and one for each direction that has enough clips."""
    traces = trace_clips(passes, {name: p.scores for name, p in policies.items()}, engine.model.tokenizer.end)
    points = [(name, threshold) for name in policies for threshold in _candidates(traces[name])]
    outputs = list(sweep(engine, utterances, lambda _: [Track(policies[n], t) for n, t in points], "calibrating"))

    counts = Counter(utterance.direction for utterance in utterances)
    groups = [sorted(counts)]
    groups += [[direction] for direction, n in sorted(counts.items()) if CLIPS_FOR_OWN_LADDER <= n < len(utterances)]
    calibrations = []
    for directions in groups:
        rows = [row for row, u in zip(outputs, utterances, strict=True) if u.direction in directions]
        by_point = dict(zip(points, zip(*rows, strict=True), strict=True))
        for name in policies:
            latencies, thresholds = _ladder({t: logs for (n, t), logs in by_point.items() if n == name})
            calibrations.append(
                Calibration(
                    policy=name,
                    directions=directions,
                    settings=engine.settings,
                    latencies=latencies,
                    thresholds=thresholds,
                )
            )
    return calibrations


def _candidates(traces: Sequence[Trace]) -> list[float]:
    if not traces:
        raise UserError("no dev clip is longer than a chunk, so there is nothing to calibrate on")
    curve = replay_curve(traces)
    highest = HIGHEST_SHARE * max(point.lag for point in curve)
    lags = np.geomspace(1, 1 + highest, RUNGS) - 1
    return sorted({min(curve, key=lambda point: abs(point.lag - lag)).threshold for lag in lags}, reverse=True)


def _ladder(by_threshold: Mapping[float, Sequence[Instance]]) -> tuple[list[float], list[float]]:
    """Latencies and thresholds. A lower threshold means more lag; neighbours that say otherwise are merged."""
    thresholds = sorted(by_threshold, reverse=True)
    fit = isotonic_regression([corpus_latency(by_threshold[t])["LAAL"] / 1000 for t in thresholds])
    blocks = list(pairwise(fit.blocks))
    return (
        [round(float(fit.x[first]), 3) for first, _ in blocks],
        [float(f"{np.mean(thresholds[first:last]):.6g}") for first, last in blocks],
    )
