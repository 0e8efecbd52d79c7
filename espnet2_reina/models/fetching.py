"""Fetching models from the Hugging Face hub into its cache."""

from contextlib import suppress
from pathlib import Path

from espnet2_reina.errors import UserError

# Settings, tokenizers and weights; no code, no pickle, and none of the copies for other runtimes.
TEXT_MODEL_FILES = ["*.json", "*.model", "*.spm", "*.txt", "model.safetensors", "model-*.safetensors"]


def cached_folder(name: str, file_name: str) -> Path | None:
    """The model's folder, if the cache has that file of it."""
    import huggingface_hub as hub

    with suppress(OSError, ValueError):
        if isinstance(cached := hub.try_to_load_from_cache(name, file_name), str):
            return Path(cached).parent
    return None


def fetch(name: str, patterns: list[str]) -> Path:
    import huggingface_hub as hub

    try:
        return Path(hub.snapshot_download(name, allow_patterns=patterns))
    except PermissionError as error:
        raise UserError(
            f"cannot fetch {name} into {error.filename}; set HF_HOME to a folder that you can write"
        ) from None
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        raise UserError(
            f"the model {name!r} is not a folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check the name and the network"
        ) from None


def fetch_text_model(name: str) -> None:
    """For jobs that will load it with no network."""
    if not Path(name).is_dir():
        fetch(name, TEXT_MODEL_FILES)
