"""Decoding a test set at many operating points into SimulEval folders."""

from collections.abc import Sequence
from pathlib import Path

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.scoring.instances import write_folder
from espnet2_reina.scoring.results import DECODED, Decoded, Point
from espnet2_reina.streaming.engine import Engine, Track
from espnet2_reina.streaming.settings import DEFAULT_LATENCY
from espnet2_reina.streaming.sweep import prompt_for, sweep
from espnet2_reina.streaming.translator import StreamingTranslator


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


def decode(
    translator: StreamingTranslator,
    engine: Engine,
    utterances: Sequence[Utterance],
    points: Sequence[Point],
    folder: Path,
) -> Decoded:
    """Write a SimulEval folder for each point, and last the file that lists them."""

    def tracks_for(utterance: Utterance) -> list[Track]:
        return [
            translator.track(point.policy, utterance.direction, engine.settings, point.latency, point.threshold)
            for point in points
        ]

    untranslated = [utterance.id for utterance in utterances if not utterance.translation]
    if 0 < len(untranslated) < len(utterances):
        raise UserError(f"{untranslated[0]} has no translation; give every clip one, or none for self-BLEU")
    # Whatever can be refused is refused before the long part starts.
    for utterance in utterances:
        prompt_for(engine, utterance)
        tracks_for(utterance)
        utterance.read()
    folder.mkdir(parents=True, exist_ok=True)

    rows = list(sweep(engine, utterances, tracks_for, "decoding"))
    if untranslated:
        rows = [[instance.against(row[0].prediction) for instance in row] for row in rows]
    (folder / DECODED).unlink(missing_ok=True)
    for point, instances in zip(points, zip(*rows, strict=True), strict=True):
        write_folder(folder / point.folder, instances)
    decoded = Decoded(
        model=translator.name,
        profile=translator.profile,
        search=str(engine.settings),
        directions=sorted({utterance.direction for utterance in utterances}),
        self_referenced=bool(untranslated),
        points=list(points),
        notes=translator.notes,
    )
    decoded.write(folder / DECODED)
    return decoded
