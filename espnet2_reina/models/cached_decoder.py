"""The Transformer decoder that Whisper and REINAStream share, with key/value caches."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor, nn

from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.models.cues import end_spans
from espnet2_reina.models.interfaces import AbsDecoderCache, AbsTextDecoder, Encoding, causal_layout
from espnet2_reina.models.layers import Attention, Graph, Layer, Table


@dataclass
class DecoderCache(AbsDecoderCache):
    """Keys and values in turn, layer by layer. Each is [B, heads, length, D / heads]."""

    audio: Sequence[Tensor]
    text: Sequence[Tensor]
    key_bias: Tensor  # [B, 1, 1, T]
    spans: Tensor  # [B, 1, T, spans]

    def keep_rows(self, rows: list[int]) -> None:
        self.audio, self.text = ([tensor[rows] for tensor in side] for side in (self.audio, self.text))
        self.key_bias, self.spans = self.key_bias[rows], self.spans[rows]
        self.heads = None if self.heads is None else self.heads[rows]


class DecoderLayer(Layer):
    def __init__(self, width: int, heads: int, hidden: int, aligning: list[int], dropout: float) -> None:
        super().__init__(width, heads, hidden, dropout)
        self.encoder_attn = Attention(width, heads)
        self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.aligning = aligning

    def forward(
        self, states: Tensor, mask: Tensor, key_bias: Tensor, audio: Sequence[Tensor], text: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        """Returns the states, the attention on the audio [B, heads, N, T], and the new keys and values."""
        states, queries, text = self._attend_to_text(states, mask, text)
        weights = ((queries * self.encoder_attn.scale) @ audio[0].mT + key_bias).softmax(-1)
        return self.feed_forward(self.add(states, self.encoder_attn.merge(weights @ audio[1]))), weights, text

    def uncached(self, states: Tensor, visible: Tensor, key_bias: Tensor, source: Tensor) -> Tensor:
        """With fused attention. This leaves nothing behind, so the backward pass can run it again."""
        states, queries, _ = self._attend_to_text(states, visible, ())
        attended = self.encoder_attn(queries, *self.encoder_attn.keys_values(source), key_bias)
        return self.feed_forward(self.add(states, attended))

    def _attend_to_text(
        self, states: Tensor, mask: Tensor, text: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        """Returns the states, their queries to the audio, and the new keys and values."""
        normed = self.self_attn_layer_norm(states)
        keys, values = self.self_attn.keys_values(normed)
        if text:
            keys, values = torch.cat([text[0], keys], 2), torch.cat([text[1], values], 2)
        states = self.add(states, self.self_attn(self.self_attn.queries(normed), keys, values, mask))
        return states, self.encoder_attn.queries(self.encoder_attn_layer_norm(states)), (keys, values)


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
        self.n_heads = n_layers * heads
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
        spans = end_spans(encoding.audio_frames, audio[0][:, 0])
        return DecoderCache(audio, [tensor[:, :, :0] for tensor in audio], encoding.key_bias[:, None, None], spans)

    def project_audio(self, source: Tensor) -> list[Tensor]:
        return [tensor for layer in self._layers for tensor in layer.encoder_attn.keys_values(source)]

    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, cache: AbsDecoderCache
    ) -> tuple[Tensor, Tensor]:
        assert isinstance(cache, DecoderCache)
        states = self.embed(tokens, positions)
        mask = visible[:, None].to(states.dtype).log()
        run = self.graph or self.run_layers
        states, attention, heads, *cache.text = run(
            states, mask, cache.key_bias, cache.spans, *cache.audio, *cache.text
        )
        cache.heads = heads if cache.heads is None else torch.cat([cache.heads, heads], 1)
        return states, attention

    def input_ranks(self) -> list[int]:
        return [3, 4, 4, 4, *[4] * (4 * len(self.layers))]

    def run_layers(
        self, states: Tensor, mask: Tensor, key_bias: Tensor, spans: Tensor, *cached: Tensor
    ) -> list[Tensor]:
        """Returns the last states, the attention, each head's share on each span, and the text's keys and values."""
        pairs, attention, shares, text = list(batched(cached, 2)), [], [], []
        for layer, audio, before in zip(self._layers, pairs, pairs[len(self.layers) :], strict=False):
            states, weights, after = layer(states, mask, key_bias, audio, before)
            attention += [weights[:, layer.aligning]] if layer.aligning else []
            shares.append(weights @ spans)
            text += after
        by_head = torch.cat(shares, 1).transpose(1, 2).flatten(2)
        return [self.layer_norm(states), torch.cat(attention, 1).mean(1), by_head, *text]

    def training_states(self, tokens: Tensor, encoding: Encoding) -> Tensor:
        positions, visible = causal_layout(tokens)
        states, source = self.embed(tokens, positions), self.source_states(encoding)
        for layer in self._layers:
            states = layer.run(layer.uncached, states, visible[:, None], encoding.key_bias[:, None, None], source)
        return self.layer_norm(states)

    @property
    def _layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.layers if isinstance(layer, DecoderLayer)]
