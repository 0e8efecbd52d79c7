"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress(label: str, total: int) -> tqdm:
    """A bar that counts clips, and redraws seldom when it goes to a log."""
    return tqdm(desc=label, total=total, unit="clip", mininterval=0.2 if sys.stderr.isatty() else 15, delay=1)
