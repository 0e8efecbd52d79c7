"""All the figures of one log."""

import math
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.latency import corpus_latency


def score(instances: Sequence[Instance]) -> dict[str, Any]:
    """Quality, then latency in ms (None where undefined), then counts. Latency leaves out the `empty` outputs."""
    hypotheses = [instance.prediction.strip() for instance in instances]
    references = [[instance.reference for instance in instances]]
    bleu, chrf = BLEU(), CHRF()
    return {
        "BLEU": bleu.corpus_score(hypotheses, references).score,
        "chrF": chrf.corpus_score(hypotheses, references).score,
        **{name: None if math.isnan(value) else value for name, value in corpus_latency(instances).items()},
        "utterances": len(instances),
        "empty": hypotheses.count(""),
        "BLEU_signature": str(bleu.get_signature()),
        "chrF_signature": str(chrf.get_signature()),
    }


def self_bleu(instances: Sequence[Instance], offline: Sequence[Instance]) -> float:
    """BLEU with the model's own offline output as the reference."""
    return BLEU().corpus_score([i.prediction for i in instances], [[i.prediction for i in offline]]).score
