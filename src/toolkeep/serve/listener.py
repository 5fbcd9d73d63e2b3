"""The socket that a server listens on."""

import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from toolkeep.errors import InputError, require


def bind(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"there is no port {port}; give one from 1 to 65535, or 0 for any free one")
    # asyncio turns off Nagle's algorithm, worth 40 ms a reply, only if the protocol is named.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    # SO_REUSEADDR lets a restarted server have its port at once, but on Windows it shares a port in use.
    option = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
    with ExitStack() as on_failure, _listening_on(host, port):
        on_failure.enter_context(listener)
        listener.setsockopt(socket.SOL_SOCKET, option, 1)
        listener.bind((host, port))
        on_failure.pop_all()
    return listener


def run(app: Any, listener: socket.socket, ready: Callable[[str], object]) -> None:
    """Serve until interrupted. `ready` gets the URL once connections are accepted."""
    uvicorn = require("uvicorn", "serve")
    address, port = listener.getsockname()[:2]
    with _listening_on(address, port):  # Another server may have taken the port meanwhile.
        listener.listen()
    # A thread that is busy with the model would keep the others waiting 5 ms at every turn.
    sys.setswitchinterval(0.001)
    ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
    # Clients drop idle connections after 5 s. Closing ours at the same moment would lose requests.
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=75)).run(sockets=[listener])


@contextmanager
def _listening_on(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error}); change the host or the --port"
        ) from error
