"""Faint speech beside loud speech, and on a constant offset."""

import numpy as np
import pytest
from sacrebleu import sentence_chrf

from espnet2_reina.data.audio import Audio
from espnet2_reina.streaming.state import joined

RATE = 16000


def translate(translator, samples, policy):
    return list(translator.stream("fr", policy=policy).play(Audio(samples.astype(np.float32), RATE)))


@pytest.mark.parametrize("policy", ["reina", "offline"])
@pytest.mark.parametrize(("drop", "offset"), [(45, 0), (40, 0.05)])
def test_a_faint_sentence_after_a_loud_one_is_translated(tiny, prompts, policy, drop, offset):
    loud, faint = (prompts[name].read().samples for name in ("fr-agent-pass", "fr-confbridge-lock-no-join"))
    # A door slams at the end of the first, and the second is short.
    loud, faint = np.append(loud, 0.9), faint[: 3 * RATE]
    words = translate(tiny, np.concatenate([loud, np.zeros(8000), faint * 10 ** (-drop / 20)]) + offset, policy)
    level = translate(tiny, np.concatenate([loud, np.zeros(8000), faint]), policy)
    late = [joined(word for word in own if word.spoken > len(loud) / RATE) for own in (words, level)]
    assert len(late[1].split()) > 5 and sentence_chrf(late[0], [late[1]]).score > 50


def test_a_faint_sentence_on_an_offset_is_translated(tiny, prompts):
    faint = 0.003 * prompts["fr-confbridge-lock-no-join"].read().samples
    plain, raised = (joined(translate(tiny, faint + offset, "offline")) for offset in (0, 0.05))
    assert sentence_chrf(raised, [plain]).score > 70


@pytest.mark.parametrize("level", [0.03, 0.001, 0.0001])
def test_noise_after_loud_speech_adds_no_words(tiny, clips, level):
    speech = np.pad(clips[0].read().samples, (0, 2 * RATE))
    noise = level * np.random.default_rng(0).standard_normal(8 * RATE) + 0.05
    assert translate(tiny, np.concatenate([speech, noise]), "reina") == translate(tiny, speech, "reina") != []
