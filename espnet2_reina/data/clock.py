"""Putting decoded samples where the container's timestamps say, as a player does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from espnet2_reina.errors import UserError

# Timestamps are rounded, and recorders' ones waver. Within this, the samples are counted instead.
TOLERANCE_SECONDS = 0.1
# A clock that goes back by more has started again, as in files that were joined.
RESTART_SECONDS = 1.0
LONGEST_GAP_SECONDS = 3600
# Samples that run ahead of the clock are played this much faster, so that none is dropped.
CATCHING_UP = 1.01


class Block(NamedTuple):
    position: int  # in samples
    samples: NDArray[np.float32]


def on_clock(stamped: Iterator[Block], rate: int, from_start: bool, is_broadcast: bool) -> Iterator[Block]:
    """The blocks in order and with no overlap, and with the gaps that their timestamps leave.

    A broadcast's clock may be set anew, so a jump that is too long for a gap is closed.
    """
    block = next(stamped, None)
    position = 0 if from_start or not block else block.position
    offset, tolerance = 0, TOLERANCE_SECONDS * rate
    while block:
        samples, jump, following = block.samples, block.position + offset - position, None
        if abs(jump) > tolerance:
            following = next(stamped, None)
            if following and abs(following.position + offset - position - len(samples)) <= tolerance:
                pass  # one stray timestamp
            elif jump < -RESTART_SECONDS * rate or (jump > LONGEST_GAP_SECONDS * rate and is_broadcast):
                offset -= jump
            elif jump > LONGEST_GAP_SECONDS * rate:
                raise UserError(
                    f"the timestamps jump by {jump / rate:.0f} s at {position / rate:.1f} s, and the limit is "
                    f"{LONGEST_GAP_SECONDS} s; save the audio as a WAV file, which has none"
                )
            elif jump > 0:
                position += jump
            else:
                samples = _faster(samples)
        yield Block(position, samples)
        position += len(samples)
        block = following or next(stamped, None)


def _faster(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    places = np.linspace(0, len(samples), round(len(samples) / CATCHING_UP), endpoint=False)
    return np.interp(places, np.arange(len(samples)), samples).astype(np.float32)
