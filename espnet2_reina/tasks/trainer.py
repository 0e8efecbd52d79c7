"""ESPnet's trainer, made safe to kill: it would overwrite its only checkpoint in place."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from espnet2.train.reporter import Reporter
from espnet2.train.trainer import Trainer

from espnet2_reina.files import replacing

_torch_save = torch.save


def _save_whole(state: object, path: Path) -> None:
    with replacing(Path(path)) as partial:
        _torch_save(state, partial)


class SafeTrainer(Trainer):
    @classmethod
    def run(cls, **arguments: Any) -> None:
        # The trainer has no hook for saving.
        with patch.object(torch, "save", _save_whole):
            super().run(**arguments)

    @staticmethod
    def resume(checkpoint: Path, model: torch.nn.Module, reporter: Reporter, **rest: Any) -> None:
        Trainer.resume(checkpoint=checkpoint, model=model, reporter=reporter, **rest)
        # The checkpoint is saved first, so a kill can leave it without its epoch's weights.
        weights = checkpoint.with_name(f"{reporter.get_epoch()}epoch.pth")
        if not weights.exists():
            _save_whole(model.state_dict(), weights)
