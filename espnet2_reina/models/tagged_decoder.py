"""REINAStream's decoder: trained from scratch, and told the target language by a tag."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from typeguard import typechecked

from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer
from espnet2_reina.errors import UserError
from espnet2_reina.models.cached_decoder import CachedDecoder
from espnet2_reina.models.checkpoint import Checkpoint, Weights
from espnet2_reina.models.interfaces import Encoding
from espnet2_reina.models.layers import Linear, check_shape, sinusoids

# The weights with a row for each token.
BY_TOKEN = ("embed_tokens.weight", "output.weight")


class TaggedDecoder(CachedDecoder):
    tokenizer: TaggedTokenizer
    position_codes: Tensor

    @typechecked
    def __init__(
        self,
        checkpoint: Checkpoint,
        width: int = 512,
        layers: int = 16,
        heads: int = 8,
        dropout: float = 0.1,
        attention_layer: int | None = None,
    ) -> None:
        """New on a Whisper checkpoint, else the checkpoint's own.

        Policies see the attention of `attention_layer`, counted from 0: by default, two thirds of the way up.
        """
        check_shape(width, layers, heads, dropout)
        attention_layer = 2 * layers // 3 if attention_layer is None else attention_layer
        if not 0 <= attention_layer < layers:
            raise UserError(f"attention_layer must be from 0 to {layers - 1}")
        if checkpoint.tokens is None:
            raise UserError("a new decoder needs training stage 1 and a tokenizer: a recipe's `tokenizer`, or --tokens")
        tokenizer = TaggedTokenizer(checkpoint.tokens)
        aligning = [[attention_layer, head] for head in range(heads)]
        with torch.get_default_device() if checkpoint.is_whisper else torch.device("meta"):
            super().__init__(tokenizer, width, layers, heads, 4 * width, aligning, dropout)
            self.speech_projection = Linear(checkpoint.config["d_model"], width)
            self.output = Linear(width, tokenizer.size, bias=False)
        self.dropout = dropout
        self.register_buffer("position_codes", sinusoids(torch.arange(tokenizer.max_length), width), persistent=False)

        if checkpoint.is_whisper:
            nn.init.normal_(self.embed_tokens.weight)
            return
        trained = TaggedTokenizer(checkpoint.folder) if checkpoint.tokens != checkpoint.folder else tokenizer
        if not tokenizer.extends(trained):
            raise UserError(f"{checkpoint.name} was trained with another tokenizer than {checkpoint.tokens}")
        n_added = tokenizer.size - trained.size
        checkpoint.load_into(self, "model.decoder.", lambda w: _add_tags(w, len(trained.tags.languages), n_added))

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        embedded = self.embed_tokens(tokens) + self.position_codes[positions]
        return functional.dropout(embedded, self.dropout, self.training)

    def source_states(self, encoding: Encoding) -> Tensor:
        return encoding.states if encoding.is_text else self.speech_projection(encoding.states)

    def watch(self, attention_layer: int) -> None:
        self.watch_heads([pair for pair in self.every_head() if pair[0] == attention_layer])

    def logits(self, states: Tensor) -> Tensor:
        return self.output(states)


def _add_tags(weights: Weights, n_trained: int, n_added: int) -> Weights:
    """A new language's tag starts as the mean of the trained ones."""
    for name in BY_TOKEN if n_added else ():
        weights[name] = torch.cat([weights[name], weights[name][-n_trained:].mean(0).expand(n_added, -1)])
    return weights
