"""Replaying a policy along the offline output: far quicker than streaming, and far less noisy than BLEU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from espnet2_reina.scoring.latency import average_lagging

N_THRESHOLDS = 200


@dataclass(frozen=True)
class Trace:
    """One utterance at each of its C chunks, along its label's N tokens."""

    heard_seconds: NDArray[np.float64]  # [C]
    total_seconds: float
    scores: NDArray[np.float32]  # [C, N]; READ above the threshold
    wrong: NDArray[np.bool_]  # [C, N]; with this much audio the model prefers another token


class ReplayPoint(NamedTuple):
    threshold: float
    lag: float  # AL over tokens, in seconds
    wrong_percent: float


def replay(trace: Trace, thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """For each of K thresholds, the tokens' delays [K, N] and the count of wrong ones [K]."""
    delays = np.full((len(thresholds), trace.scores.shape[1]), trace.total_seconds)
    written = np.zeros(delays.shape, bool)
    n_wrong = np.zeros(len(thresholds), np.int64)
    for seconds, scores, wrong in zip(trace.heard_seconds, trace.scores, trace.wrong, strict=True):
        new = np.logical_and.accumulate(written | (scores <= thresholds[:, None]), axis=1) & ~written
        delays[new] = seconds
        n_wrong += (new & wrong).sum(axis=1)
        written |= new
    return delays, n_wrong


def replay_curve(traces: Sequence[Trace]) -> list[ReplayPoint]:
    """Lag and wrong tokens at thresholds that span the scores, from always READ upwards."""
    scores = np.concatenate([trace.scores.ravel() for trace in traces]).astype(np.float64)
    scores = np.append(scores[np.isfinite(scores)], [] if np.isfinite(scores).any() else [0.0])
    thresholds = np.unique([np.nextafter(scores.min(), -np.inf), *np.quantile(scores, np.linspace(0, 1, N_THRESHOLDS))])
    lags, n_wrong = np.zeros((2, len(thresholds)))
    for trace in traces:
        delays, wrong = replay(trace, thresholds)
        lags += [average_lagging(row, trace.total_seconds, len(row)) for row in delays.tolist()]
        n_wrong += wrong
    n_tokens = sum(trace.scores.shape[1] for trace in traces)
    rows = np.stack([thresholds, lags / len(traces), 100 * n_wrong / n_tokens], axis=1)
    return [ReplayPoint(*row) for row in rows.tolist()]


def mean_wrong_percent(curve: Sequence[ReplayPoint], lags: Sequence[float]) -> float:
    """What a rule's options are tuned by. A lag that the rule cannot reach counts as its nearest."""
    known, wrong = zip(*sorted((point.lag, point.wrong_percent) for point in curve), strict=True)
    return float(np.interp(lags, known, wrong).mean())


def wrong_percent_at(curve: Sequence[ReplayPoint], lag: float) -> float | None:
    """None where no threshold gives that lag."""
    lags, wrong = zip(*sorted((point.lag, point.wrong_percent) for point in curve), strict=True)
    return float(np.interp(lag, lags, wrong)) if lags[0] <= lag <= lags[-1] else None
