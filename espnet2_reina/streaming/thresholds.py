"""From the latency that a user asks for to a policy's threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field, model_validator

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError
from espnet2_reina.streaming.settings import SearchSettings

WHISPER_THRESHOLDS = Path(__file__).with_name("whisper_thresholds.yaml")


class Calibration(Config):
    """A policy's streamed LAAL on dev clips, at several thresholds."""

    policy: str
    directions: list[str]
    settings: SearchSettings
    latencies: list[float] = Field(min_length=1)  # seconds, rising
    thresholds: list[float]
    average_laggings: list[float] = []  # the AL at each threshold
    options: dict[str, bool | int | float] = {}  # the policy's, as tuned on the same clips

    @model_validator(mode="after")
    def _check_ladder(self) -> "Calibration":
        if len(self.latencies) != len(self.thresholds) or self.latencies != sorted(self.latencies):
            raise ValueError("latencies must rise, with one threshold each")
        return self

    def reaches(self, latency: float) -> bool:
        return self.latencies[0] <= latency <= self.latencies[-1]

    def threshold(self, latency: float) -> float:
        """Interpolated between the measured points; past them, the nearest one's."""
        return float(np.interp(latency, self.latencies, self.thresholds))

    def latency_for(self, average_lagging: float) -> float:
        """The LAAL to ask for, to get this AL."""
        return float(np.interp(average_lagging, self.average_laggings or self.latencies, self.latencies))


class Calibrations(Config):
    calibrations: list[Calibration] = []


class WhisperThresholds(Config):
    """The calibrations that come with plain Whisper, by the number of encoder layers."""

    by_layers: dict[int, list[Calibration]]


def superseded(old: Sequence[Calibration], new: Sequence[Calibration]) -> list[Calibration]:
    """The new calibrations, and the old ones for whatever those do not cover."""

    def key(found: Calibration, direction: str) -> object:
        return found.policy, found.settings.adjusted(padding="none"), direction

    covered = {key(found, direction) for found in new for direction in found.directions}
    return [
        *new,
        *(
            found.model_copy(update={"directions": left})
            for found in old
            if (left := [d for d in found.directions if key(found, d) not in covered])
        ),
    ]


def best_calibration(
    calibrations: Sequence[Calibration], policy: str, direction: str | None, settings: SearchSettings
) -> Calibration | None:
    def fit(calibration: Calibration) -> tuple[bool, bool, int]:
        covered = direction in calibration.directions
        # The narrowest calibration that covers the direction, else the broadest.
        return calibration.settings.lags_like(settings), covered, len(calibration.directions) * (-1 if covered else 1)

    return max((found for found in calibrations if found.policy == policy), key=fit, default=None)


def choose_threshold(
    calibrations: Sequence[Calibration], policy: str, direction: str | None, settings: SearchSettings, latency: float
) -> tuple[float, list[str]]:
    """The threshold from the calibration that fits best, and notes on each way in which it does not fit."""
    if not (best := best_calibration(calibrations, policy, direction, settings)):
        raise UserError(
            f"this model has no calibration for the policy {policy}; run reina calibrate, or give a threshold"
        )
    notes = []
    if not best.settings.lags_like(settings):
        notes.append(f"{policy} was calibrated with {best.settings}, not {settings}; the latency will differ")
    if direction and direction not in best.directions:
        notes.append(f"{policy} was calibrated on {', '.join(best.directions)}; on {direction} the latency may differ")
    if not best.reaches(latency):
        notes.append(
            f"a latency of {latency:g} s is out of reach for {policy}, whose calibration spans "
            f"{best.latencies[0]:.2f} to {best.latencies[-1]:.2f} s; the nearest is used"
        )
    return best.threshold(latency), notes
