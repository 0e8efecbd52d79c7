"""A loss on what a stream would do: it trains the trade of wrong tokens for lag itself."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from typeguard import typechecked

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.errors import UserError
from espnet2_reina.models.interfaces import AbsPassLoss

if TYPE_CHECKING:
    from espnet2_reina.models.passes import CutPass

# The rungs' thresholds are spread over these scores, and a score one below a threshold is written 88% of the time.
LOWEST_THRESHOLD, HIGHEST_THRESHOLD, SHARPNESS = -3.0, 0.0, 2.0
# Stand-ins for "never" whose sums stay finite.
NEVER_WRITE, LEAST_LOG, NO_CHANCE = 50.0, -20.0, -60.0
# A stream learns this much later that the speech has ended.
END_WAIT_SECONDS = 0.45


class ReplayLoss(AbsPassLoss):
    """Over several thresholds, the mean of: the expected share of wrong tokens / its price + the expected delay.

    A price is the share of wrong tokens that a second less of lag is worth.
    """

    whole_clips = True

    @typechecked
    def __init__(self, prices: Sequence[float] = (0.03, 0.06, 0.12, 0.25), wrong_weight: float = 0.3) -> None:
        """`wrong_weight` is that of a cross-entropy on whether a reachable token is wrong, which steadies training."""
        super().__init__()
        if not prices or min(prices) <= 0:
            raise UserError("prices must be positive numbers")
        self.prices = sorted(prices)
        self.wrong_weight = wrong_weight

    def on_passes(self, scores: Tensor, clips: Sequence[Sequence["CutPass"]]) -> tuple[Tensor, dict[str, Tensor]]:
        def by_clip(rows: Tensor, padding: float) -> Tensor:
            return pad_sequence(list(rows.split([len(cuts) for cuts in clips])), True, padding)

        cuts, scores = [cut for own in clips for cut in own], scores.float()
        wrong = pad_sequence([cut.field("wrong") for cut in cuts], True).to(scores)
        reachable = pad_sequence([cut.reachable for cut in cuts], True).to(scores.device)
        lengths = torch.tensor([len(cut.label) for cut in cuts], device=scores.device)
        real = torch.arange(scores.shape[1], device=scores.device) < lengths[:, None]
        early = scores.new_tensor([int(cut.total_samples - cut.heard_samples) for cut in cuts]) / SAMPLE_RATE

        thresholds = torch.linspace(LOWEST_THRESHOLD, HIGHEST_THRESHOLD, len(self.prices)).to(scores)
        written = write_chances(by_clip(scores.masked_fill(~real, NEVER_WRITE), NEVER_WRITE), thresholds)
        n_tokens = by_clip(lengths, 0)[:, 0]
        wrong_share = (written * by_clip(wrong, 0)).sum((1, 2, 3)) / n_tokens.sum()
        saved = ((written.sum(3) * by_clip(early + END_WAIT_SECONDS, 0)).sum(2) / n_tokens).mean(1)
        replay = (wrong_share / scores.new_tensor(self.prices) - saved).mean()
        steadying = functional.binary_cross_entropy_with_logits(scores[reachable], wrong[reachable])
        terms = {"loss_replay": replay, "loss_wrong": steadying}
        return replay + self.wrong_weight * steadying, terms | {"wrong": wrong_share.mean(), "saved": saved.mean()}


def write_chances(scores: Tensor, thresholds: Tensor) -> Tensor:
    """[K, B, C, N] from scores [B, C, N]: how likely token n is to be written at chunk c, under each soft threshold."""
    urge = SHARPNESS * (thresholds[:, None, None, None] - scores)
    log_write = functional.logsigmoid(urge).clamp(min=LEAST_LOG)
    runs = functional.pad(log_write.cumsum(-1), (1, -1))
    waiting = torch.full_like(urge[:, :, 0], NO_CHANCE)  # the log-probability of standing before each token
    waiting[..., 0] = 0
    reached = []
    for run, log_read in zip(runs.unbind(2), functional.logsigmoid(-urge).unbind(2), strict=True):
        reached.append(run + (waiting - run).logcumsumexp(-1))
        waiting = reached[-1] + log_read
    return (torch.stack(reached, 2) + log_write).exp()
