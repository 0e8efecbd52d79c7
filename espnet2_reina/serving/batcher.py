"""Running every client's rounds side by side."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from espnet2_reina.serving.session import Session
from espnet2_reina.streaming.engine import Engine

logger = logging.getLogger(__name__)


class Batcher:
    """A step takes one chunk of each stream, so a client that sends an hour at once starves nobody."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.sessions: list[Session] = []
        self.wake = asyncio.Event()

    async def run(self) -> None:
        # Always the same thread, since each one that calls torch gets a pool of its own.
        with ThreadPoolExecutor(1) as worker:
            while True:
                await self.wake.wait()
                self.wake.clear()
                while await self._step(worker):
                    pass

    async def _step(self, worker: ThreadPoolExecutor) -> bool:
        if not (active := {session: state for session in self.sessions if (state := session.feed())}):
            return False
        try:
            busy = await asyncio.get_running_loop().run_in_executor(worker, self._engine.step, [*active.values()])
        except Exception as error:  # such as a GPU out of memory, which need not end the server
            logger.exception("a batch failed")
            self.sessions[:] = [session for session in self.sessions if session not in active]
            for session in active:
                session.outbox.put_nowait(error)
        else:
            for session, state in active.items():
                session.report(state, state in busy)
        return True
