"""Serve the FiftyOne App from this process, on loopback."""

import asyncio
import json
import logging
import re
import socket
from collections.abc import Callable
from typing import Any

from augforge.errors import UserError

HOST = "127.0.0.1"
DEFAULT_PORT = 5151
# The App would fetch a font from Google. With this, the browser lets it reach nothing but us.
POLICY = b"default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"
EDITS = re.compile(r"/dataset/.*|/tag|/operators/execute.*")


def listen(port: int | None) -> socket.socket:
    """The port that was asked for; without one, FiftyOne's usual port or else any that is free."""
    try:
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise UserError(f"port {port} cannot be used ({error.strerror}). Choose another --port.") from error


def serve(listener: socket.socket, on_ready: Callable[[], None], on_edit: Callable[[], None]) -> None:
    """Returns after Ctrl-C. `on_edit` is called before the App is told that an edit has been saved."""
    from fiftyone.server.app import app
    from fiftyone.server.events import set_port
    from hypercorn.asyncio import serve as serve_app
    from hypercorn.config import Config
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    async def confined(scope: Any, receive: Any, send: Any) -> None:
        async def send_with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", POLICY)]
                if scope["method"] != "GET" and EDITS.fullmatch(scope["path"]):
                    await asyncio.to_thread(on_edit)
            await send(message)

        await app(scope, _for_this_tab(receive) if scope.get("path") == "/events" else receive, send_with_policy)

    logging.getLogger("fiftyone").setLevel(logging.ERROR)  # it remarks on its own services
    set_port(listener.getsockname()[1])
    config = Config()
    config.loglevel, config.graceful_timeout = "WARNING", 0.5
    config.bind = [f"fd://{listener.detach()}"]
    on_ready()  # the socket is already listening, so a browser that is early only waits
    # A web page must not reach the App by pointing its own host name at this machine.
    asyncio.run(serve_app(TrustedHostMiddleware(confined, [HOST, "localhost"]), config))  # type: ignore[arg-type]


def _for_this_tab(receive: Any) -> Any:
    """FiftyOne has every tab follow the last one that moved, so a link opened in a new tab would move the first."""

    async def without_subscriptions() -> Any:
        body = b""
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if not message.get("more_body"):
                return message | {"body": body and json.dumps(json.loads(body) | {"events": []}).encode()}
        return message

    return without_subscriptions
