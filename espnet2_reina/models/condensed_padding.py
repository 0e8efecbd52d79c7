"""A short stand-in for Whisper's 30 s of padding.

Past the audio, every frame has the same convolution output and differs only in its position code. One frame can
stand for a group of similar ones, if its attention score as a key gains the log of the group's size.

The groups are not evenly spaced. Each checkpoint has a few dozen fixed positions that soak up most of the
attention on the padding; even spacing misses them, or gives one the weight of thirty and sends the decoder into
loops. So they are found by clustering the checkpoint's own states on one fully padded probe.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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

    def layout(self, kept: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The positions to encode, the first `kept` among them, and how many frames each stands for."""
        kept = min(kept, len(self.groups))
        central_first = kept + np.argsort(self.distances[kept:], kind="stable")
        _, chosen, sizes = np.unique(self.groups[central_first], return_index=True, return_counts=True)
        order = np.argsort(central_first[chosen])
        positions = np.concatenate([np.arange(kept), central_first[chosen][order]])
        return positions, np.concatenate([np.ones(kept, np.int64), sizes[order]])
