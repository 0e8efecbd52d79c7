"""Each baseline does what its paper says."""

import math

import numpy as np
import pytest
import torch
from conftest import run_tracks, unguarded

from espnet2_reina.data.audio import Audio
from espnet2_reina.models.base_model import Evidence
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.models.losses import DivergenceLoss
from espnet2_reina.streaming.policies.dig_sst import DigSst
from espnet2_reina.streaming.state import Track
from espnet2_reina.streaming.sweep import sweep, timed_sweep


def evidence(attention):
    attention = torch.as_tensor(attention)
    return Evidence(torch.zeros(len(attention), 4), attention, torch.zeros(len(attention) - 1, dtype=torch.long))


def scripted(tiny, monkeypatch, track, text_at, chunk, seconds):
    """The words and delays of a model whose translation of the first s seconds is text_at(s)."""
    tokenizer, engine = tiny.base.tokenizer, unguarded(tiny, chunk=chunk)

    def continuations(tree, queries, _):
        heard = tree.evidence(0, queries[0].prefix, 4).attention.shape[1] / 50
        script = [*tokenizer.encode(text_at(heard)), tokenizer.end]
        return {query: [(script[min(len(query.prefix) - 4, len(script) - 1)], -0.1)] for query in queries}

    monkeypatch.setattr(engine, "_continuations", continuations)
    silence = Audio(np.zeros(int(16000 * seconds), np.float32), 16000)
    run_tracks(engine, silence, track)
    return [(word.text, round(word.delay, 2)) for word in track.words]


def test_wait_k_reads_k_units_and_then_writes_a_whole_word_for_each(tiny, monkeypatch):
    track = Track(tiny.policy("wait-k"), -3)
    words = scripted(tiny, monkeypatch, track, lambda _: "An unbelievably sesquipedalian word ends it", 0.28, 1.8)
    assert [delay for _, delay in words] == [0.84, 1.12, 1.4, 1.68, 1.8, 1.8]


def test_local_agreement_commits_the_whole_words_that_two_rounds_share(tiny, monkeypatch):
    texts = {1: "The cat", 2: "The catamaran sails", 3: "The catamaran sails away", 3.2: "The catamaran sails home"}
    words = scripted(tiny, monkeypatch, Track(tiny.policy("local-agreement"), -1), texts.__getitem__, 0.5, 3.2)
    assert words == [("The", 2), ("catamaran", 3), ("sails", 3), ("home", 3.2)]


def test_local_agreements_rounds_can_fall_between_multiples_of_the_chunk(tiny):
    assert [n for n in range(1, 10) if tiny.policy("local-agreement").listens(-0.75, n, 0.5)] == [2, 3, 5, 6, 8, 9]


def test_alignatt_reads_when_the_peak_is_among_the_last_f_frames(tiny):
    rows = evidence([[0.5, 0.1, 0.1, 0.3], [0.1, 0.1, 0.6, 0.2], [0.1, 0.3, 0.1, 0.5]])
    assert (tiny.policy("alignatt").scores([rows])[0] > -2).tolist() == [False, True, True]
    assert tiny.policy("alignatt", {"drop_last_frame": True}).scores([rows])[0].tolist() == [-2, 0, -1]


def test_edatt_scores_the_last_frames_share_of_the_attention_on_the_audio(tiny):
    (scores,) = tiny.policy("edatt", {"window_seconds": 0.04}).scores([evidence([[0.2, 0.1, 0.05, 0.05]])])
    assert scores.tolist() == pytest.approx([0.25])


def test_dig_sst_waits_at_first_and_writes_when_it_is_k_units_ahead(tiny):
    class Constant(AbsPolicyNetwork):
        impatience = 1.0  # which is REINA's, and must not reach DiG-SST

        def forward(self, states):
            return torch.full(states.shape[:2], 0.5)

    policy = DigSst(tiny.base, Constant()).with_options({"most_units_ahead": 3})
    early, later = policy.scores([evidence(torch.ones(4, 25)), evidence(torch.ones(4, 60))])
    assert early.tolist() == [math.inf] * 4
    assert later.tolist() == [-math.inf, -math.inf, 0.5, 0.5]  # four units are heard


@pytest.mark.parametrize(
    ("divergence", "expected"), [("kl", 0.8 * math.log(1.6) + 0.2 * math.log(0.4)), ("cosine", 1 - 0.5 / 0.34**0.5)]
)
def test_dig_ssts_targets(divergence, expected):
    partial, whole = torch.tensor([[[0.5, 0.5], [0.3, 0.7]], [[0.8, 0.2], [0.3, 0.7]]]).log()
    assert DivergenceLoss(divergence).targets(partial, whole, None).tolist() == pytest.approx([expected, 0], abs=1e-6)


def test_timing_changes_no_word_and_a_listener_waits_less_than_all_the_compute(tiny, clips, monkeypatch):
    def tracks(_):
        return [Track(tiny.policy("wait-k"), -3), Track(tiny.policy("offline"), 0)]

    (shared,) = sweep(unguarded(tiny), clips[:1], tracks, "")
    # Every round takes 0.2 s.
    monkeypatch.setattr("espnet2_reina.streaming.engine.time", Clock())
    ((streamed, offline),) = timed_sweep(unguarded(tiny), clips[:1], tracks, "")
    assert [(i.prediction, i.delays) for i in shared] == [(i.prediction, i.delays) for i in (streamed, offline)]
    assert offline.compute == pytest.approx(200)
    assert streamed.compute == pytest.approx(200 * (streamed.source_length // 500 + 1))
    first = streamed.delays[0]
    assert (streamed.felt[0], streamed.elapsed[0]) == pytest.approx((first + 200, first + 200 * first / 500))


class Clock:
    now = 0.0

    def perf_counter(self):
        self.now += 0.2
        return self.now
