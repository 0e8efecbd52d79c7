"""A few numbers on how sure the model is of its next token, and on where it listens. Distances are in frames."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

N_CONFIDENCE, N_FOCUS = 6, 11
# Each head's attention is summed over the padding, and between these distances from the end of the audio.
SPAN_EDGES = (0, 10, 25, 50)
WINDOWS = (5, 12, 25, 50, 100)
QUANTILES = (0.5, 0.1, 0.9)
FRAMES_PER_UNIT = 10
LEAST_SHARE = 1e-4


def log_share(share: Tensor) -> Tensor:
    """From -2 to 2, so that a network needs no statistics of its inputs."""
    return (share.clamp(min=0) + LEAST_SHARE).log10() + 2


def confidence(log_probs: Tensor, inside_word: Tensor, end_token: int) -> Tensor:
    """[N, N_CONFIDENCE] of log-probabilities [N, vocabulary]."""
    probs = log_probs.exp()
    first, second = log_probs.topk(2).values.unbind(1)
    top, inside = first.exp(), probs @ inside_word.to(probs.dtype)
    entropy = -(probs * log_probs.nan_to_num(neginf=0)).sum(1)
    odds = [(log_share(share) - log_share(1 - share)) / 2 for share in (top, inside)]
    return torch.stack([top, *odds, (first - second).log1p(), entropy / 2, log_share(probs[:, end_token])], 1)


def focus(attention: Tensor) -> Tensor:
    """[N, N_FOCUS] of the attention [N, audio frames]: how far back it lies, and its shares near and past the end."""
    newest_first = attention.flip(1)
    on_audio, (peak, at) = attention.sum(1, keepdim=True), newest_first.max(1, keepdim=True)
    recent = newest_first.cumsum(1) / on_audio.clamp(min=1e-9)
    distances = [*((recent < quantile).sum(1, keepdim=True) for quantile in QUANTILES), at]
    shares = [recent[:, [min(window, attention.shape[1]) - 1 for window in WINDOWS]], 1 - on_audio, peak]
    return torch.cat([(torch.cat(distances, 1) / FRAMES_PER_UNIT).log1p(), log_share(torch.cat(shares, 1))], 1)


def attended_frames(attention: Tensor) -> Tensor:
    """The median of each row of [N, audio frames]. A peak would jump to any frame that soaks up attention."""
    summed = attention.cumsum(-1)
    return (summed < summed[:, -1:] / 2).sum(-1)


def end_spans(audio_frames: Sequence[int], like: Tensor) -> Tensor:
    """[B, 1, T, spans] for an encoding [B, T, D]: 1 where a frame is in a span."""
    back = torch.tensor(audio_frames)[:, None, None] - torch.arange(like.shape[1])
    spans = [back <= 0, *((near < back) & (back <= far) for near, far in pairwise(SPAN_EDGES))]
    return torch.stack(spans, -1).to(like)
