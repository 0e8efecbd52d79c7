"""The paired bootstrap: every system is scored on the same resamples of the utterances."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU

from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.latency import utterance_latency

N_RESAMPLES = 1000

type Draws = NDArray[np.float64]  # a figure on the test set itself, and then on each resample


class Bootstrap:
    def __init__(self, n_utterances: int, conventions: Conventions) -> None:
        counts = np.random.default_rng(0).multinomial(n_utterances, [1 / n_utterances] * n_utterances, N_RESAMPLES)
        self.weights = np.vstack([np.ones(n_utterances), counts])
        self.conventions = conventions
        # Operating points mostly write the same sentences.
        self._statistics: dict[tuple[str, str], list[int]] = {}

    def bleu(self, instances: Sequence[Instance]) -> Draws:
        sums = (self.weights @ np.array([self._count(instance) for instance in instances])).astype(int).tolist()
        return np.array([BLEU.compute_bleu(row[:4], row[4:8], row[8], row[9], "exp").score for row in sums])

    def latencies(self, instances: Sequence[Instance], metrics: Sequence[str]) -> dict[str, Draws]:
        """In seconds; NaN where every output is empty."""
        rows = [utterance_latency(instance, self.conventions) for instance in instances]
        counts = self.weights @ np.array([bool(row) for row in rows])
        counts[counts == 0] = np.nan
        return {name: self.weights @ np.array([row.get(name, 0) for row in rows]) / counts / 1000 for name in metrics}

    def _count(self, instance: Instance) -> list[int]:
        pair = (instance.prediction, instance.reference)
        if pair not in self._statistics:
            hypothesis, reference = map(self.conventions.compared, pair)
            found = self.conventions.bleu.corpus_score([hypothesis], [[reference]])
            self._statistics[pair] = [*found.counts, *found.totals, found.sys_len, found.ref_len]
        return self._statistics[pair]


def interval(draws: Draws) -> list[float] | None:
    """The middle 95% of the resamples. None if the figure is undefined in more than the other 5%."""
    resampled = draws[1:][np.isfinite(draws[1:])]
    return np.percentile(resampled, [2.5, 97.5]).tolist() if len(resampled) >= 0.95 * N_RESAMPLES else None
