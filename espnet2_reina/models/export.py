"""Writing a trained base as a checkpoint, which later stages and inference open like any other."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer, write_tokenizer
from espnet2_reina.files import replacing
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Checkpoint

ENCODER_SETTINGS = (
    "d_model",
    "num_mel_bins",
    "max_source_positions",
    "encoder_layers",
    "encoder_attention_heads",
    "encoder_ffn_dim",
)


def export_base(folder: Path, base: BaseModel, origin: Checkpoint, components: dict[str, Any]) -> None:
    """A fine-tuned Whisper stays in Hugging Face's format."""
    config = origin.config
    if isinstance(base.tokenizer, TaggedTokenizer):
        config = {"model_type": "reinastream"} | {key: config[key] for key in ENCODER_SETTINGS}
        write_tokenizer(folder, base.tokenizer.pieces, base.tokenizer.tags)
    else:
        origin.copy_to(folder, weights=False)
    (folder / CONFIG_FILE).write_text(json.dumps(config | {"components": components}, indent=1) + "\n")
    save_weights(folder / WEIGHTS_FILE, base, "model.")


def save_weights(path: Path, module: nn.Module, prefix: str = "") -> None:
    weights = {name: weight.cpu() for name, weight in module.state_dict(prefix=prefix).items()}
    with replacing(path) as partial:
        # Not save_file, which makes a file that only its owner can read.
        partial.write_bytes(safetensors.torch.save(weights, {"format": "pt"}))
