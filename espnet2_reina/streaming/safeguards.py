"""What keeps a live translation going when the policy never writes, or the decoder never stops."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from espnet2_reina.streaming.search import Tokens

# A token whose audio is older than this is written, whatever the policy says.
MOST_LAG_SECONDS = 6.0
# A cycle is a loop from this many turns and this many tokens on. "No, no, no" is still speech.
LOOPS = ((4, 12), (3, 18))
LONGEST_CYCLE = 24


def rising(values: Sequence[float]) -> NDArray[np.float64]:
    """Isotonic regression, by its max-min formula. Importing SciPy's would add half a second to the first word."""
    sums = np.cumsum([0.0, *values])
    first, last = np.ogrid[: len(values), : len(values)]
    means = (sums[last + 1] - sums[first]) / np.maximum(last + 1 - first, 1)
    lowest_on = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.where(first <= last, lowest_on, -np.inf).max(0, initial=-np.inf)


def looped_tokens(tokens: Tokens) -> int:
    """If the tokens end in a loop, how many follow its first turn; else 0."""
    for cycle in range(1, min(LONGEST_CYCLE, len(tokens) // 3) + 1):
        repeated = 0
        while repeated + cycle < len(tokens) and tokens[-1 - repeated] == tokens[-1 - repeated - cycle]:
            repeated += 1
        if any(repeated + cycle >= max(turns * cycle, length) for turns, length in LOOPS):
            return repeated
    return 0
