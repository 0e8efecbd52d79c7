"""Whisper checkpoints in Hugging Face's format. Only JSON and safetensors are read, so no code runs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from espnet2_reina.errors import UserError
from espnet2_reina.files import read_text

if TYPE_CHECKING:
    from torch import nn

SETTINGS_FILES = ["config.json", "generation_config.json", "tokenizer.json"]
WEIGHTS_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"


class WhisperCheckpoint:
    def __init__(self, name: str) -> None:
        """Find a checkpoint by folder or hub name, downloading it if need be."""
        self.name = name
        self.folder = Path(name) if Path(name).is_dir() else _from_hub(name)
        if missing := _missing_files(self.folder):
            raise UserError(f"{name} is not a Whisper checkpoint or a packed model: it lacks {', '.join(missing)}")
        self.config = _read_json(self.folder / "config.json")
        self.generation = _read_json(self.folder / "generation_config.json")
        if self.config.get("model_type") != "whisper":
            raise UserError(f"{name} is not a Whisper model")
        if self.generation.get("is_multilingual") is False:
            raise UserError(f"{name} knows only English; choose a multilingual Whisper checkpoint")

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in _needed_files(self.folder)]

    def load_into(self, module: "nn.Module", prefix: str) -> None:
        """Give the module the weights under `prefix`, and stop if any is missing or left over."""
        weights: dict[str, Any] = {}
        try:
            for path in (path for path in self.files if path.suffix == ".safetensors"):
                with safe_open(path, "pt") as file:
                    keys = [key for key in file.offset_keys() if key.startswith(prefix)]
                    weights |= {key.removeprefix(prefix): file.get_tensor(key).float() for key in keys}
            module.load_state_dict(weights, assign=True)
        except (SafetensorError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"the weights of {self.name} are damaged or do not fit its config: {cause}") from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


def _needed_files(folder: Path) -> list[str]:
    if not (folder / SHARD_INDEX).is_file():
        return [*SETTINGS_FILES, WEIGHTS_FILE]
    shards = {Path(name).name for name in _read_json(folder / SHARD_INDEX)["weight_map"].values()}
    return [*SETTINGS_FILES, SHARD_INDEX, *sorted(shards)]


def _missing_files(folder: Path) -> list[str]:
    return [name for name in _needed_files(folder) if not (folder / name).is_file()]


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    try:
        # A model on disk starts without asking the network.
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and not _missing_files(Path(cached).parent):
            return Path(cached).parent
        patterns = [*SETTINGS_FILES, WEIGHTS_FILE, SHARD_INDEX, "model-*.safetensors"]
        return Path(hub.snapshot_download(name, allow_patterns=patterns))
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        raise UserError(
            f"the model {name!r} is not a folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check the name and the network"
        ) from None
