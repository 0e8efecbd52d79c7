"""Linear layers in int8, for inputs that have a few huge channels and a few huge frames.

Each channel is scaled to share its range between the input and the weight (SmoothQuant). Blocks of channels are then
rotated, which spreads what outliers remain (QuaRot). Last, each frame and each output gets a scale of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from espnet2_reina.runtime.tracing import Symbol, float_projection

BLOCK = 64
# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
LARGEST_WEIGHT = 63
LARGEST_INPUT, INPUT_ZERO = 127, 128
ROTATION = torch.from_numpy(hadamard(BLOCK)).float() / BLOCK**0.5


@contextmanager
def watching_inputs(model: nn.Module) -> Iterator[dict[int, Tensor]]:
    """The largest input of each linear layer in each channel, by the id of its weight."""
    peaks: dict[int, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[id(layer.weight)] = peak.maximum(peaks.get(id(layer.weight), peak))

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules() if isinstance(layer, nn.Linear)]
    yield peaks
    for hook in hooks:
        hook.remove()


class Int8Projection:
    def __init__(self, peaks: dict[int, Tensor]) -> None:
        self._peaks = peaks
        # Queries, keys and values come from one input, which is prepared once.
        self._prepared: dict[Symbol, tuple[Tensor, Symbol, Symbol]] = {}

    def __call__(self, inputs: Symbol, weight: Tensor, bias: Tensor | None) -> Symbol:
        if id(weight) not in self._peaks or weight.shape[1] % BLOCK:
            return float_projection(inputs, weight, bias)
        if inputs not in self._prepared:
            self._prepared[inputs] = self._prepare(inputs, weight)
        smoothing, integers, frame_scales = self._prepared[inputs]
        rows = [_quantised((part * smoothing).unflatten(-1, (-1, BLOCK)) @ ROTATION) for part in weight.split(4096)]
        columns, scales = (torch.cat(parts) for parts in zip(*rows, strict=True))
        outputs = integers.op(
            "MatMulIntegerToFloat", columns.T, 1 / LARGEST_INPUT, scales, np.uint8(INPUT_ZERO), domain="com.microsoft"
        )
        return outputs * frame_scales if bias is None else outputs * frame_scales + bias

    def _prepare(self, inputs: Symbol, weight: Tensor) -> tuple[Tensor, Symbol, Symbol]:
        peak = self._peaks[id(weight)]
        largest = weight.amax(0).maximum(-weight.amin(0))
        smoothing = (peak.clamp(min=peak.median()) / largest.clamp(min=1e-6)).sqrt()
        rotated = ((inputs * (1 / smoothing)).unflatten(-1, (-1, BLOCK)) @ ROTATION).flatten(inputs.rank - 1)
        frame_scales = rotated.op("Abs").op("ReduceMax", [-1]) + 1e-12
        # A fixed range, so that no frame's result depends on the other frames of a batch.
        integers = rotated.op("Div", frame_scales).op("QuantizeLinear", 1 / LARGEST_INPUT, np.uint8(INPUT_ZERO))
        return smoothing, integers, frame_scales


def _quantised(blocks: Tensor) -> tuple[Tensor, Tensor]:
    scales = blocks.abs().amax((1, 2)).clamp(min=1e-12) / LARGEST_WEIGHT
    return (blocks.flatten(1) / scales[:, None]).round().to(torch.int8), scales
