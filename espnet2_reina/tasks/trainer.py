"""ESPnet's trainer, made safe to kill, and made to end with weights that the next stage can open."""

from abc import abstractmethod
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from espnet2.train.abs_espnet_model import AbsESPnetModel
from espnet2.train.reporter import Reporter
from espnet2.train.trainer import Trainer

from espnet2_reina.errors import UserError
from espnet2_reina.files import BLOCK_BYTES, flush_to_disk, remove_partial_files, replacing

_torch_save = torch.save


class ExportingModel(AbsESPnetModel):
    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write the weights into the training folder as safetensors, whole or not at all."""

    def collect_feats(self, **batch: torch.Tensor) -> dict[str, torch.Tensor]:
        """Nothing is normalised by corpus statistics."""
        return {}


def _save_whole(state: object, path: Path) -> None:
    with replacing(Path(path)) as partial:
        try:
            _torch_save(state, partial)
        except RuntimeError:
            # Torch's writer does not say why it failed; one more write does.
            with partial.open("ab") as file:
                file.write(bytes(BLOCK_BYTES))
            raise
        flush_to_disk(partial)


def _leads() -> bool:
    return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0


class SafeTrainer(Trainer):
    @classmethod
    def run(cls, model: ExportingModel, trainer_options: Any, **arguments: Any) -> None:
        folder = Path(trainer_options.output_dir)
        if _leads():
            remove_partial_files(folder)
        # The trainer would overwrite its only checkpoint in place, and has no hook for saving.
        with patch.object(torch, "save", _save_whole):
            super().run(model=model, trainer_options=trainer_options, **arguments)
        if _leads():
            criteria = [f"{phase}.{name}" for phase, name, _ in trainer_options.best_model_criterion]
            best = folder / f"{'valid.loss' if 'valid.loss' in criteria else criteria[0]}.ave.pth"
            model.load_state_dict(torch.load(best, map_location="cpu", weights_only=True, mmap=True))
            model.export(folder)

    @classmethod
    def train_one_epoch(cls, **arguments: Any) -> bool:
        # The trainer would stop with success, and the recipe would go on with what there is.
        if super().train_one_epoch(**arguments):
            raise UserError("no step of this epoch had a finite gradient; lower the learning rate")
        return False

    @staticmethod
    def resume(checkpoint: Path, model: torch.nn.Module, reporter: Reporter, **rest: Any) -> None:
        try:
            Trainer.resume(checkpoint=checkpoint, model=model, reporter=reporter, **rest)
        except RuntimeError as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{checkpoint} does not fit this config; choose another output_dir: {cause}") from None
        # The checkpoint is saved first, so a kill can leave it without its epoch's weights.
        weights = checkpoint.with_name(f"{reporter.get_epoch()}epoch.pth")
        if _leads() and not weights.exists():
            _save_whole(model.state_dict(), weights)
