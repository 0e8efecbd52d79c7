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


class Calibrations(Config):
    calibrations: list[Calibration] = []


class WhisperThresholds(Config):
    """The calibrations that come with plain Whisper, by the number of encoder layers."""

    by_layers: dict[int, list[Calibration]]


def choose_threshold(
    calibrations: Sequence[Calibration], policy: str, direction: str, settings: SearchSettings, latency: float
) -> tuple[float, list[str]]:
    """The threshold from the calibration that fits best, and notes on each way in which it does not fit."""
    candidates = [calibration for calibration in calibrations if calibration.policy == policy]
    if not candidates:
        raise UserError(f"this model has no calibration for the policy {policy}; give a threshold instead")

    def fit(calibration: Calibration) -> tuple[bool, bool, int]:
        covered = direction in calibration.directions
        # The narrowest calibration that covers the direction, else the broadest.
        return calibration.settings == settings, covered, len(calibration.directions) * (-1 if covered else 1)

    best = max(candidates, key=fit)
    notes = []
    if best.settings != settings:
        notes.append(f"{policy} was calibrated with {best.settings}, not {settings}; the latency will differ")
    if direction not in best.directions:
        notes.append(f"{policy} was calibrated on {', '.join(best.directions)}; on {direction} the latency may differ")
    if not best.reaches(latency):
        notes.append(
            f"a latency of {latency:g} s is out of reach for {policy}, whose calibration spans "
            f"{best.latencies[0]:.2f} to {best.latencies[-1]:.2f} s; the nearest is used"
        )
    return best.threshold(latency), notes
