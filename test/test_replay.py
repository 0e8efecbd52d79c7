"""The cues, the networks that read them, and the losses on whole passes."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from espnet2_reina import UserError
from espnet2_reina.models import cues
from espnet2_reina.models.base_model import Evidence
from espnet2_reina.models.losses import ReinaLoss
from espnet2_reina.models.mlp_policy import MlpPolicy
from espnet2_reina.models.passes import CutPass, cut_passes, make_example
from espnet2_reina.models.policy_network import TransformerPolicy
from espnet2_reina.models.replay_loss import END_WAIT_SECONDS, ReplayLoss, write_chances
from espnet2_reina.scoring.lag_saving import lag_saving
from espnet2_reina.scoring.teacher_forced import Trace, replay
from espnet2_reina.streaming.policies.reina import Reina
from espnet2_reina.streaming.prefix_tree import PrefixTree
from espnet2_reina.streaming.round_search import Query


def cut(heard, wrong, total=2.0, gain=None, ahead=None):
    rows, samples = torch.zeros(len(wrong)), (torch.tensor(round(16000 * seconds)) for seconds in (heard, total))
    gain, ahead = (rows if given is None else torch.tensor(given) for given in (gain, ahead))
    return CutPass(*[rows] * 7, gain, torch.tensor(0), *samples, wrong=torch.tensor(wrong).bool(), ahead=ahead)


@pytest.mark.parametrize("seed", range(5))
def test_with_decisive_scores_the_soft_replay_is_the_real_one(seed):
    rng = np.random.default_rng(seed)
    scores = rng.choice([-30.0, 30.0], (6, 9), p=[0.75, 0.25])
    delays, _ = replay(Trace(np.arange(6.0), 6.0, scores, np.zeros((6, 9), bool)), np.zeros(1))
    chances = write_chances(torch.tensor(scores[None]).float(), torch.zeros(1))[0, 0]
    torch.testing.assert_close(chances, torch.tensor(np.arange(6)[:, None] == delays).float(), atol=1e-4, rtol=0)


def test_write_chances_worked_out_by_hand():
    # Every decision is a coin. The second token is written at the second chunk from before the first, or from after it.
    expected = [[1 / 2, 1 / 4], [1 / 4, 1 / 2 * 1 / 4 + 1 / 4 * 1 / 2]]
    torch.testing.assert_close(write_chances(torch.zeros(1, 2, 2), torch.zeros(1))[0, 0], torch.tensor(expected))


@pytest.mark.parametrize("filler", [0.0, -1e3])
def test_the_replay_loss_prices_wrong_tokens_against_lag_whatever_the_padding(filler):
    clips = [[cut(0.5, [0, 1, 1]), cut(1.0, [0, 0, 1])], [cut(1.5, [1])]]
    write, read = -30.0, 30.0
    scores = torch.tensor([[write, write, read], [read, read, read], [read, filler, filler]])
    loss, terms = ReplayLoss(prices=[0.1], wrong_weight=0).on_passes(scores, clips)
    saved = (2 / 3 * (1.5 + END_WAIT_SECONDS) + 0) / 2
    assert [terms["wrong"].item(), terms["saved"].item()] == pytest.approx([1 / 4, saved])
    assert loss.item() == pytest.approx(1 / 4 / 0.1 - saved)


def test_the_replay_loss_teaches_to_write_right_tokens_and_to_read_before_wrong_ones():
    scores = torch.full((1, 2), -1.5, requires_grad=True)
    ReplayLoss(wrong_weight=0).on_passes(scores[:, :1], [[cut(0.5, [0])]])[0].backward()
    ReplayLoss(wrong_weight=0).on_passes(scores[:, 1:], [[cut(0.5, [1])]])[0].backward()
    assert scores.grad[0, 1] < 0 < scores.grad[0, 0]


def test_only_tokens_up_to_the_second_wrong_one_are_reachable():
    own = cut(1.0, [0, 1, 0, 1, 0, 1], gain=[0.0, 2.0, 1.0, 3.0, 9.0, 9.0])
    scores = torch.arange(6.0)[None]
    expected, _ = ReinaLoss()(scores[:, :4], own.gain[None, :4], torch.ones(1, 4).bool())
    assert ReinaLoss(reachable_only=True).on_passes(scores, [[own]])[0] == expected
    with pytest.raises(UserError, match="--stage 7"):
        ReinaLoss(reachable_only=True).on_passes(scores, [[replace(own, wrong=None)]])


def test_the_alignment_loss_says_read_before_a_tokens_time_and_write_after_it():
    scores, own = torch.zeros(1, 3, requires_grad=True), cut(1.0, [0, 0, 0], ahead=[-1.0, 0.0, 1.0])
    loss, terms = ReinaLoss(alignment_weight=2.0).on_passes(scores, [[own]])
    loss.backward()
    assert [terms["loss_alignment"].item(), loss.item()] == pytest.approx([math.log(2), 2 * math.log(2)])
    assert scores.grad[0].sign().tolist() == [1, 0, -1]


def test_the_time_code_makes_the_score_depend_on_the_seconds_heard():
    torch.manual_seed(0)
    early, late = (Evidence(torch.ones(2, 8), torch.zeros(2, frames), torch.zeros(1)) for frames in (50, 150))
    for time_code in (False, True):
        scores = TransformerPolicy(8, width=8, time_code=time_code).eval().score([early, late], "cpu")
        assert scores[0].allclose(scores[1]) != time_code


def test_cues_worked_out_by_hand():
    log_probs = torch.tensor([[0.5, 0.25, 0.25, 0.0]]).log()
    top, odds, inside_odds, margin, entropy, end = cues.confidence(log_probs, torch.tensor([0, 1, 1, 0]).bool(), 3)[0]
    assert [top, odds, inside_odds, end] == pytest.approx([0.5, 0, 0, -2], abs=1e-6)
    assert [margin, entropy] == pytest.approx([math.log1p(math.log(2)), 0.75 * math.log(2)])

    attention = torch.zeros(1, 60).index_fill_(1, torch.tensor([39]), 0.9)  # 20 frames back, and a tenth on the padding
    expected = [*[math.log(3)] * 4, -2, -2, 2, 2, 2, 1, math.log10(90)]
    assert cues.focus(attention)[0].tolist() == pytest.approx(expected, abs=1e-3)
    assert cues.end_spans([30, 70], torch.zeros(2, 80, 4)).sum(2)[:, 0].tolist() == [[50, 10, 15, 5], [10, 10, 15, 25]]


@torch.inference_mode()
@pytest.mark.parametrize("kind", ["mlp", "transformer"])
def test_a_stream_scores_a_token_as_training_did(tiny, clips, kind):
    torch.manual_seed(0)
    base, decoder = tiny.base, tiny.base.decoder
    options = {"width": 8, "time_code": True, "confidence": True, "attention": True}
    network = (
        MlpPolicy(decoder.n_heads, first_impatience=1.0)
        if kind == "mlp"
        else TransformerPolicy(decoder.width, **options)
    )
    policy = Reina(base, network.eval())
    example = make_example(base.tokenizer, clips[0], lambda _: [16000, 40000])
    passes = cut_passes(base, [example])

    tree = PrefixTree(base, base.encode([example.waveform[:size] for size in example.cuts]))
    for n_tokens in range(5):
        prefix = (*example.prompt, *example.label[:n_tokens])
        tree.grow({0: [prefix], 1: [prefix]})
        tree.log_probs([(0, prefix)], cued=[(0, prefix), (1, prefix)])
        shortest = Query(0, prefix, len(example.prompt), False, False).shortest(policy)
        streamed = [own[-1] for own in policy.scores([tree.evidence(row, prefix, shortest, True) for row in (0, 1)])]
        torch.testing.assert_close(streamed, [row[n_tokens] for row in policy.scores(passes)], atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("options", "urgencies"), [({}, [0, 0.1 * 4 * 2]), ({"impatience": 0.0, "first_impatience": 0.5}, [0.5 * 2, 0])]
)
def test_a_token_grows_more_urgent_after_a_second_and_the_first_one_after_two(tiny, options, urgencies):
    network = MlpPolicy(1, head_width=0, **options).eval()
    attention = torch.eye(200)[[175, 50]]  # 4 s are heard, and the tokens were spoken at 3.5 s and at 1 s
    given = [Evidence(*[attention] * 3, confidence=torch.zeros(2, cues.N_CONFIDENCE), focus=cues.focus(attention))]
    (scores,) = Reina(tiny.base, network).scores(given)
    assert (network.score(given, "cpu")[0] - scores).tolist() == pytest.approx(urgencies)


def test_lag_saving_is_measured_against_the_best_rival_at_each_lag():
    rival = np.array([[1.0, 10], [4.0, 40]])
    assert lag_saving(rival * [0.75, 1], [rival, rival * [2, 1]], 1.5, 3) == pytest.approx(0.25)
    assert lag_saving(rival[::-1] * [1.1, 1], [rival], 1.5, 3) == pytest.approx(-0.1)
    # A dip in a curve is noise, and is levelled.
    assert lag_saving(np.array([[1.0, 20], [2.0, 40], [3.0, 20], [4.0, 50]]), [rival], 2.5, 2.5) == pytest.approx(0.4)
