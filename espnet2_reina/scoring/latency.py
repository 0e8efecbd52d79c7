"""Latency metrics. T is the source's length, d[1..n] the audio heard at each word, R the reference's words."""

import math
from collections.abc import Sequence
from statistics import fmean

from espnet2_reina.scoring.conventions import DEFAULT_CONVENTIONS, Conventions
from espnet2_reina.scoring.instances import Instance

METRICS = ("AL", "LAAL", "YAAL", "DAL", "AP", "StartOffset", "EndOffset")


def average_lagging(delays: Sequence[float], source_length: float, target_length: int) -> float:
    """The mean of d[i] - (i-1) T / target_length, up to the first word with d[i] >= T."""
    last = next((i for i, delay in enumerate(delays) if delay >= source_length), len(delays) - 1)
    return fmean(delay - i * source_length / target_length for i, delay in enumerate(delays[: last + 1]))


def differentiable_average_lagging(delays: Sequence[float], source_length: float) -> float:
    """The mean of g[i] - (i-1) T / n, where g[i] = max(d[i], g[i-1] + T/n)."""
    step = source_length / len(delays)
    spaced = [delays[0]]
    for delay in delays[1:]:
        spaced.append(max(delay, spaced[-1] + step))
    return fmean(delay - i * step for i, delay in enumerate(spaced))


def utterance_latency(instance: Instance, conventions: Conventions = DEFAULT_CONVENTIONS) -> dict[str, float]:
    """AL paces by R, and LAAL by max(n, R). YAAL is LAAL over the words before T. AP is sum(d) / (T R)."""
    delays, length = instance.delays, instance.source_length
    if not delays:
        return {}
    n_reference = conventions.reference_length(instance.reference)
    longer = max(len(delays), n_reference)
    latency = {
        "AL": average_lagging(delays, length, n_reference),
        "LAAL": average_lagging(delays, length, longer),
        "DAL": differentiable_average_lagging(delays, length),
        "AP": sum(delays) / (length * n_reference),
        "StartOffset": delays[0],
        "EndOffset": delays[-1] - length,
    }
    if early := [delay for delay in delays if delay < length]:
        latency["YAAL"] = average_lagging(early, length, longer)
    return latency


def corpus_latency(instances: Sequence[Instance], conventions: Conventions = DEFAULT_CONVENTIONS) -> dict[str, float]:
    """Unweighted means over the utterances that have the metric; NaN if none has."""
    rows = [utterance_latency(instance, instance.conventions(conventions)) for instance in instances]
    columns = {metric: [row[metric] for row in rows if metric in row] for metric in METRICS}
    return {metric: fmean(values) if values else math.nan for metric, values in columns.items()}
