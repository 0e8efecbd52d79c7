"""A progress bar that follows the log of ESPnet's trainer."""

import re
from collections.abc import Iterable, Iterator

from espnet2_reina.progress import progress

EPOCH_STARTED = re.compile(r"(\d+)/(\d+)epoch started")
BATCHES_DONE = re.compile(r"\d+epoch:train:\d+-\d+batch: .*?\bloss=([^,\s]+)")
EPOCH_DONE = re.compile(r"\d+epoch results: \[train\] .*?\bloss=([^,\s]+).*\[valid\] .*?\bloss=([^,\s]+)")


def follow_training(log: Iterator[str], label: str) -> None:
    """Read the log to its end. The clock starts with the first epoch that is run, so a resumed run's is true too."""
    started = next(filter(None, map(EPOCH_STARTED.search, log)), None)
    if started:
        _show_epochs(log, label, n_done=int(started[1]) - 1, n_epochs=int(started[2]))


def _show_epochs(log: Iterable[str], label: str, n_done: int, n_epochs: int) -> None:
    losses: dict[str, str] = {}
    with progress(label, n_epochs, "epoch", n_done) as bar:
        for line in log:
            if batches := BATCHES_DONE.search(line):
                losses["loss"] = batches[1]
            elif epoch := EPOCH_DONE.search(line):
                losses |= {"loss": epoch[1], "dev loss": epoch[2]}
                bar.set_postfix(losses, refresh=False)
                bar.update()
            # Once an epoch is done, a redraw inside the next would count its time and not its work.
            if batches and bar.n == n_done:
                bar.set_postfix(losses)
