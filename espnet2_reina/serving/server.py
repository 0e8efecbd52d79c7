"""`reina serve`: simulstream's WebSocket protocol and the caption page, on one port."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from espnet2_reina.errors import UserError
from espnet2_reina.serving import site
from espnet2_reina.serving.access import Access, check_address
from espnet2_reina.serving.batcher import Batcher
from espnet2_reina.serving.limits import MEGABYTE, Limits
from espnet2_reina.serving.session import Overloaded, Session
from espnet2_reina.streaming.translator import StreamingTranslator

logger = logging.getLogger(__name__)

CLOSE_REASON_BYTES = 123  # the WebSocket protocol's limit
# A client that reads no reply until it has sent a long file answers no ping either.
PING_TIMEOUT_SECONDS = 120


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
                yield next(iter(server.sockets)).getsockname()[1]
        finally:
            batching.cancel()

    async def run(self, host: str, port: int) -> None:
        async with self.listening(host, port) as bound:
            address = f"{f'[{host}]' if ':' in host else host}:{bound}/{'?token=...' * bool(self._access.token)}"
            logger.info("the page is at http://%s and the socket at ws://%s", address, address)
            await asyncio.Future()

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
        try:
            if len(sessions) >= self._limits.max_clients:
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
            replying.cancel()

    def _forget(self, session: Session) -> None:
        with suppress(ValueError):
            self._batcher.sessions.remove(session)


async def _reply(connection: ServerConnection, session: Session) -> None:
    """A task of its own, so that a client who does not read holds up nobody else."""
    with suppress(ConnectionClosed):
        while not isinstance(reply := await session.outbox.get(), Exception):
            await connection.send(json.dumps(reply))
        cause, code = str(reply), CloseCode.POLICY_VIOLATION
        if isinstance(reply, Overloaded):
            code = CloseCode.TRY_AGAIN_LATER
        elif not isinstance(reply, UserError):
            cause, code = "the server failed on this stream; see its log", CloseCode.INTERNAL_ERROR
        await connection.send(json.dumps({"error": cause}))
        await connection.close(code, cause.encode("ascii", "replace")[:CLOSE_REASON_BYTES].decode())
