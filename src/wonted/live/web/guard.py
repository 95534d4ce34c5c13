"""What every request must pass before any route sees it, and the token that it must bear."""

import asyncio
import hmac
import ipaddress
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# These say nothing about the store, and a browser fetches them before it has the token.
PUBLIC_PATHS = ("/", "/docs", "/openapi.json", "/health")
PUBLIC_FOLDER = "/static/"
# For where a proxy's own login takes the header Authorization. The page always uses this one.
TOKEN_HEADER = "wonted-token"
# As long as nginx waits between two parts of a body.
STALLED_SECONDS = 60
# Plotly adds empty style sheets, and then their rules by script. This is the checksum of no text.
# Its one other sheet, for maps, is refused and not missed.
EMPTY_SHEET = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:;"
    f" style-src 'self' {EMPTY_SHEET}; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str | None
    most_bytes: int
    prefix: str = ""
    """Taken off the front of a path that has it, as "/wonted" is."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received, whole, answered = 0, False, False

        async def receive_within_limits() -> Message:
            nonlocal received, whole
            try:
                async with asyncio.timeout(None if whole else STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The body stopped coming. Send it again.") from None
            received += len(message.get("body", b""))
            whole = not message.get("more_body")
            if received > self.most_bytes:  # a chunked body does not say its length beforehand
                raise self._too_large()
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
                answered = True
            await send(message)

        answer, path = self.app, scope["path"]
        if path.startswith(f"{self.prefix}/"):
            scope = {**scope, "path": path.removeprefix(self.prefix)}
        if path == self.prefix:  # the page's links are relative, so its address ends in a slash
            answer = RedirectResponse(f"{path.rpartition('/')[2]}/")
        elif refusal := self._refusal(scope["path"], Headers(scope=scope)):
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        try:
            await answer(scope, receive_within_limits, send_with_headers)
        except asyncio.CancelledError:  # only a shutdown that has waited long enough cancels
            if not answered:
                stopping = JSONResponse({"detail": "The server is stopping."}, 503)
                await stopping(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        # Another site can point its own name at 127.0.0.1, and its page is then no stranger here.
        if self.token is None and not is_loopback(name):
            return HTTPException(403, "Without a token, only localhost and 127.0.0.1 are served.")
        if path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDER):
            return None
        # No browser adds the token unasked. So where there is one, it alone decides, and it does
        # not matter what a proxy makes of the host's name.
        if self.token is None and _from_another_site(headers):
            return HTTPException(403, "Requests from another site's page are refused.")
        if self.token is not None and not _bears(headers, self.token):
            advice = (
                "Give the server's token, in the header Authorization: Bearer TOKEN. Unless it was"
                " given one, the server keeps it beside its store, in a file that ends in .token."
            )
            return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        return (
            self._too_large() if int(headers.get("content-length", 0)) > self.most_bytes else None
        )

    def _too_large(self) -> HTTPException:
        limit = f"{self.most_bytes / 1e6:g} MB"
        return HTTPException(413, f"The body is over {limit}. Send less, or raise --max-body.")


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    given = headers.get(TOKEN_HEADER) or (credentials if scheme.lower() == "bearer" else "")
    return hmac.compare_digest(given.encode("latin-1"), token.encode())


def _from_another_site(headers: Headers) -> bool:
    """Browsers say where a request comes from, and a page cannot make them lie."""
    if (site := headers.get("sec-fetch-site")) is not None:
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


SHORTEST_TOKEN = 16


def own_token(file: Path) -> tuple[str, bool]:
    """The token in the file, or a new one, and whether the file holds it now."""
    with suppress(OSError, UnicodeDecodeError), file.open(encoding="ascii") as opened:
        token = opened.readline().strip()
        if _private(os.fstat(opened.fileno())) and len(token) >= SHORTEST_TOKEN:
            return token, True
    token = secrets.token_urlsafe(32)
    try:
        file.unlink(missing_ok=True)
        with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(token + "\n")
    except OSError:
        return token, False
    return token, True


def _private(stat: os.stat_result) -> bool:
    """Whether nobody else can have read it or put it there. Windows leaves that to the folder."""
    return os.name == "nt" or (stat.st_uid == os.geteuid() and not stat.st_mode & 0o077)
