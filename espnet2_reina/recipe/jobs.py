"""Running a step's work as jobs: on this machine, or through the commands that cmd.sh names."""

import logging
import multiprocessing
import os
import shlex
import subprocess
import sys
from collections import deque
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError
from espnet2_reina.log import set_up_log
from espnet2_reina.recipe.config import RunOptions
from espnet2_reina.recipe.plan import EXP, Plan

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Share:
    """Which of a step's jobs this is, counted from 0."""

    number: int
    count: int


class Work(Config):
    """A call to a function of this package: `function(plan, *names, folder)`, and then its share if it is split."""

    options: RunOptions
    function: str  # module.name, so that the module is imported only by the process that does the work
    names: tuple[str, ...] = ()
    folder: Path
    n_shares: int | None = None

    def do(self, number: int = 0, plan: Plan | None = None) -> Any:
        module, name = self.function.split(".")
        share = [Share(number, self.n_shares)] if self.n_shares else []
        function = getattr(import_module(f"{__package__}.{module}"), name)
        return function(plan or Plan(self.options), *self.names, self.folder, *share)


def run_jobs(
    plan: Plan,
    function: str,
    *names: str,
    folder: Path,
    n_parts: int | None = None,
    uses_model: bool = False,
    here: bool = False,
) -> None:
    """Work that comes in `n_parts` is shared between up to --nj jobs, which must be able to resume.

    `here` is for work that needs the network, which a cluster's nodes may lack.
    """
    if n_parts == 0:
        return
    gpus = min(plan.options.ngpu, 1) if uses_model else 0
    count = min(plan.options.nj, n_parts or 1)
    if uses_model and not _submitter(plan, gpus):
        count = 1 if gpus else min(count, _cores())
    work = Work(options=plan.options, function=function, names=names, folder=folder, n_shares=n_parts and count)
    if _submitter(plan, gpus) and not here:
        command = [sys.executable, "-m", "espnet2_reina.bin.reina_job", work.model_dump_json()]
        log = EXP / "log" / f"{'.'.join(filter(None, [function.split('.')[1], plan.options.tag, *names]))}.log"
        submit(plan, command, log, gpus, jobs=count, resumes=bool(n_parts))
    elif count == 1:
        work.do(plan=plan)
    else:
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_job, (count,)) as pool:
            try:
                list(pool.map(work.do, range(count)))
            except BrokenExecutor:
                raise UserError("a job was killed, perhaps for lack of memory; run again with a lower --nj") from None


def runs_here(plan: Plan) -> bool:
    """Whether training does."""
    return not _submitter(plan, plan.options.ngpu)


def submit(
    plan: Plan, command: list[str], log: Path, gpus: int, jobs: int = 1, nodes: int = 1, resumes: bool = True
) -> None:
    """Wait for the jobs. Each is told its number in JOB, and several write to LOG.<JOB>."""
    logger.info("submitting %s; see %s", "a job" if jobs == 1 else f"{jobs} jobs", log if jobs == 1 else f"{log}.*")
    wishes = [f"--jobs={jobs}", f"--nodes={nodes}", f"--gpus={gpus}", f"--resumes={str(resumes).lower()}"]
    if subprocess.run([*shlex.split(_submitter(plan, gpus)), *wishes, log, *command]).returncode:
        if jobs == 1 and log.is_file():
            raise failure("the job", log)
        raise UserError(f"a job failed or was not accepted; see the lines above and {log}*")


def failure(what: str, log: Path) -> UserError:
    with log.open(encoding="utf-8", errors="replace") as lines:
        # Slurm's own last words say only that the task has ended.
        last = deque((line for line in lines if line.strip() and not line.startswith("srun: ")), maxlen=1)
    return UserError(f"{what} failed; see {log}, which ends: {''.join(last).strip()}")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_job(n_jobs: int) -> None:
    """Before torch is imported. Jobs that each took every core would slow each other many times over."""
    set_up_log()
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(max(1, _cores() // n_jobs))


def _submitter(plan: Plan, gpus: int) -> str:
    return plan.options.gpu_cmd if gpus else plan.options.cpu_cmd
