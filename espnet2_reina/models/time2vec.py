"""Time2Vec (Kazemi et al., 2019): a learned code of time, with one linear dimension and the rest periodic."""

import math
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

# The periods start evenly spread on a log scale, from a few frames to twice the longest clip.
SHORTEST_PERIOD_SECONDS = 0.2
LONGEST_PERIOD_SECONDS = 60.0


class Time2Vec(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        periods = torch.logspace(math.log10(LONGEST_PERIOD_SECONDS), math.log10(SHORTEST_PERIOD_SECONDS), width)
        self.frequency = nn.Parameter(2 * math.pi / periods)
        self.phase = nn.Parameter(torch.arange(width) % 2 * math.pi / 2)

    def forward(self, seconds: Tensor) -> Tensor:
        """Times [T] to codes [T, D]. In float32: 16 bits cannot hold an angle of hundreds of radians."""
        angles = seconds[:, None] * self.frequency + self.phase
        return torch.cat([angles[:, :1], angles[:, 1:].sin()], 1)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to its device, but never to a narrower type."""
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)
