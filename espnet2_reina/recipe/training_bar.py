"""A progress bar that follows the log of ESPnet's trainer."""

import re
from collections.abc import Iterator

from espnet2_reina.progress import progress

EPOCH_STARTED = re.compile(r"(\d+)/(\d+)epoch started")
BATCHES_DONE = re.compile(r"\d+epoch:train:\d+-\d+batch: .*?\bloss=([^,\s]+)")
EPOCH_DONE = re.compile(r"\d+epoch results: \[train\] .*?\bloss=([^,\s]+).*\[valid\] .*?\bloss=([^,\s]+)")


def follow_training(log: Iterator[str], label: str) -> None:
    """Read the log to its end, from whichever epoch the run resumes at."""
    if not (started := next(filter(None, map(EPOCH_STARTED.search, log)), None)):
        return
    first, n_epochs = int(started[1]), int(started[2])
    # The first epoch fills caches, and can take ten times as long as the rest. So it gives no estimate.
    losses: dict[str, str] = {}
    with progress(label, n_epochs, "epoch", first - 1, delay=0) as bar:
        bar.leave = False
        for line in log:
            if losses := _epoch_losses(line):
                break
            if batches := BATCHES_DONE.search(line):
                bar.set_postfix(loss=batches[1])
    if not losses:
        return
    with progress(label, n_epochs, "epoch", first, delay=0) as bar:
        bar.set_postfix(losses)
        for losses in filter(None, map(_epoch_losses, log)):
            bar.set_postfix(losses, refresh=False)
            bar.update()


def _epoch_losses(line: str) -> dict[str, str]:
    found = EPOCH_DONE.search(line)
    return {"loss": found[1], "dev loss": found[2]} if found else {}
