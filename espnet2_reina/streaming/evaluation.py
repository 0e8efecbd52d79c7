"""Decoding a test set at many operating points into SimulEval folders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet2_reina.data.manifest import check_translations
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.scoring.instances import Instance, write_folder
from espnet2_reina.scoring.results import DECODED, Decoded, Point
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.settings import DEFAULT_LATENCY, SearchSettings
from espnet2_reina.streaming.state import Track
from espnet2_reina.streaming.sweep import prompt_for, sweep, timed_sweep
from espnet2_reina.streaming.thresholds import Calibration, best_calibration
from espnet2_reina.streaming.translator import StreamingTranslator

# How far outside NoSE's bounds to aim, since a test set's lag is not the dev set's.
BRACKET_SECONDS = 0.2
BRACKET_SHARE = 0.15


def operating_points(
    policies: Sequence[str], latencies: Sequence[float] = (), thresholds: Sequence[float] = ()
) -> list[Point]:
    """Offline, which NoSE and self-BLEU need, then each policy at each latency and threshold."""
    points = [Point(policy="offline")]
    for policy in policies:
        if policy != "offline":
            points += [Point(policy=policy, latency=s) for s in latencies or ([] if thresholds else [DEFAULT_LATENCY])]
            points += [Point(policy=policy, threshold=threshold) for threshold in thresholds]
    return list(dict.fromkeys(points))


def bracketing_points(
    calibrations: Sequence[Calibration], settings: SearchSettings, bounds: Mapping[str, tuple[float, float]], on: str
) -> list[Point]:
    """For each calibrated policy, a point below each direction's NoSE bounds and one above, in AL or LAAL."""
    points = []
    for policy in dict.fromkeys(calibration.policy for calibration in calibrations):
        latencies = []
        for direction, (low, high) in bounds.items():
            calibration = best_calibration(calibrations, policy, direction, settings)
            assert calibration is not None
            for lag in (
                low - BRACKET_SECONDS - BRACKET_SHARE * abs(low),
                high + BRACKET_SECONDS + BRACKET_SHARE * high,
            ):
                latencies.append(calibration.latency_for(lag) if on == "AL" else lag)
        points += [Point(policy=policy, latency=max(0.01, round(pick(latencies), 2))) for pick in (min, max)]
    return points


@dataclass(frozen=True)
class Evaluation:
    translator: StreamingTranslator
    engine: Engine
    points: Sequence[Point]
    timed: bool = False

    def tracks_for(self, utterance: Utterance) -> list[Track]:
        return [
            self.translator.track(p.policy, utterance.direction, self.engine.settings, p.latency, p.threshold)
            for p in self.points
        ]

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Whatever can be refused is refused before the long part starts."""
        check_translations(utterances)
        for utterance in utterances:
            prompt_for(self.engine, utterance)
            self.tracks_for(utterance)
            utterance.read(any_length=True)

    def translate(self, utterances: Sequence[Utterance]) -> list[list[Instance]]:
        """For each clip, what each point wrote."""
        return list((timed_sweep if self.timed else sweep)(self.engine, utterances, self.tracks_for, "decoding"))

    def write(self, utterances: Sequence[Utterance], rows: Sequence[Sequence[Instance]], folder: Path) -> None:
        """A SimulEval folder for each point, and last the file that lists them."""
        if self_referenced := not utterances[0].translation:
            rows = [[instance.against(row[0].prediction) for instance in row] for row in rows]
        (folder / DECODED).unlink(missing_ok=True)
        for point, instances in zip(self.points, zip(*rows, strict=True), strict=True):
            write_folder(folder / point.folder, instances)
        by_direction = {utterance.direction: utterance for utterance in utterances}
        for utterance in by_direction.values():
            self.tracks_for(utterance)  # for the notes, which another process may have met
        Decoded(
            model=self.translator.name,
            profile=self.translator.profile,
            search=f"{self.engine.settings}, {self.translator.arithmetic.precision}",
            directions=sorted(by_direction),
            self_referenced=self_referenced,
            timed=self.timed,
            points=list(self.points),
            notes=self.translator.notes,
        ).write(folder / DECODED)
