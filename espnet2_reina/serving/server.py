"""`reina serve`: simulstream's WebSocket protocol and the caption page, on one port."""

import asyncio
import json
import logging
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.server import Server as WebSocketServer
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from espnet2_reina.errors import UserError
from espnet2_reina.serving import site
from espnet2_reina.serving.access import Access, check_address
from espnet2_reina.serving.batcher import Batcher
from espnet2_reina.serving.limits import MEGABYTE, Limits
from espnet2_reina.serving.session import Overloaded, Session, ShuttingDown
from espnet2_reina.streaming.translator import StreamingTranslator

logger = logging.getLogger(__name__)

CLOSE_REASON_BYTES = 123  # the WebSocket protocol's limit
# A client that reads no reply until it has sent a long file answers no ping either.
PING_TIMEOUT_SECONDS = 120
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# After a signal: for audio that is on its way, for translating what waits, and for the last words and close frames.
SECONDS_TO_ARRIVE, SECONDS_TO_FINISH, SECONDS_TO_CLOSE = 0.5, 20, 10


class Server:
    def __init__(
        self, translator: StreamingTranslator, options: Mapping[str, Any], access: Access, limits: Limits
    ) -> None:
        """`options` are the keywords of `translator.stream`; a client's own come first."""
        self._translator = translator
        self._options = options
        self._access = access
        self._limits = limits
        self._batcher = Batcher(translator.stream(**options).engine)
        self._connections: set[ServerConnection] = set()
        self._is_closing = False
        self._page, self._assets = site.page(translator, options), site.assets()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Gives the port, which the system picks if it is 0."""
        check_address(host, self._access.token)
        batching = asyncio.create_task(self._batcher.run())
        try:
            async with serve(
                self._talk,
                host,
                port,
                process_request=self._answer,
                max_size=int(self._limits.max_frame_mb * MEGABYTE),
                compression=None,
                ping_timeout=PING_TIMEOUT_SECONDS,
                server_header=None,
            ) as server:
                try:
                    yield next(iter(server.sockets)).getsockname()[1]
                finally:
                    await self._shut_down(server)
        finally:
            batching.cancel()

    async def run(self, host: str, port: int) -> signal.Signals:
        """Serve until Ctrl-C or SIGTERM, and return which it was. A second one stops the program at once."""
        loop = asyncio.get_running_loop()
        stopped_by: asyncio.Future[signal.Signals] = loop.create_future()

        def stop(number: signal.Signals) -> None:
            for own in STOP_SIGNALS:
                loop.remove_signal_handler(own)
                signal.signal(own, signal.SIG_DFL)
            if not stopped_by.done():
                stopped_by.set_result(number)

        with suppress(NotImplementedError):  # on Windows, where Ctrl-C cancels this instead
            for number in STOP_SIGNALS:
                loop.add_signal_handler(number, stop, number)
        async with self.listening(host, port) as bound:
            address = f"{f'[{host}]' if ':' in host else host}:{bound}/{'?token=...' * bool(self._access.token)}"
            logger.info("the page is at http://%s and the socket at ws://%s", address, address)
            return await stopped_by

    async def _shut_down(self, server: WebSocketServer) -> None:
        """Each client gets the words of all that it has sent, and then a close frame."""
        server.close(close_connections=False)
        self._is_closing = True
        await asyncio.sleep(SECONDS_TO_ARRIVE if self._connections else 0)
        for session in self._batcher.sessions:
            session.end(ShuttingDown())
        self._batcher.wake.set()
        closed = asyncio.create_task(server.wait_closed())
        await asyncio.wait([closed], timeout=SECONDS_TO_FINISH)
        for session in self._batcher.sessions:
            session.drop_waiting_audio()
        await asyncio.wait([closed], timeout=SECONDS_TO_CLOSE)
        for connection in self._connections:  # of clients that read nothing
            connection.transport.abort()

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets the WebSocket handshake go on."""
        try:
            path, refusal = urlsplit(request.path).path, self._access.refusal(request)
        except (ValueError, LookupError):
            return connection.respond(HTTPStatus.BAD_REQUEST, "the address or the headers are malformed\n")
        if refusal and path not in self._assets:
            return connection.respond(refusal[0], f"{refusal[1]}\n")
        if "Upgrade" in request.headers and not refusal:
            return None
        if not (file := self._page if path == "/" else self._assets.get(path)):
            return connection.respond(HTTPStatus.NOT_FOUND, "there is no such page\n")
        response = connection.respond(HTTPStatus.OK, file.text)
        del response.headers["Content-Type"]
        response.headers.update(site.HEADERS | {"Content-Type": f"{file.media_type}; charset=utf-8"})
        return response

    async def _talk(self, connection: ServerConnection) -> None:
        session, sessions = Session(self._translator, self._options, self._limits), self._batcher.sessions
        replying = asyncio.create_task(_reply(connection, session))
        watching = asyncio.create_task(self._end_when_idle(session))
        self._connections.add(connection)
        try:
            if self._is_closing:
                session.end(ShuttingDown())
            elif sum(not other.is_over for other in sessions) >= self._limits.max_clients:
                raise Overloaded(f"the server has its {self._limits.max_clients} clients; try again later")
            sessions.append(session)
            async for message in connection:
                session.receive(message)
                self._batcher.wake.set()
        except UserError as error:
            session.outbox.put_nowait(error)
            self._forget(session)
            # The client's answer to the close comes after whatever it has sent.
            with suppress(ConnectionClosed):
                async for _ in connection:
                    pass
        except ConnectionClosed:
            pass
        finally:
            self._forget(session)
            self._connections.discard(connection)
            replying.cancel()
            watching.cancel()

    async def _end_when_idle(self, session: Session) -> None:
        """A connection that sends nothing would keep a client's place for good."""
        most = self._limits.max_idle_seconds
        while (left := most - session.idle_seconds()) > 0:
            await asyncio.sleep(left)
        session.end(UserError(f"nothing was sent for {most:g} s; connect again to go on"))
        self._batcher.wake.set()

    def _forget(self, session: Session) -> None:
        with suppress(ValueError):
            self._batcher.sessions.remove(session)


async def _reply(connection: ServerConnection, session: Session) -> None:
    """A task of its own, so that a client who does not read holds up nobody else."""
    with suppress(ConnectionClosed):
        while not isinstance(reply := await session.outbox.get(), Exception):
            await connection.send(json.dumps(reply))
        if isinstance(reply, ShuttingDown):
            await connection.close(CloseCode.GOING_AWAY, "the server is shutting down")
            return
        cause, code = str(reply), CloseCode.POLICY_VIOLATION
        if isinstance(reply, Overloaded):
            code = CloseCode.TRY_AGAIN_LATER
        elif not isinstance(reply, UserError):
            cause, code = "the server failed on this stream; see its log", CloseCode.INTERNAL_ERROR
        await connection.send(json.dumps({"error": cause}))
        await connection.close(code, cause.encode("ascii", "replace")[:CLOSE_REASON_BYTES].decode())
