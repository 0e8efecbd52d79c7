"""All the figures of one log."""

import math
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import CHRF

from espnet2_reina.scoring.conventions import DEFAULT_CONVENTIONS, Conventions
from espnet2_reina.scoring.foreign_logs import END_MARK, includes_compute
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.latency import METRICS, corpus_latency, utterance_latency

# OmniSTEval's limit, in percentage points.
DEGENERACY_LIMIT = 20


def score(
    instances: Sequence[Instance], conventions: Conventions = DEFAULT_CONVENTIONS, asked: float | None = None
) -> dict[str, Any]:
    """Quality, latency in ms and counts; None where undefined. `asked` is the latency aimed for, in seconds."""
    hypotheses = [conventions.compared(instance.prediction) for instance in instances]
    references = [[conventions.compared(instance.reference) for instance in instances]]
    chrf, latency = CHRF(), corpus_latency(instances, conventions)
    figures = {
        "BLEU": conventions.bleu.corpus_score(hypotheses, references).score,
        "chrF": chrf.corpus_score(hypotheses, references).score,
        **latency,
        **_computation_aware(instances, conventions),
        **_degeneracy(instances, conventions),
        "read_loop_percent": _read_loop_percent(instances, asked),
        "forced_words": sum(len(instance.forced) for instance in instances),
        "utterances": len(instances),
        "empty": sum(not instance.delays for instance in instances),
        "latency_unit": conventions.unit,
        "BLEU_signature": conventions.signed(conventions.bleu.get_signature()),
        "chrF_signature": conventions.signed(chrf.get_signature()),
    }
    if any(instance.prediction.endswith(END_MARK) for instance in instances):
        bare = [conventions.compared(instance.prediction.removesuffix(END_MARK)) for instance in instances]
        figures["BLEU_without_end_marks"] = conventions.bleu.corpus_score(bare, references).score
    if all(instance.has_text_source for instance in instances):
        figures |= {"delay_unit": "source word", "read_loop_percent": None}
    return {name: None if value != value else value for name, value in figures.items()}


def self_bleu(instances: Sequence[Instance], offline: Sequence[Instance], conventions: Conventions) -> float:
    """BLEU with the model's own offline output as the reference."""
    hypotheses, references = ([conventions.compared(i.prediction) for i in log] for log in (instances, offline))
    return conventions.bleu.corpus_score(hypotheses, [references]).score


def _computation_aware(instances: Sequence[Instance], conventions: Conventions) -> dict[str, float]:
    """_CA adds all compute so far to a delay, as SimulEval does. _felt lets the model work while the speaker talks."""
    figures: dict[str, float] = {}
    for suffix, field in (("CA", "elapsed"), ("felt", "felt")):
        latency = dict.fromkeys(METRICS, math.nan)
        if all(includes_compute(getattr(i, field), i.delays) and not i.shared_compute for i in instances):
            timed = [i.model_copy(update={"delays": getattr(i, field)}) for i in instances]
            latency = corpus_latency(timed, conventions)
        figures |= {f"{metric}_{suffix}": value for metric, value in latency.items()}
    compute = sum(math.nan if instance.compute is None else instance.compute for instance in instances)
    return figures | {"compute_per_second": compute / (sum(i.source_length for i in instances) or math.nan)}


def _degeneracy(instances: Sequence[Instance], conventions: Conventions) -> dict[str, Any]:
    """A policy that writes one word and then waits has a low YAAL, and far fewer early words than that implies."""
    early = [delay < instance.source_length for instance in instances for delay in instance.delays]
    observed = 100 * sum(early) / len(early) if early else math.nan
    spans = [(i.source_length, row["YAAL"]) for i in instances if "YAAL" in (row := utterance_latency(i, conventions))]
    expected = 100 * sum(max(0, length - yaal) for length, yaal in spans) / (sum(s[0] for s in spans) or math.nan)
    return {
        "early_percent": observed,
        "expected_early_percent": expected,
        "degeneracy": expected - observed,
        "degenerate": abs(expected - observed) > DEGENERACY_LIMIT,
    }


def _read_loop_percent(instances: Sequence[Instance], asked: float | None) -> float:
    """Of the utterances longer than twice the latency asked for, those with no word before their end.

    A first word that the lag cap wrote does not count as one.
    """
    long = [instance for instance in instances if asked and instance.source_length > 2000 * asked]
    loops = sum(0 in i.forced or min(i.delays, default=math.inf) >= i.source_length for i in long)
    return 100 * loops / len(long) if long else math.nan
