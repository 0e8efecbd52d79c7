"""The Transformer decoder that Whisper and REINAStream share, with key/value caches."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.models.interfaces import AbsDecoderCache, AbsTextDecoder, Encoding, causal_layout
from espnet2_reina.models.layers import Attention, Layer, Table


@dataclass
class LayerCache:
    """Each is [B, heads, length, D / heads]."""

    audio_keys: Tensor
    audio_values: Tensor
    aligning_keys: Tensor  # the alignment heads' share of audio_keys
    keys: Tensor
    values: Tensor


@dataclass
class DecoderCache(AbsDecoderCache):
    layers: list[LayerCache]
    key_bias: Tensor  # [B, 1, 1, T]

    def keep_rows(self, rows: list[int]) -> None:
        self.layers = [LayerCache(*(tensor[rows] for tensor in vars(layer).values())) for layer in self.layers]
        self.key_bias = self.key_bias[rows]


class DecoderLayer(Layer):
    def __init__(self, width: int, heads: int, hidden: int, aligning: list[int], dropout: float) -> None:
        super().__init__(width, heads, hidden, dropout)
        self.encoder_attn = Attention(width, heads)
        self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.aligning = aligning

    def start(self, audio: Tensor) -> LayerCache:
        keys, values = self.encoder_attn.keys_values(audio)
        return LayerCache(keys, values, keys[:, self.aligning], keys[:, :, :0], values[:, :, :0])

    def forward(self, states: Tensor, visible: Tensor, key_bias: Tensor, cache: LayerCache) -> tuple[Tensor, Tensor]:
        """Returns the states, and the attention of this layer's alignment heads [B, heads, N, T]."""
        normed = self.self_attn_layer_norm(states)
        keys, values = self.self_attn.keys_values(normed)
        cache.keys, cache.values = torch.cat([cache.keys, keys], 2), torch.cat([cache.values, values], 2)
        states = self.add(states, self.self_attn(self.self_attn.queries(normed), cache.keys, cache.values, visible))

        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(states))
        states = self.add(states, self.encoder_attn(queries, cache.audio_keys, cache.audio_values, key_bias))
        scores = queries[:, self.aligning] @ cache.aligning_keys.mT * queries.shape[-1] ** -0.5
        return self.feed_forward(states), (scores + key_bias).softmax(-1)

    def uncached(self, states: Tensor, visible: Tensor, key_bias: Tensor, source: Tensor) -> Tensor:
        """This leaves nothing behind, so the backward pass can run it again."""
        return self(states, visible, key_bias, self.start(source))[0]


class CachedDecoder(AbsTextDecoder):
    embed_tokens: Table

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
        for number, layer in enumerate(self._layers):
            layer.aligning = [head for own, head in aligning if own == number]

    def source_states(self, encoding: Encoding) -> Tensor:
        """What the layers attend to."""
        return encoding.states

    def start(self, encoding: Encoding) -> DecoderCache:
        source = self.source_states(encoding)
        return DecoderCache([layer.start(source) for layer in self._layers], encoding.key_bias[:, None, None])

    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, cache: AbsDecoderCache
    ) -> tuple[Tensor, Tensor]:
        assert isinstance(cache, DecoderCache)
        states = self.embed(tokens, positions)
        attention = []
        for layer, layer_cache in zip(self.layers, cache.layers, strict=True):
            states, heads = layer(states, visible[:, None], cache.key_bias, layer_cache)
            attention.append(heads)
        return self.layer_norm(states), torch.cat(attention, 1).mean(1)

    def training_states(self, tokens: Tensor, encoding: Encoding) -> Tensor:
        positions, visible = causal_layout(tokens)
        states, source = self.embed(tokens, positions), self.source_states(encoding)
        for layer in self._layers:
            states = layer.run(layer.uncached, states, visible[:, None], encoding.key_bias[:, None, None], source)
        return self.layer_norm(states)

    @property
    def _layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.layers if isinstance(layer, DecoderLayer)]
