"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress(label: str, total: int | None, unit: str = "clip") -> tqdm:
    """A bar that redraws seldom when it goes to a log."""
    return tqdm(desc=label, total=total, unit=unit, mininterval=0.2 if sys.stderr.isatty() else 3, delay=1)
