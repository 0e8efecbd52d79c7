"""A base model on disk: Whisper in Hugging Face's format, or REINAStream in the same shape.

Only JSON, YAML, SentencePiece and safetensors files are read, so no code runs.
"""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from espnet2_reina.data.tagged_tokenizer import PIECES_FILE, TAGS_FILE
from espnet2_reina.data.tokenizer import CANNOT_TRANSLATE, TOKENIZER_FILE, VOCABULARY_FILES
from espnet2_reina.errors import UserError
from espnet2_reina.files import fingerprint, read_text
from espnet2_reina.models.fetching import cached_folder, fetch

if TYPE_CHECKING:
    from torch import Tensor, nn

CONFIG_FILE = "config.json"
GENERATION_FILE = "generation_config.json"
SETTINGS_FILES = {
    "whisper": [CONFIG_FILE, GENERATION_FILE, TOKENIZER_FILE],
    "reinastream": [CONFIG_FILE, PIECES_FILE, TAGS_FILE],
}
WEIGHTS_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
# Only training needs these weights, so they are not among a checkpoint's `files`.
TEXT_ENCODER_FILE = "text_encoder.safetensors"
PACKED_DESCRIPTION = "model.yaml"
BASE_FOLDER = "base"
POLICY_WEIGHTS = "policy.safetensors"
OTHER_WEIGHTS = r"(?!training_args|optimizer|scheduler|rng_state).*\.(bin|pt|pth|ckpt|gguf|onnx)"
PICKLED_FOLDER = (
    "is a pickle, which could run code and is not loaded; if you trust it, load the model with transformers "
    "and call save_pretrained, which writes safetensors"
)
ENGLISH_ONLY_VOCABULARY = 51864
STOCK_TRANSCRIBERS = re.compile(r"openai/whisper-.*(turbo|\.en)", re.IGNORECASE)

type Weights = dict[str, "Tensor"]


class Checkpoint:
    def __init__(self, name: str, tokens: Path | None = None) -> None:
        """Find a checkpoint by folder or hub name, downloading it if need be.

        `tokens` is a tokenizer's folder, for training that starts a decoder or adds a language to one.
        """
        self.name = name
        self.folder = _find_folder(name)
        if (self.folder / PACKED_DESCRIPTION).is_file():
            self.folder /= BASE_FOLDER
        if missing := _missing_files(self.folder):
            if WEIGHTS_FILE in missing and (other := _other_weights(self.folder)):
                raise UserError(f"{name} lacks {WEIGHTS_FILE}; its {other.name} {_mend_for(other)}")
            if missing == [WEIGHTS_FILE] and not Path(name).is_dir():
                raise UserError(f"{name} lacks {WEIGHTS_FILE} on the hub; any pytorch_model.bin {PICKLED_FOLDER}")
            raise UserError(f"{name} is not a Whisper checkpoint or a packed model: it lacks {', '.join(missing)}")
        self.config = _read_json(self.folder / CONFIG_FILE)
        if self.config.get("model_type") not in SETTINGS_FILES:
            raise UserError(f"{name} is not a Whisper model")
        self.is_whisper = self.config["model_type"] == "whisper"
        # Older checkpoints keep these settings in their config.
        self.generation = _read_json(path) if (path := self.folder / GENERATION_FILE).is_file() else self.config
        if self.generation.get("is_multilingual") is False or self.config.get("vocab_size") == ENGLISH_ONLY_VOCABULARY:
            raise UserError(f"{name} knows only English, and does not translate; choose a multilingual checkpoint")
        self.tokens = tokens or (None if self.is_whisper else self.folder)

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in _needed_files(self.folder)]

    @cached_property
    def digest(self) -> str:
        """Of its content, for naming what is derived from it."""
        return fingerprint(_digests(self.files))

    @cached_property
    def identity(self) -> str:
        """Of what a policy depends on. Settings that were only saved again leave it as it is."""
        return fingerprint([self.weight_digests, self.generation.get("alignment_heads")])

    @cached_property
    def weight_digests(self) -> list[str]:
        return _digests([path for path in self.files if path.suffix == ".safetensors"])

    def copy_to(self, folder: Path, weights: bool = True) -> None:
        folder.mkdir(exist_ok=True)
        for path in self.files:
            if weights or not (path.suffix == ".safetensors" or path.name == SHARD_INDEX):
                shutil.copyfile(path, folder / path.name)

    def load_into(
        self,
        module: "nn.Module",
        prefix: str,
        adapt: Callable[[Weights], Mapping[str, "Tensor"]] = dict,
        file_name: str | None = None,
    ) -> None:
        """Give the module the weights under `prefix`, and stop if any is missing, left over or of another shape."""
        weights: Weights = {}
        paths = [self.folder / file_name] if file_name else [p for p in self.files if p.suffix == ".safetensors"]
        try:
            for path in paths:
                with safe_open(path, "pt") as file:
                    keys = [key for key in file.offset_keys() if key.startswith(prefix)]
                    weights |= {key.removeprefix(prefix): file.get_tensor(key).float() for key in keys}
            module.load_state_dict(adapt(weights), assign=True)
        except (SafetensorError, RuntimeError, KeyError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"the weights of {self.name} are damaged or do not fit its config: {cause}") from None


def refuse_transcribers(name: str) -> None:
    """By the name alone, before gigabytes are fetched."""
    if STOCK_TRANSCRIBERS.fullmatch(name) and not Path(name).is_dir():
        raise UserError(f"{name} {CANNOT_TRANSLATE}")


def _digests(paths: list[Path]) -> list[str]:
    from espnet2_reina.assets import cached_digest

    return list(map(cached_digest, paths))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


def _needed_files(folder: Path) -> list[str]:
    kind = _read_json(folder / CONFIG_FILE).get("model_type", "") if (folder / CONFIG_FILE).is_file() else ""
    settings = SETTINGS_FILES.get(kind, SETTINGS_FILES["whisper"])
    settings = [name for name in settings if name != GENERATION_FILE or (folder / name).is_file()]
    # What transformers 4 saves with a fine-tuned model.
    if not (folder / TOKENIZER_FILE).is_file() and (folder / VOCABULARY_FILES[0]).is_file():
        settings = [*(name for name in settings if name != TOKENIZER_FILE), *VOCABULARY_FILES]
    if not (folder / SHARD_INDEX).is_file():
        return [*settings, WEIGHTS_FILE]
    shards = {Path(name).name for name in _read_json(folder / SHARD_INDEX)["weight_map"].values()}
    return [*settings, SHARD_INDEX, *sorted(shards)]


def _missing_files(folder: Path) -> list[str]:
    return [name for name in _needed_files(folder) if not (folder / name).is_file()]


def _other_weights(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if re.fullmatch(OTHER_WEIGHTS, path.name)), None)


def _mend_for(weights: Path) -> str:
    """For a file that is given as a model, or that a folder has in place of safetensors."""
    if weights.name.startswith("pytorch_model"):
        return PICKLED_FOLDER
    if weights.suffix in (".pt", ".pth", ".ckpt"):
        return (
            "is a pickle, which could run code and is not loaded; name a checkpoint in Hugging Face's format, such as "
            "openai/whisper-small, or convert this one to safetensors with transformers' convert_openai_to_hf.py"
        )
    if weights.suffix in (".bin", ".gguf", ".onnx"):
        return "is for another runtime; name the Hugging Face checkpoint that it was made from"
    return "is a file, and a model is a folder; name the folder that holds it"


def _find_folder(name: str) -> Path:
    if (path := Path(name)).is_dir():
        return path
    if path.exists():
        raise UserError(f"{name} {_mend_for(path)}")
    # A name on the hub has at most one slash, between two words.
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or re.fullmatch(OTHER_WEIGHTS, path.name):
        raise UserError(f"the model {name!r} is not a folder: nothing has that path")
    return _from_hub(name)


def _from_hub(name: str) -> Path:
    # A model on disk starts without asking the network.
    folder = cached_folder(name, CONFIG_FILE)
    # Another program may have fetched the rest and not yet the optional file.
    if folder and not _missing_files(folder) and any((folder / f).is_file() for f in (GENERATION_FILE, TAGS_FILE)):
        return folder
    settings = [file for files in SETTINGS_FILES.values() for file in files]
    return fetch(name, [*settings, *VOCABULARY_FILES, WEIGHTS_FILE, SHARD_INDEX, "model-*.safetensors"])
