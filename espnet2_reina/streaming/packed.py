"""The packed model: a folder of YAML, JSON and safetensors that needs nothing else."""

import shutil
from pathlib import Path
from typing import Literal

from espnet2_reina.config import Config, read_yaml
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.builder import Components
from espnet2_reina.models.whisper_checkpoint import WhisperCheckpoint
from espnet2_reina.streaming.thresholds import Calibration

FORMAT_VERSION = 1
DESCRIPTION = "model.yaml"
POLICY_WEIGHTS = "policy.safetensors"
BASE_FOLDER = "base"


class PackedModel(Config):
    format_version: Literal[1] = 1
    base_model: str  # where the copy in BASE_FOLDER came from
    profile: str  # the one that the policy was trained and calibrated under
    components: Components
    calibrations: list[Calibration]

    @classmethod
    def open(cls, folder: Path) -> "PackedModel":
        values = read_yaml(folder / DESCRIPTION)
        with located(folder / DESCRIPTION):
            if (version := values.get("format_version")) != FORMAT_VERSION:
                raise UserError(f"format version {version} is unknown to this release; upgrade espnet2-reina")
            return cls.parse(values)

    def save(self, folder: Path, checkpoint: WhisperCheckpoint, policy_weights: Path) -> None:
        (folder / BASE_FOLDER).mkdir()
        for path in checkpoint.files:
            shutil.copyfile(path, folder / BASE_FOLDER / path.name)
        shutil.copyfile(policy_weights, folder / POLICY_WEIGHTS)
        self.write(folder / DESCRIPTION)
