import math

import pytest
import torch

from espnet2_reina.models.losses import ReinaLoss
from espnet2_reina.models.policy_network import TransformerPolicy

REAL = torch.tensor([[True, True, True], [True, False, False]])
SCORES = torch.tensor([[2.0, 0.0, 1.0], [-1.0, 0.0, 0.0]])
GAIN = torch.tensor([[3.0, 1.0, 1.0], [-1.0, 0.0, 0.0]])


def test_values_worked_out_by_hand():
    # The real gains 3, 1, 1, -1 have mean 1 and deviation sqrt(2), so they standardise to sqrt(2), 0, 0, -sqrt(2).
    policy = -(2 * math.sqrt(2) + math.sqrt(2)) / 4
    monotonicity = ((2 - 0 - 0.5) + (2 - 1 - 0.5)) / 4
    l2 = (4 + 0 + 1 + 1) / 4
    loss, terms = ReinaLoss()(SCORES, GAIN, REAL)
    assert [term.item() for term in terms.values()] == pytest.approx([policy, monotonicity, l2])
    assert loss.item() == pytest.approx(policy + monotonicity + 0.05 * l2)


@pytest.mark.parametrize("filler", [1e6, -1e6, math.nan])
def test_padding_counts_in_no_term_and_gets_no_gradient(filler):
    scores = SCORES.masked_fill(~REAL, filler).requires_grad_()
    loss, terms = ReinaLoss()(scores, GAIN.masked_fill(~REAL, filler), REAL)
    loss.backward()
    assert terms == ReinaLoss()(SCORES, GAIN, REAL)[1]
    assert scores.grad[~REAL].tolist() == [0, 0]


def test_training_raises_the_score_where_waiting_helps():
    scores = torch.zeros(2, 3, requires_grad=True)
    ReinaLoss()(scores, GAIN, REAL)[0].backward()
    assert scores.grad[0, 0] < 0 < scores.grad[1, 0]


def test_equal_gains_teach_nothing():
    assert ReinaLoss()(SCORES, torch.full((2, 3), 0.25), REAL)[1]["loss_policy"] == 0


@pytest.mark.parametrize("gradients", [True, False])  # torch takes another code path without them
def test_a_score_sees_no_later_state_and_no_padding(gradients):
    torch.manual_seed(0)
    network = TransformerPolicy(24, width=16).eval()
    states = torch.randn(2, 7, 24)
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(network(states)[:1, :4], network(states[:1, :4]))
        assert not torch.allclose(network(states)[:, 3], network(states[:, 3:])[:, 0])


def test_the_papers_policy_has_six_million_parameters_and_can_end_in_a_sigmoid():
    network = TransformerPolicy(512, output="sigmoid")
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6, 1) == 6.3
    scores = network(torch.randn(3, 5, 512))
    assert ((scores > 0) & (scores < 1)).all()
