"""Serves the review page to this computer alone, and to whoever has the printed address."""

import logging
import secrets
import socket
import zlib
from pathlib import Path

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from agricount.review.routes import routes
from agricount.review.session import Session
from agricount.runtime.errors import AgricountError

LOOPBACK = "127.0.0.1"
USUAL_PORTS = range(20_000, 30_000)
MAX_REQUEST_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_server(session: Session, port: int | None = None) -> tuple[BaseWSGIServer, str]:
    """A server that is ready for `serve_forever`, and the page's address, with a new token."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would repeat the token
    with _listen(port, session.review.folder.path) as listener:
        port = listener.getsockname()[1]
        app = create_app(session, token, port)
        server = make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    return server, f"http://{LOOPBACK}:{port}/{token}/"


def create_app(session: Session, token: str, port: int) -> Flask:
    """Every address starts with the token. A cookie would be sent to other ports too."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.register_blueprint(routes(session), url_prefix=f"/{token}")
    hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}

    @app.before_request
    def guard() -> None:
        host = request.headers.get("Host")
        ours = host in hosts and request.headers.get("Origin") in (None, f"http://{host}")
        given = request.path.split("/")[1]
        if not ours or not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the address that `agricount review` printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return app


def _listen(port: int | None, folder: Path) -> socket.socket:
    """A review prefers one port, since a browser keeps unsaved changes under the port's number."""
    usual = USUAL_PORTS[zlib.crc32(bytes(folder.resolve())) % len(USUAL_PORTS)]
    try:
        return socket.create_server((LOOPBACK, usual if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((LOOPBACK, 0))
        raise AgricountError(
            f"Port {port} cannot be used ({error.strerror}). Choose another, or leave --port out."
        ) from error
