"""A store behind OpenAI's and Anthropic's APIs. The server returns calls and never runs them."""

import ipaddress
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from toolkeep.errors import require
from toolkeep.serve import memory
from toolkeep.serve.listener import bind, listening_on
from toolkeep.serve.options import ServeOptions
from toolkeep.store.store import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


def create_app(store: str | Path, options: ServeOptions | None = None) -> "FastAPI":
    """An ASGI application with the store's current version loaded. Its lifespan must be run."""
    for module in ("fastapi", "prometheus_client", "openai", "cachetools"):
        require(module, "serve")
    from toolkeep.serve.app import build_app
    from toolkeep.serve.follower import Stamp

    opened, options = Store(Path(store)), options or ServeOptions()

    def current() -> Stamp:
        head = opened.head()
        return Stamp(head.current, head.versions[head.current])

    def load(number: int) -> "Caller":
        from toolkeep.workflows.caller import Caller

        caller = Caller(opened.path, version=number, floor=options.floor, device=options.device)
        if caller.catalog:
            # No client should wait: the first answer builds the grammar, and the second packs the weights.
            for _ in range(2):
                caller.call("Hello")
        else:
            log.warning(
                "version %d has learned no tools; teach it with: toolkeep learn %s PATH", number, store
            )
        return caller

    return build_app(opened.path.resolve().name, current, load, options)


def run_server(
    store: str | Path, options: ServeOptions | None = None, *, host: str = "127.0.0.1", port: int = 8000
) -> None:
    """Answer requests until interrupted, following the store's promotions and rollbacks."""
    uvicorn = require("uvicorn", "serve")
    # Bound first, so that a port in use is reported before the model has taken its time to load.
    with bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback and not (options and options.api_key):
            log.warning("anyone who can reach %s can use this server; set a key with --api-key", host)
        memory.share_one_heap()
        app = create_app(store, options)
        with listening_on(host, port):  # Another server may have taken the port meanwhile.
            listener.listen()
        # A thread that is busy with a long request would keep the others waiting 5 ms at every turn.
        sys.setswitchinterval(0.001)
        log.info("serving %s at http://%s:%d/v1", store, f"[{address}]" if ":" in address else address, port)
        # Clients drop idle connections after 5 s. Closing ours at the same moment would lose requests.
        config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=75)
        uvicorn.Server(config).run(sockets=[listener])
