"""Keeps other websites from driving the app or reading from it."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may forward another one. The name is what a rebinding attack cannot forge.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")

_HEADERS = {
    # Bars and charts carry their geometry in style attributes, which can neither run nor fetch anything.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(Headers(scope=scope), scope["path"]) if scope["type"] == "http" else None
        answer = JSONResponse({"error": refusal}, 403) if refusal else self._app
        await answer(scope, receive, send_guarded)


def _refusal(headers: Headers, path: str) -> str | None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return "The app answers only as 127.0.0.1 or localhost. Use the address that it printed."
    foreign_origin = headers.get("origin", f"http://{host}") != f"http://{host}"
    # A link from elsewhere may open the page, which holds no data.
    foreign_site = path != "/" and headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    return "The app takes no requests from other websites." if foreign_origin or foreign_site else None
