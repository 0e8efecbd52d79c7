"""How much sooner one system reaches the quality of others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

type Points = NDArray[np.float64]  # [points, 2]: lag and quality

N_STEPS = 31


def quality_at(points: Points, lags: NDArray[np.float64]) -> NDArray[np.float64]:
    """On the rising curve that fits best. Past its ends, their quality."""
    return np.interp(lags, *_rising(points))


def lag_saving(ours: Points, rivals: Sequence[Points], low: float, high: float) -> float:
    """Over the lags from low to high, the mean share of each that we save in reaching the best rival's quality there.

    A quality past one end of our curve counts as that end's lag.
    """
    lags = np.linspace(low, high, N_STEPS)
    best = np.max([quality_at(rival, lags) for rival in rivals], axis=0)
    own_lags, own = _rising(ours)
    # Of a flat stretch, the start.
    needed = np.interp(best, own + 1e-9 * np.arange(len(own)), own_lags)
    return float(np.mean(1 - needed / lags))


def _rising(points: Points) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    lags, quality = points[points[:, 0].argsort()].T
    return lags, isotonic_regression(quality).x
