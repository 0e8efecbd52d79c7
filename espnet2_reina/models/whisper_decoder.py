"""Whisper's decoder, with key/value caches."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from typeguard import typechecked

from espnet2_reina.data.tokenizer import WhisperTokenizer
from espnet2_reina.errors import UserError
from espnet2_reina.models.interfaces import AbsDecoderCache, AbsTextDecoder, Encoding
from espnet2_reina.models.whisper_checkpoint import WhisperCheckpoint
from espnet2_reina.models.whisper_layers import Attention, Layer, Table, project


@dataclass
class LayerCache:
    """Each is [B, heads, length, D / heads]."""

    audio_keys: Tensor
    audio_values: Tensor
    aligning_keys: Tensor  # the alignment heads' share of audio_keys
    keys: Tensor
    values: Tensor


@dataclass
class WhisperCache(AbsDecoderCache):
    layers: list[LayerCache]
    key_bias: Tensor  # [B, 1, 1, T]

    def keep_rows(self, rows: list[int]) -> None:
        self.layers = [LayerCache(*(tensor[rows] for tensor in vars(layer).values())) for layer in self.layers]
        self.key_bias = self.key_bias[rows]


class DecoderLayer(Layer):
    def __init__(self, width: int, heads: int, hidden: int, aligning: list[int]) -> None:
        super().__init__(width, heads, hidden)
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
        states = states + self.self_attn(self.self_attn.queries(normed), cache.keys, cache.values, visible)

        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(states))
        states = states + self.encoder_attn(queries, cache.audio_keys, cache.audio_values, key_bias)
        scores = queries[:, self.aligning] @ cache.aligning_keys.mT * queries.shape[-1] ** -0.5
        return self.feed_forward(states), (scores + key_bias).softmax(-1)


class WhisperDecoder(AbsTextDecoder):
    @typechecked
    def __init__(self, checkpoint: WhisperCheckpoint, alignment_heads: list[list[int]] | None = None) -> None:
        """`alignment_heads` are [layer, head] pairs: by default the checkpoint's, else the upper layers' all."""
        super().__init__()
        config = checkpoint.config
        n_layers, n_heads = config["decoder_layers"], config["decoder_attention_heads"]
        every_head = [[layer, head] for layer in range(n_layers) for head in range(n_heads)]
        aligning = alignment_heads or checkpoint.generation.get("alignment_heads")
        aligning = aligning or every_head[n_layers // 2 * n_heads :]
        if strays := [pair for pair in aligning if pair not in every_head]:
            raise UserError(f"{checkpoint.name} has no attention head {strays[0]}; correct alignment_heads")

        self.width = config["d_model"]
        self.tokenizer = WhisperTokenizer(checkpoint.folder / "tokenizer.json", config, checkpoint.generation)
        with torch.device("meta"):
            self.embed_tokens = Table(config["vocab_size"], self.width)
            self.embed_positions = Table(config["max_target_positions"], self.width)
            self.layers = nn.ModuleList(
                DecoderLayer(self.width, n_heads, config["decoder_ffn_dim"], [h for i, h in aligning if i == layer])
                for layer in range(n_layers)
            )
            self.layer_norm = nn.LayerNorm(self.width)
        checkpoint.load_into(self, "model.decoder.")

    def start(self, encoding: Encoding) -> WhisperCache:
        caches = [layer.start(encoding.states) for layer in self.layers if isinstance(layer, DecoderLayer)]
        return WhisperCache(caches, encoding.key_bias[:, None, None])

    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, cache: AbsDecoderCache
    ) -> tuple[Tensor, Tensor]:
        assert isinstance(cache, WhisperCache)
        states = self.embed_tokens(tokens) + self.embed_positions(positions)
        attention = []
        for layer, layer_cache in zip(self.layers, cache.layers, strict=True):
            states, heads = layer(states, visible[:, None], cache.key_bias, layer_cache)
            attention.append(heads)
        return self.layer_norm(states), torch.cat(attention, 1).mean(1)

    def logits(self, states: Tensor) -> Tensor:
        return project(states, self.embed_tokens.weight)
