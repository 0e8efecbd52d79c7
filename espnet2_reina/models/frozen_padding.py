"""Whisper's padding in the encoder's lower layers, taken from a probe and not computed.

There, a frame's state depends on its neighbours far more than on the audio. Representatives have no neighbours, and
in the shallow checkpoints they end far from their true states. So the audio attends to the probe's keys and values,
merged into groups for each head, and the padding is computed only in the layers above.

For some stock checkpoints, the package has these groups fitted to real speech, by tools/fit_padding.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from espnet2_reina.files import fingerprint
from espnet2_reina.models import probe
from espnet2_reina.models.checkpoint import Checkpoint

FITTED = Path(__file__).with_name("fitted_padding")
KEY_GROUPS, STATE_GROUPS = 128, 64
# The lengths of the probes, in frames. The short one gives the positions that the long ones' speech would fill.
SHORT, LONG, PAUSE = 45, 150, 19
N_LONG = 3
FRAMES_PAST_SPEECH = 25


@dataclass(frozen=True)
class Trace:
    """One fully padded pass. L: frozen layers, H: heads, P: positions."""

    keys: Tensor  # [L, H, P, D / H]
    values: Tensor
    states: Tensor  # [P, D], after the frozen layers
    last_states: Tensor  # [P, D], after all


@dataclass(frozen=True)
class FrozenPadding:
    keys: Tensor  # [L, H, groups, D / H]
    values: Tensor
    key_groups: Tensor  # [L, H, P]
    states: Tensor  # [groups, D]
    state_groups: Tensor  # [P]
    # Added to a group's attention score, with the log of its size.
    key_offsets: Tensor  # [L, H, groups]
    state_offsets: Tensor  # [groups]

    @classmethod
    def read(cls, path: Path) -> "FrozenPadding":
        stored = safetensors.torch.load_file(path)
        return cls(**{name: own.float() if own.is_floating_point() else own.long() for name, own in stored.items()})

    def write(self, path: Path) -> None:
        small = {name: own.half() if own.is_floating_point() else own.byte() for name, own in vars(self).items()}
        path.write_bytes(safetensors.torch.save({name: own.contiguous() for name, own in small.items()}))

    @classmethod
    def from_probes(cls, trace: Callable[[Tensor], Trace], samples_per_frame: int) -> "FrozenPadding":
        speech = probe.waveforms()
        short = trace(speech[0][: SHORT * samples_per_frame])
        # Each probe starts with a pause, and gets it again at its end, as a clip has.
        spoken, pause = (LONG - PAUSE) * samples_per_frame, PAUSE * samples_per_frame
        traces = [trace(torch.cat([waveform[:spoken], waveform[:pause]])) for waveform in speech[:N_LONG]]
        positions = torch.arange(len(short.states))
        early, past_speech = positions[:, None] < LONG + FRAMES_PAST_SPEECH, positions.clamp(SHORT + FRAMES_PAST_SPEECH)
        keys, values, states, last_states = (
            torch.where(early, own[..., past_speech, :], torch.stack([vars(long)[name] for long in traces]).mean(0))
            for name, own in vars(short).items()
        )
        key_groups = torch.stack([_cluster(head, KEY_GROUPS) for head in keys.flatten(0, 1)]).view(keys.shape[:3])
        groups = _cluster(torch.cat([states, last_states], 1), STATE_GROUPS)
        merged = (_means(tensor, key_groups, KEY_GROUPS) for tensor in (keys, values))
        offsets = torch.zeros(*keys.shape[:2], KEY_GROUPS), torch.zeros(STATE_GROUPS)
        return cls(next(merged), next(merged), key_groups, _means(states, groups, STATE_GROUPS), groups, *offsets)

    def biases(self, kept: Sequence[int]) -> tuple[Tensor, Tensor]:
        """For groups that stand for the positions past each row's own: [L, B, H, groups] and [B, groups]."""
        keys = torch.stack([_sizes(self.key_groups[..., first:], KEY_GROUPS) for first in kept], 1)
        states = torch.stack([_sizes(self.state_groups[first:], STATE_GROUPS) for first in kept])
        return keys.log() + self.key_offsets[:, None], states.log() + self.state_offsets


def fitted_path(checkpoint: Checkpoint) -> Path:
    """By the weights, never by the name: a fine-tuned Whisper may be called anything."""
    return FITTED / f"{fingerprint(checkpoint.weight_digests)}.safetensors"


def _cluster(points: Tensor, n_groups: int) -> Tensor:
    from scipy.cluster.hierarchy import fcluster, linkage

    return torch.from_numpy(fcluster(linkage(points.numpy(), "ward"), n_groups, "maxclust").astype(np.int64) - 1)


def _sizes(groups: Tensor, n_groups: int) -> Tensor:
    return torch.zeros(*groups.shape[:-1], n_groups).scatter_add_(-1, groups, torch.ones(()).expand(groups.shape))


def _means(points: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    return functional.one_hot(groups, n_groups).float().mT @ points / _sizes(groups, n_groups)[..., None].clamp(min=1)
