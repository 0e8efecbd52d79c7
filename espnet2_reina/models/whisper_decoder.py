"""Whisper's own decoder."""

import torch
from torch import Tensor
from typeguard import typechecked

from espnet2_reina.data.tokenizer import WhisperTokenizer
from espnet2_reina.errors import UserError
from espnet2_reina.models.cached_decoder import CachedDecoder
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.layers import Graph, Table, project

EXACT_TOKENS = 64


class WhisperDecoder(CachedDecoder):
    rough_logits: Graph | None = None

    @typechecked
    def __init__(self, checkpoint: Checkpoint, alignment_heads: list[list[int]] | None = None) -> None:
        """`alignment_heads` are [layer, head] pairs: by default the checkpoint's, else the upper layers' all."""
        config = checkpoint.config
        n_layers, n_heads = config["decoder_layers"], config["decoder_attention_heads"]
        every_head = [[layer, head] for layer in range(n_layers) for head in range(n_heads)]
        aligning = alignment_heads or checkpoint.generation.get("alignment_heads")
        aligning = aligning or every_head[n_layers // 2 * n_heads :]
        if strays := [pair for pair in aligning if pair not in every_head]:
            raise UserError(f"{checkpoint.name} has no attention head {strays[0]}; correct alignment_heads")
        if not config.get("tie_word_embeddings", True):
            raise UserError(f"{checkpoint.name} has output embeddings of its own; Whisper's are tied to its input's")

        tokenizer = WhisperTokenizer(checkpoint.folder, config, checkpoint.generation)
        with torch.device("meta"):
            super().__init__(tokenizer, config["d_model"], n_layers, n_heads, config["decoder_ffn_dim"], aligning)
            self.embed_positions = Table(config["max_target_positions"], self.width)
        checkpoint.load_into(self, "model.decoder.")

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.embed_tokens(tokens) + self.embed_positions(positions)

    def logits(self, states: Tensor) -> Tensor:
        weight = self.embed_tokens.weight
        if self.rough_logits is None or states.ndim != 2:
            return project(states, weight)
        # Reading the whole table is a third of a step. int8 finds the few tokens that matter, which are then exact.
        (logits,) = self.rough_logits(states)
        likeliest = logits.topk(EXACT_TOKENS, sorted=False).indices
        return logits.scatter_(1, likeliest, (weight[likeliest] @ states[..., None])[..., 0])
