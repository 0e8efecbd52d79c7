"""Fitting a policy to dev clips: its options and candidate thresholds teacher-forced, then their lag by streaming."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise, product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import isotonic_regression
from torch import Tensor

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.labels import label_fault
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.models.passes import CutPass, stream_passes
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.latency import corpus_latency
from espnet2_reina.scoring.teacher_forced import ReplayPoint, Trace, mean_wrong_percent, replay_curve
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.policies.base import AbsPolicy, Options
from espnet2_reina.streaming.state import Track
from espnet2_reina.streaming.sweep import sweep, translate_offline
from espnet2_reina.streaming.thresholds import Calibration

logger = logging.getLogger(__name__)

MOST_UNTRANSLATED_SHARE = 0.5
# Streamed thresholds. Their teacher-forced lags run from 0 to this share of the offline lag, in growing steps.
RUNGS = 10
HIGHEST_SHARE = 0.97
# With fewer clips, a direction's own ladder would be noisier than that of all directions together.
CLIPS_FOR_OWN_LADDER = 100
# Options are compared by their wrong tokens at these shares of the offline lag.
TUNING_SHARES = (0.2, 0.3, 0.4, 0.5, 0.65)

type Scorer = Callable[[Sequence[CutPass]], list[Tensor]]


class Tuned(NamedTuple):
    options: Options
    curve: list[ReplayPoint]
    wrong_percent: float


@torch.inference_mode()
def trace_clips[Key](
    passes: Iterable[CutPass], scorers: Mapping[Key, Scorer], end_token: int
) -> dict[Key, list[Trace]]:
    """Each scorer's trace of each clip, from passes that are cut at every chunk."""
    traces: dict[Key, list[Trace]] = {name: [] for name in scorers}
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
                    wrong=top != cuts[0].label.cpu().numpy()[:-1],
                )
            )
    return traces


def tune(policies: Mapping[str, AbsPolicy], passes: Iterable[CutPass], end_token: int) -> dict[str, Tuned]:
    """Each policy's best options. One that decodes to the end has no scores to replay, and is left out."""
    trials = [
        (name, dict(zip(policy.tunable, values, strict=True)))
        for name, policy in policies.items()
        for values in product(*policy.tunable.values())
        if not policy.decodes_to_end
    ]
    scorers = {number: policies[name].with_options(options).scores for number, (name, options) in enumerate(trials)}
    best: dict[str, Tuned] = {}
    for (name, options), traces in zip(trials, trace_clips(passes, scorers, end_token).values(), strict=True):
        if not traces:
            raise UserError("no dev clip is longer than a chunk, so there is nothing to calibrate on")
        curve, offline_lag = replay_curve(traces), fmean(trace.total_seconds for trace in traces)
        wrong = mean_wrong_percent(curve, [share * offline_lag for share in TUNING_SHARES])
        if name not in best or wrong < best[name].wrong_percent:
            best[name] = Tuned(options, curve, wrong)
    return best


def calibrate(
    engine: Engine,
    policies: Mapping[str, AbsPolicy],
    utterances: Sequence[Utterance],
    passes: Iterable[CutPass],
) -> list[Calibration]:
    """Ladders for each policy: one for all directions, and one for each direction that has enough clips."""
    policies = {name: policy for name, policy in policies.items() if not policy.waits_for_end}
    tuned = tune(policies, passes, engine.model.tokenizer.end)
    options = {name: dict(tuned[name].options) if name in tuned else {} for name in policies}
    policies = {name: policy.with_options(options[name]) for name, policy in policies.items()}
    points = [
        (name, threshold)
        for name, policy in policies.items()
        for threshold in policy.thresholds(engine.settings.chunk) or _candidates(tuned[name].curve)
    ]
    outputs = list(sweep(engine, utterances, lambda _: [Track(policies[n], t) for n, t in points], "calibrating"))

    counts = Counter(utterance.direction for utterance in utterances)
    groups = [sorted(counts)]
    groups += [[direction] for direction, n in sorted(counts.items()) if CLIPS_FOR_OWN_LADDER <= n < len(utterances)]
    calibrations = []
    for directions in groups:
        rows = [row for row, u in zip(outputs, utterances, strict=True) if u.direction in directions]
        by_point = dict(zip(points, zip(*rows, strict=True), strict=True))
        for name in policies:
            ladder = _ladder({t: logs for (n, t), logs in by_point.items() if n == name})
            calibrations.append(
                Calibration(
                    policy=name, directions=directions, settings=engine.settings, options=options[name], **ladder
                )
            )
    return calibrations


def self_labelled(engine: Engine, clips: Sequence[Utterance]) -> list[Utterance]:
    """The clips whose offline output is a usable label, with it as their translation."""
    for clip in clips:
        clip.read()  # one that is too long to teacher-force is refused before the long part
    outputs = list(translate_offline(engine, clips, "translating offline"))
    faults = [label_fault(output, clip.src_lang, clip.tgt_lang) for clip, output in zip(clips, outputs, strict=True)]
    if untranslated := faults.count("wrong language"):
        complaint = f"the model answers in the source language on {untranslated} of {len(clips)} clips"
        if untranslated > MOST_UNTRANSLATED_SHARE * len(clips):
            raise UserError(f"{complaint}; a Whisper that was fine-tuned on transcripts forgets how to translate")
        logger.warning("%s, which are left out", complaint)
    if all(faults):
        raise UserError("every offline translation is empty or loops; check the audio and the languages")
    return [
        replace(c, translation=output) for c, output, fault in zip(clips, outputs, faults, strict=True) if not fault
    ]


def calibrate_on_clips(
    engine: Engine, policies: Mapping[str, AbsPolicy], clips: Sequence[Utterance], labelled: Sequence[Utterance]
) -> list[Calibration]:
    """Along the `self_labelled` clips, whose labels also stand in for any translation that is missing."""
    passes = stream_passes(engine.model, labelled, partial(chunk_cuts, chunk=engine.settings.chunk), "replaying")
    referenced = {clip.id: clip for clip in labelled} | {clip.id: clip for clip in clips if clip.translation}
    return calibrate(engine, policies, list(referenced.values()), passes)


def _candidates(curve: Sequence[ReplayPoint]) -> list[float]:
    highest = HIGHEST_SHARE * max(point.lag for point in curve)
    lags = np.geomspace(1, 1 + highest, RUNGS) - 1
    return sorted({min(curve, key=lambda point: abs(point.lag - lag)).threshold for lag in lags}, reverse=True)


def _ladder(by_threshold: Mapping[float, Sequence[Instance]]) -> dict[str, Any]:
    """A lower threshold means more lag; neighbours that say otherwise are merged."""
    thresholds = sorted(by_threshold, reverse=True)
    measured = [corpus_latency(by_threshold[threshold]) for threshold in thresholds]
    fit = isotonic_regression([latency["LAAL"] / 1000 for latency in measured])
    blocks = list(pairwise(fit.blocks))
    lags = [fmean(latency["AL"] for latency in measured[first:last]) / 1000 for first, last in blocks]
    return {
        "latencies": [round(float(fit.x[first]), 3) for first, _ in blocks],
        "thresholds": [float(f"{np.mean(thresholds[first:last]):.6g}") for first, last in blocks],
        "average_laggings": isotonic_regression(lags).x.round(3).tolist(),
    }
