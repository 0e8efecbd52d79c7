"""A unit of a recipe's work: a folder that is done only while its inputs stay the same."""

import json
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from espnet2_reina.errors import UserError
from espnet2_reina.files import STAMP, fingerprint, remove_partial_files, set_aside, write_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    stage: int
    folder: Path
    inputs: Any
    needs: tuple[str, ...] = ()  # files that an earlier release did not write for the same inputs

    @property
    def key(self) -> str:
        return fingerprint(self.inputs)

    def keyed(self) -> "Step":
        """In a folder named after its inputs, so that other inputs never replace it."""
        return replace(self, folder=self.folder.with_name(f"{self.folder.name}_{self.key}"))

    @property
    def done(self) -> bool:
        stamp = self._stamp()
        return stamp.get("key") == self.key and all(
            (self.folder / name).exists() for name in (*stamp["made"], *self.needs)
        )

    def require(self) -> "Step":
        if not self.done:
            raise UserError(f"{self.folder} is missing or out of date; run from --stage {self.stage}")
        return self

    def expire(self) -> None:
        """For a change that its inputs do not show."""
        write_text(self.folder / STAMP, json.dumps(self._stamp() | {"key": None}))

    def run(self, build: Callable[[Path], object], resumes: bool = False) -> None:
        """Unless done, build in a hidden folder and then move it into place."""

        def build_aside(folder: Path) -> list[str]:
            partial, previous = (folder.with_name(f".{folder.name}.{s}") for s in (f"partial_{self.key}", "previous"))
            for abandoned in folder.parent.glob(f".{folder.name}.partial*"):
                if abandoned != partial or not resumes:
                    shutil.rmtree(abandoned)
            partial.mkdir(exist_ok=True)
            try:
                build(partial)
            except BaseException:
                # Only finished parts are worth their disk.
                remove_partial_files(partial)
                if not (resumes and any(partial.iterdir())):
                    shutil.rmtree(partial)
                raise
            made = sorted(path.name for path in partial.iterdir())
            if not self._stamp() and any((folder / name).exists() for name in made):
                set_aside(folder)  # no step wrote it
            if folder.exists():
                ours = {STAMP, *made, *self._stamp().get("made", [])}
                shutil.rmtree(previous, ignore_errors=True)
                folder.rename(previous)
                for users_own in (path for path in previous.iterdir() if path.name not in ours):
                    users_own.rename(partial / users_own.name)
            partial.rename(folder)
            shutil.rmtree(previous, ignore_errors=True)
            return made

        self._run(build_aside)

    def run_in_parts(self, build: Callable[[Path], object]) -> None:
        """Like `run`, but `build` finds what a killed attempt with the same inputs has left."""
        self.run(build, resumes=True)

    def run_in_place(self, build: Callable[[Path], list[str]]) -> None:
        """For work that resumes, or guards its own files. `build` returns the names that must stay there."""

        def build_unstamped(folder: Path) -> list[str]:
            (folder / STAMP).unlink(missing_ok=True)
            return build(folder)

        self._run(build_unstamped)

    def _run(self, build: Callable[[Path], list[str]]) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_name(f".{self.folder.name}.lock")):
            if self.done:
                logger.info("%s is up to date", self.folder)
                return
            made = build(self.folder)
            write_text(self.folder / STAMP, json.dumps({"key": self.key, "made": made}))
            logger.info("wrote %s", self.folder)

    def _stamp(self) -> dict[str, Any]:
        path = self.folder / STAMP
        return json.loads(path.read_bytes()) if path.is_file() else {}
