"""Training stage 3 as ESPnet's trainer sees it: a policy that learns on a frozen base."""

from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.checkpoint import POLICY_WEIGHTS
from espnet2_reina.models.export import save_weights
from espnet2_reina.models.interfaces import AbsDistributionLoss, AbsPolicyLoss, AbsPolicyNetwork
from espnet2_reina.models.passes import Example, cut_passes
from espnet2_reina.tasks.samples import unpadded_rows
from espnet2_reina.tasks.trainer import ExportingModel


class PolicyModel(ExportingModel):
    def __init__(self, base: BaseModel, network: AbsPolicyNetwork, loss: AbsPolicyLoss) -> None:
        super().__init__()
        self.base = base.eval().requires_grad_(False)
        self.network = network
        self.loss = loss
        self._cached_targets: dict[tuple[int, ...], Tensor] = {}
        # The base never changes and is far larger than the policy, so checkpoints leave it out.
        self.register_state_dict_post_hook(_drop_base)
        self.register_load_state_dict_post_hook(_excuse_base)

    def train(self, mode: bool = True) -> Self:
        """Dropout in the base would make the gains noisy."""
        super().train(mode)
        self.base.eval()
        return self

    def forward(self, **batch: Any) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """A batch holds cached passes (`states`, `gain`), audio to run the base on (`waveform`, ...), or both."""
        rows = partial(unpadded_rows, batch)
        examples = [
            Example(waveform, prompt.tolist(), label.tolist(), cuts.tolist())
            for waveform, prompt, label, cuts in zip(*map(rows, ("waveform", "prompt", "label", "cuts")), strict=True)
        ]
        passes = cut_passes(self.base, examples)
        states = pad_sequence(rows("states") + [cut.states for cut in passes], batch_first=True)
        gains = rows("gain") + [cut.gain for cut in passes]
        real = pad_sequence([torch.ones_like(gain, dtype=torch.bool) for gain in gains], batch_first=True)
        if isinstance(self.loss, AbsDistributionLoss):
            keys = [tuple(key.tolist()) for key in rows("cache_key")]
            for key, *cached in zip(keys, *map(rows, ("states", "whole_states", "cached_label")), strict=True):
                if key not in self._cached_targets:
                    self._cached_targets[key] = self._targets(*cached)
            gains = [self._cached_targets[key] for key in keys]
            gains += [self._targets(cut.states, cut.whole_states, cut.label) for cut in passes]

        loss, terms = self.loss(self.network(states), pad_sequence(gains, batch_first=True), real)
        stats = {name: value.detach() for name, value in ({"loss": loss} | terms).items()}
        return force_gatherable((loss, stats, len(gains)), loss.device)

    @torch.no_grad()
    def _targets(self, states: Tensor, whole_states: Tensor | None, label: Tensor) -> Tensor:
        assert isinstance(self.loss, AbsDistributionLoss) and whole_states is not None
        partial, whole = self.base.log_probs(torch.stack([states, whole_states]))
        return self.loss.targets(partial, whole, label.to(states.device))

    def export(self, folder: Path) -> None:
        save_weights(folder / POLICY_WEIGHTS, self.network)


def _drop_base(module: PolicyModel, state: dict[str, Tensor], prefix: str, metadata: object) -> None:
    for key in [key for key in state if key.startswith(f"{prefix}base.")]:
        del state[key]


def _excuse_base(module: PolicyModel, keys: Any) -> None:
    keys.missing_keys[:] = [key for key in keys.missing_keys if not key.startswith("base.")]
