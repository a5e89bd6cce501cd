"""Serve a review on this machine's loopback address."""

import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn

from microcosm_core.evidence.errors import UsageError
from microcosm_core.organs.agent_harm_release_gate.reviewing.app import RecordWriter, make_app
from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession

_LOOPBACK = "127.0.0.1"


def serve(session: ReviewSession, records: RecordWriter, port: int, ready: Callable[[str], object]) -> None:
    """Serve until interrupted. `ready` is given the address, with its token, once requests can be made."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError):
        raise UsageError(f"Port {port} cannot be used. Name another, or leave --port out.") from None
    with listener, closing(session.transcripts):
        # Connections inherit this. Without it, each page waits 40 ms between its headers and its body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        token = secrets.token_urlsafe(32)
        config = uvicorn.Config(
            make_app(session, records, token, port),
            log_config=None,
            access_log=False,  # It would hold the token.
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            ready(f"http://{_LOOPBACK}:{port}/{token}/")
            uvicorn.Server(config).run([listener])
