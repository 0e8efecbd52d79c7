"""How other systems' SimulEval logs differ from ours."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from espnet2_reina.errors import UserError

END_MARK = "</s>"
ROUNDING_MS = 1
# Longer than a word of Chinese, Japanese, Thai, Lao, Burmese or Khmer that a segmenter has cut out.
UNSPACED_RUN = re.compile("[\u3040-\u30ff\u3400-\u9fff]{7}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{20}")


def refuse_other_kinds(record: dict[str, Any]) -> None:
    if record.keys() & {"durations", "intervals"}:
        raise UserError("this is a log of speech output, whose predictions are audio files; only text is scored here")
    if "prediction_spm" in record:
        raise UserError("this log has a delay for each SentencePiece piece; run SimulEval by word or by character")


def refuse_unspaced_words(references: Sequence[str]) -> None:
    """Counted by word, each such reference would be one word long."""
    if 2 * sum(bool(UNSPACED_RUN.search(reference)) for reference in references) > len(references):
        raise UserError("the references are in a script without spaces; name their language, as in --target-lang zh")


def includes_compute(times: Sequence[float], delays: Sequence[float]) -> bool:
    """Whether there is a time for each word, and none before its audio. Logs that measured none have zeros."""
    return len(times) == len(delays) and all(
        time >= delay - ROUNDING_MS for time, delay in zip(times, delays, strict=True)
    )


def adds_up_compute(elapsed: Sequence[float], delays: Sequence[float]) -> bool:
    """Whether `elapsed` is SimulEval's: each delay plus all the compute so far."""
    compute = [time - delay for time, delay in zip(elapsed, delays, strict=True)]
    return all(before <= after + ROUNDING_MS for before, after in pairwise(compute))


def without_end_mark(record: dict[str, Any]) -> dict[str, Any]:
    """SimulEval 1.0 logs the end of a translation as one more unit, with a delay of its own."""
    prediction = record.get("prediction")
    if not isinstance(prediction, str) or not prediction.rstrip().endswith(END_MARK):
        return record
    times = {key: record[key][:-1] for key in ("delays", "elapsed", "felt") if isinstance(record.get(key), list)}
    return record | times | {"prediction": prediction.rstrip().removesuffix(END_MARK).rstrip()}


def by_character(record: dict[str, Any]) -> dict[str, Any]:
    """SimulEval 1.0 also puts a space between every two characters."""
    bare = without_end_mark(record)
    if bare is record:
        return record
    units = bare["prediction"].split()
    return bare | {"prediction": "".join(units)} if all(len(unit) == 1 for unit in units) else bare
