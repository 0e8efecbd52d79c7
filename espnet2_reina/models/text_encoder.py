"""The T5 encoder that lets the decoder learn from text translations. Inference never uses it."""

import logging

import torch
from torch import Tensor
from typeguard import typechecked

from espnet2_reina.models.checkpoint import TEXT_ENCODER_FILE, Checkpoint
from espnet2_reina.models.interfaces import AbsTextEncoder, Encoding
from espnet2_reina.models.layers import check_shape

logger = logging.getLogger(__name__)


class T5TextEncoder(AbsTextEncoder):
    @typechecked
    def __init__(
        self, checkpoint: Checkpoint, width: int, layers: int = 12, heads: int = 8, dropout: float = 0.1
    ) -> None:
        """Randomly initialised, unless the checkpoint holds a trained one."""
        from transformers.models.t5.modeling_t5 import T5Config, T5Stack  # slow to import

        super().__init__()
        check_shape(width, layers, heads, dropout)
        shape = {"d_model": width, "d_kv": width // heads, "d_ff": 4 * width, "num_layers": layers, "num_heads": heads}
        self.stack = T5Stack(T5Config.from_dict(shape | {"vocab_size": 1, "dropout_rate": dropout, "use_cache": False}))
        del self.stack.embed_tokens  # the decoder's serve
        if (checkpoint.folder / TEXT_ENCODER_FILE).is_file():
            checkpoint.load_into(self, "", file_name=TEXT_ENCODER_FILE)
        elif not checkpoint.is_whisper:
            logger.warning("%s holds no text encoder, so a new one is trained", checkpoint.name)

    def forward(self, embedded: Tensor, real: Tensor) -> Encoding:
        states = self.stack(inputs_embeds=embedded, attention_mask=real).last_hidden_state
        key_bias = torch.where(real, 0.0, -torch.inf).to(states.dtype)
        return Encoding(states, key_bias, [0] * len(states), is_text=True)
