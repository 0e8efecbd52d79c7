"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress(label: str, total: int | None, unit: str = "clip", initial: int = 0, delay: float = 1) -> tqdm:
    """A bar that redraws seldom when it goes to a log, and shows only once the work has taken `delay` seconds.

    Work comes in bursts, so the time left follows from the mean pace, not the latest.
    """
    seconds = 0.2 if sys.stderr.isatty() else 3
    return tqdm(desc=label, total=total, unit=unit, initial=initial, mininterval=seconds, delay=delay, smoothing=0)
