"""A short stand-in for Whisper's 30 s of padding.

Past the audio, every frame has the same convolution output and differs only in its position code. One frame can
stand for a group of similar ones, if its attention score as a key gains the log of the group's size.

The groups are not evenly spaced. Each checkpoint has a few dozen fixed positions that soak up most of the
attention on the padding; even spacing misses them, or gives one the weight of thirty and sends the decoder into
loops. So they are found by clustering the checkpoint's own states on one fully padded probe.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from huggingface_hub import cached_assets_path
from numpy.typing import NDArray
from torch import Tensor

from espnet2_reina.files import replacing

# Part of the cache's key: raise it whenever the probe or the clustering changes.
METHOD_VERSION = 1
# The last frames border the convolutions' own padding, and each is a group of its own.
TAIL_FRAMES = 8


@dataclass(frozen=True)
class PaddingPlan:
    """For each position, its group, and how far its state lies from that group's centre."""

    groups: NDArray[np.int64]
    distances: NDArray[np.float32]

    @classmethod
    def full(cls, n_positions: int) -> "PaddingPlan":
        return cls(np.arange(n_positions), np.zeros(n_positions, np.float32))

    @classmethod
    def cluster(cls, states: NDArray[np.float32], n_groups: int) -> "PaddingPlan":
        """Group the probe's states [positions, D]."""
        from scipy.cluster.hierarchy import fcluster, linkage

        clustered = fcluster(linkage(states[:-TAIL_FRAMES], "ward"), n_groups, "maxclust")
        groups = np.append(clustered, -np.arange(TAIL_FRAMES)).astype(np.int64)
        centres = {group: states[groups == group].mean(axis=0) for group in set(groups)}
        distances = np.linalg.norm(states - np.stack([centres[group] for group in groups]), axis=1)
        # Rounded, so that float noise does not choose between the two members of a pair.
        return cls(groups, distances.round(2).astype(np.float32))

    @classmethod
    def cached(
        cls, weights: Iterable[Tensor], n_groups: int, probe: Callable[[], NDArray[np.float32]]
    ) -> "PaddingPlan":
        """The probe takes seconds, so its result is kept beside the hub's cache, where that can be written."""
        key = hashlib.sha256(b"".join(weight.detach().flatten()[:256].numpy().tobytes() for weight in weights))
        path = None
        with suppress(OSError, safetensors.SafetensorError):
            path = (
                cached_assets_path("espnet2_reina", "padding", f"v{METHOD_VERSION}") / f"{key.hexdigest()}-{n_groups}"
            )
            return cls(**safetensors.numpy.load_file(path))
        plan = cls.cluster(probe(), n_groups)
        if path is not None:
            with suppress(OSError), replacing(path) as partial:
                partial.write_bytes(safetensors.numpy.save(vars(plan)))
        return plan

    def layout(self, kept: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The positions to encode, the first `kept` among them, and how many frames each stands for."""
        kept = min(kept, len(self.groups))
        central_first = kept + np.argsort(self.distances[kept:], kind="stable")
        _, chosen, sizes = np.unique(self.groups[central_first], return_index=True, return_counts=True)
        order = np.argsort(central_first[chosen])
        positions = np.concatenate([np.arange(kept), central_first[chosen][order]])
        return positions, np.concatenate([np.ones(kept, np.int64), sizes[order]])
