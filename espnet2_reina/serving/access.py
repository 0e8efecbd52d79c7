"""Who may use the server."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

from websockets.http11 import Request

from espnet2_reina.errors import UserError


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_address(host: str, token: str | None) -> None:
    if not token and not is_loopback(host):
        raise UserError(f"other machines can reach {host!r}, so it needs a token; set REINA_TOKEN, or give --token")


@dataclass(frozen=True)
class Access:
    token: str | None = None
    origins: Collection[str] = ()  # other sites whose pages may connect

    def refusal(self, request: Request) -> tuple[HTTPStatus, str] | None:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        # Any site can point a name of its own at this machine, and its pages would then pass for ours.
        if not self.token and not is_loopback(urlsplit(f"//{host}").hostname):
            return HTTPStatus.FORBIDDEN, "without a token, this server answers only as localhost"
        # Programs send no origin.
        allowed = {f"http://{host}", f"https://{host}", *(site.lower().rstrip("/") for site in self.origins)}
        if origin is not None and origin.lower() not in allowed:
            return HTTPStatus.FORBIDDEN, "pages of this origin may not connect; see --allow-origin"
        given = parse_qs(urlsplit(request.path).query).get("token", [])
        given.append(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if self.token and not any(hmac.compare_digest(ascii(text), ascii(self.token)) for text in given):
            return HTTPStatus.UNAUTHORIZED, "the token is missing or wrong; add ?token=... to the address"
        return None
