"""The Transformer decoder that Whisper and REINAStream share, with key/value caches."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor, nn

from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.models.interfaces import AbsDecoderCache, AbsTextDecoder, Encoding, causal_layout
from espnet2_reina.models.layers import Attention, Graph, Layer, Table


@dataclass
class DecoderCache(AbsDecoderCache):
    """Keys and values in turn, layer by layer. Each is [B, heads, length, D / heads]."""

    audio: Sequence[Tensor]
    text: Sequence[Tensor]
    key_bias: Tensor  # [B, 1, 1, T]

    def keep_rows(self, rows: list[int]) -> None:
        self.audio, self.text = ([tensor[rows] for tensor in side] for side in (self.audio, self.text))
        self.key_bias = self.key_bias[rows]


class DecoderLayer(Layer):
    def __init__(self, width: int, heads: int, hidden: int, aligning: list[int], dropout: float) -> None:
        super().__init__(width, heads, hidden, dropout)
        self.encoder_attn = Attention(width, heads)
        self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.aligning = aligning

    def forward(
        self, states: Tensor, mask: Tensor, key_bias: Tensor, audio: Sequence[Tensor], text: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor], Sequence[Tensor]]:
        """Returns the states, its alignment heads' attention [B, heads, N, T] if any, and the new keys and values."""
        normed = self.self_attn_layer_norm(states)
        keys, values = self.self_attn.keys_values(normed)
        if text:
            keys, values = torch.cat([text[0], keys], 2), torch.cat([text[1], values], 2)
        states = self.add(states, self.self_attn(self.self_attn.queries(normed), keys, values, mask))

        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(states))
        states = self.add(states, self.encoder_attn(queries, *audio, key_bias))
        attention = []
        if self.aligning:
            scores = (queries[:, self.aligning] * self.encoder_attn.scale) @ audio[0][:, self.aligning].mT
            attention.append((scores + key_bias).softmax(-1))
        return self.feed_forward(states), attention, (keys, values)

    def uncached(self, states: Tensor, visible: Tensor, key_bias: Tensor, source: Tensor) -> Tensor:
        """This leaves nothing behind, so the backward pass can run it again."""
        return self(states, visible, key_bias, self.encoder_attn.keys_values(source), ())[0]


class CachedDecoder(AbsTextDecoder):
    embed_tokens: Table
    audio_graph: Graph | None = None  # of `project_audio`
    graph: Graph | None = None  # of `run_layers`

    def __init__(
        self,
        tokenizer: AbsTokenizer,
        width: int,
        n_layers: int,
        heads: int,
        hidden: int,
        aligning: list[list[int]],
        dropout: float = 0.0,
    ) -> None:
        """`aligning` has the [layer, head] pairs whose mean attention `forward` returns."""
        super().__init__()
        self.tokenizer = tokenizer
        self.width = width
        self.embed_tokens = Table(tokenizer.size, width)
        self.layers = nn.ModuleList(
            DecoderLayer(width, heads, hidden, [head for i, head in aligning if i == layer], dropout)
            for layer in range(n_layers)
        )
        self.layer_norm = nn.LayerNorm(width)

    @abstractmethod
    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor: ...

    def every_head(self) -> list[list[int]]:
        return [[number, head] for number, layer in enumerate(self._layers) for head in range(layer.encoder_attn.heads)]

    def watch_heads(self, aligning: list[list[int]]) -> None:
        self.graph = None  # it has the old heads in it
        for number, layer in enumerate(self._layers):
            layer.aligning = [head for own, head in aligning if own == number]

    def source_states(self, encoding: Encoding) -> Tensor:
        """What the layers attend to."""
        return encoding.states

    def start(self, encoding: Encoding) -> DecoderCache:
        audio = (self.audio_graph or self.project_audio)(self.source_states(encoding))
        return DecoderCache(audio, [tensor[:, :, :0] for tensor in audio], encoding.key_bias[:, None, None])

    def project_audio(self, source: Tensor) -> list[Tensor]:
        return [tensor for layer in self._layers for tensor in layer.encoder_attn.keys_values(source)]

    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, cache: AbsDecoderCache
    ) -> tuple[Tensor, Tensor]:
        assert isinstance(cache, DecoderCache)
        states = self.embed(tokens, positions)
        mask = visible[:, None].to(states.dtype).log()
        run = self.graph or self.run_layers
        states, attention, *cache.text = run(states, mask, cache.key_bias, *cache.audio, *cache.text)
        return states, attention

    def input_ranks(self) -> list[int]:
        return [3, 4, 4, *[4] * (4 * len(self.layers))]

    def run_layers(self, states: Tensor, mask: Tensor, key_bias: Tensor, *cached: Tensor) -> list[Tensor]:
        """Returns the last states, the attention, and the text's keys and values with the new ones."""
        pairs, attention, text = list(batched(cached, 2)), [], []
        for layer, audio, before in zip(self.layers, pairs, pairs[len(self.layers) :], strict=False):
            states, heads, after = layer(states, mask, key_bias, audio, before)
            attention += heads
            text += after
        return [self.layer_norm(states), torch.cat(attention, 1).mean(1), *text]

    def training_states(self, tokens: Tensor, encoding: Encoding) -> Tensor:
        positions, visible = causal_layout(tokens)
        states, source = self.embed(tokens, positions), self.source_states(encoding)
        for layer in self._layers:
            states = layer.run(layer.uncached, states, visible[:, None], encoding.key_bias[:, None, None], source)
        return self.layer_norm(states)

    @property
    def _layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.layers if isinstance(layer, DecoderLayer)]
