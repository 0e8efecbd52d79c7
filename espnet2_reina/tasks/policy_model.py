"""Training stage 3 as ESPnet's trainer sees it: a policy that learns on a frozen base."""

from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any, Self

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from torch import Tensor

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.checkpoint import POLICY_WEIGHTS
from espnet2_reina.models.export import save_weights
from espnet2_reina.models.interfaces import AbsDistributionLoss, AbsPassLoss, AbsPolicyNetwork
from espnet2_reina.models.passes import CutPass, Example, PassShard, cut_passes
from espnet2_reina.tasks.samples import unpadded_rows
from espnet2_reina.tasks.trainer import ExportingModel


class PolicyModel(ExportingModel):
    def __init__(self, base: BaseModel, network: AbsPolicyNetwork, loss: AbsPassLoss) -> None:
        super().__init__()
        self.base = base.eval().requires_grad_(False)
        self.network = network
        self.loss = loss
        self._cached_targets: dict[str, Tensor] = {}
        # The base never changes and is far larger than the policy, so checkpoints leave it out.
        self.register_state_dict_post_hook(_drop_base)
        self.register_load_state_dict_post_hook(_excuse_base)

    def train(self, mode: bool = True) -> Self:
        """Dropout in the base would make the gains noisy."""
        super().train(mode)
        self.base.eval()
        return self

    def forward(self, **batch: Any) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """A batch holds cached `passes`, audio to run the base on (`waveform`, ...), or both."""
        rows = partial(unpadded_rows, batch)
        examples = [
            Example(waveform, prompt.tolist(), label.tolist(), cuts.tolist())
            for waveform, prompt, label, cuts in zip(*map(rows, ("waveform", "prompt", "label", "cuts")), strict=True)
        ]
        clips = [[PassShard.parse(cut, self.base.device) for cut in cuts] for cuts in batch.get("passes", ())]
        clips += [list(cuts) for _, cuts in groupby(cut_passes(self.base, examples), lambda cut: int(cut.clip))]
        if isinstance(self.loss, AbsDistributionLoss):
            keys = zip_longest(batch.get("cache_key", ()), clips)
            clips = [[replace(cut, gain=self._targets(key, cut))] for key, (cut,) in keys]

        scores = self.network.score([cut for cuts in clips for cut in cuts], self.base.device)
        loss, terms = self.loss.on_passes(scores, clips)
        stats = {name: value.detach() for name, value in ({"loss": loss} | terms).items()}
        return force_gatherable((loss, stats, len(clips)), loss.device)

    @torch.no_grad()
    def _targets(self, cache_key: str | None, cut: CutPass) -> Tensor:
        assert isinstance(self.loss, AbsDistributionLoss)
        if cache_key in self._cached_targets:
            return self._cached_targets[cache_key]
        partial, whole = self.base.log_probs(torch.stack([cut.states, cut.field("whole_states")]))
        targets = self.loss.targets(partial, whole, cut.label.to(partial.device))
        if cache_key:
            self._cached_targets[cache_key] = targets
        return targets

    def export(self, folder: Path) -> None:
        save_weights(folder / POLICY_WEIGHTS, self.network)


def _drop_base(module: PolicyModel, state: dict[str, Tensor], prefix: str, metadata: object) -> None:
    for key in [key for key in state if key.startswith(f"{prefix}base.")]:
        del state[key]


def _excuse_base(module: PolicyModel, keys: Any) -> None:
    keys.missing_keys[:] = [key for key in keys.missing_keys if not key.startswith("base.")]
