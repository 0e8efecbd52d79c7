"""The packed model: a folder of settings, a tokenizer and safetensors that needs nothing else."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from espnet2_reina.config import Config, read_yaml
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import BASE_FOLDER, PACKED_DESCRIPTION, POLICY_WEIGHTS, Checkpoint
from espnet2_reina.streaming.thresholds import Calibration

FORMAT_VERSIONS = (1, 2, 3, 4)
NETWORK_FILES = {"reina": POLICY_WEIGHTS, "dig-sst": "dig_sst.safetensors"}


class PackedModel(Config):
    """Each version only adds keys, whose defaults describe the models of the versions before."""

    format_version: Literal[1, 2, 3, 4] = 4
    base_model: str  # where the copy in BASE_FOLDER came from
    base_digest: str | None = None  # the `identity` of the base that the networks were trained on
    profile: str  # the one that the policy was trained and calibrated under
    components: Components
    networks: list[Literal["reina", "dig-sst"]] = ["reina"]  # each has the shape of components.policy_network
    calibrations: list[Calibration]

    @classmethod
    def open(cls, folder: Path) -> "PackedModel":
        values = read_yaml(folder / PACKED_DESCRIPTION)
        with located(folder / PACKED_DESCRIPTION):
            if (version := values.get("format_version")) not in FORMAT_VERSIONS:
                raise UserError(f"format version {version} is unknown to this release; upgrade espnet2-reina")
            return cls.parse(values)

    def weights_in(self, folder: Path) -> dict[str, Path]:
        return {name: folder / NETWORK_FILES[name] for name in self.networks}

    def save(self, folder: Path, checkpoint: Checkpoint, weights: Mapping[str, Path]) -> None:
        checkpoint.copy_to(folder / BASE_FOLDER)
        for name, path in self.weights_in(folder).items():
            shutil.copyfile(weights[name], path)
        self.write(folder / PACKED_DESCRIPTION)


def public_name(model: str) -> str:
    """A folder's path would tell the model's users about this machine."""
    return Path(model).resolve().name if Path(model).is_dir() else model
