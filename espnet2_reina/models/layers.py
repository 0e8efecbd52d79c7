"""The layers that encoders and decoders share. Attribute names follow the keys of Whisper's checkpoints."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from espnet2_reina.errors import UserError

FEW_ROWS = 32

# A function of tensors that ONNX Runtime computes.
type Graph = Callable[..., Sequence[Tensor]]


def check_shape(width: int, layers: int, heads: int, dropout: float) -> None:
    if min(width, layers, heads) < 1 or width % heads:
        raise UserError("width, layers and heads must be positive, and heads must divide width")
    if not 0 <= dropout < 1:
        raise UserError("dropout must be at least 0 and below 1")


def sinusoids(places: Tensor, width: int, base: float = 10000) -> Tensor:
    """Places [...] to codes [..., width]."""
    dimensions = torch.arange(width, device=places.device)
    angles = places[..., None] / base ** (dimensions // 2 * 2 / width)
    return torch.where(dimensions % 2 == 0, angles.sin(), angles.cos())


def project(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer. For a decoder step on a CPU, BLAS is 2 to 4 times faster with the weight on the left."""
    # While a graph is traced, the inputs only stand for a tensor.
    if not isinstance(inputs, Tensor) or not inputs.is_cpu or (rows := inputs.shape[:-1].numel()) > FEW_ROWS:
        return functional.linear(inputs, weight, bias)
    # One row would take the matrix-vector routine, which runs on one thread.
    columns = inputs.reshape(rows, -1).expand(max(rows, 2), -1).contiguous().T
    outputs = (weight @ columns).T[:rows].contiguous().view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs + bias


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return project(inputs, self.weight, self.bias)


class Table(nn.Module):
    """Embeddings that come from a checkpoint. nn.Embedding's own initialisation would import torch's compiler."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(rows, width))

    def forward(self, indices: Tensor) -> Tensor:
        return functional.embedding(indices, self.weight)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.q_proj = Linear(width, width)
        self.k_proj = Linear(width, width, bias=False)
        self.v_proj = Linear(width, width)
        self.out_proj = Linear(width, width)

    def queries(self, states: Tensor) -> Tensor:
        return self._split_heads(self.q_proj(states))

    def keys_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self._split_heads(self.k_proj(states)), self._split_heads(self.v_proj(states))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """Inputs are [B, heads, length, D / heads]; the result is [B, length, D]."""
        attended = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask, scale=self.scale)
        return self.merge(attended)

    def merge(self, attended: Tensor) -> Tensor:
        return self.out_proj(attended.transpose(1, 2).flatten(2))

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    """Self-attention and a feed-forward block, each after its layer norm."""

    recompute = False  # True trades time for memory: the backward pass computes the activations again

    def __init__(self, width: int, heads: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.self_attn = Attention(width, heads)
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.fc1 = Linear(width, hidden)
        self.fc2 = Linear(hidden, width)
        self.final_layer_norm = nn.LayerNorm(width)

    def feed_forward(self, states: Tensor) -> Tensor:
        return self.add(states, self.fc2(functional.gelu(self.fc1(self.final_layer_norm(states)))))

    def add(self, states: Tensor, update: Tensor) -> Tensor:
        return states + (functional.dropout(update, self.dropout) if self.training else update)

    def run(self, compute: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        if self.recompute and self.training:
            return checkpoint(compute, *inputs, use_reentrant=False)
        return compute(*inputs)
