"""The packed model: a folder of settings, a tokenizer and safetensors that needs nothing else."""

import shutil
from pathlib import Path
from typing import Literal

from espnet2_reina.config import Config, read_yaml
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import BASE_FOLDER, PACKED_DESCRIPTION, POLICY_WEIGHTS, Checkpoint
from espnet2_reina.streaming.thresholds import Calibration

# Version 2 differs from 1 only in that a recipe has trained its base, which may be REINAStream.
FORMAT_VERSIONS = (1, 2)


class PackedModel(Config):
    format_version: Literal[1, 2]
    base_model: str  # where the copy in BASE_FOLDER came from
    profile: str  # the one that the policy was trained and calibrated under
    components: Components
    calibrations: list[Calibration]

    @classmethod
    def open(cls, folder: Path) -> "PackedModel":
        values = read_yaml(folder / PACKED_DESCRIPTION)
        with located(folder / PACKED_DESCRIPTION):
            if (version := values.get("format_version")) not in FORMAT_VERSIONS:
                raise UserError(f"format version {version} is unknown to this release; upgrade espnet2-reina")
            return cls.parse(values)

    def save(self, folder: Path, checkpoint: Checkpoint, policy_weights: Path) -> None:
        checkpoint.copy_to(folder / BASE_FOLDER)
        shutil.copyfile(policy_weights, folder / POLICY_WEIGHTS)
        self.write(folder / PACKED_DESCRIPTION)
