"""A store behind OpenAI's and Anthropic's APIs. The server returns calls and never runs them."""

import ipaddress
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from toolkeep.errors import InputError, require
from toolkeep.serve import memory
from toolkeep.serve.listener import bind, run
from toolkeep.serve.options import ServeOptions
from toolkeep.store.store import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


def create_app(store: str | Path, options: ServeOptions | None = None) -> "FastAPI":
    """An ASGI application with the store's current version loaded. Its lifespan must be run."""
    for module in ("fastapi", "prometheus_client"):
        require(module, "serve")
    from toolkeep.serve.app import build_app
    from toolkeep.serve.follower import Stamp

    opened, options = Store(Path(store)), options or ServeOptions()

    def current() -> Stamp:
        head = opened.head()
        return Stamp(head.current, head.versions[head.current])

    def withdrawn(served: Stamp) -> bool:
        if opened.head().versions.get(served.number) != served.checksum:  # An erasure rewrites its manifest.
            return True
        return not opened.version(served.number).catalog.keys() <= opened.current().catalog.keys()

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

    return build_app(opened.path.resolve().name, current, withdrawn, load, options)


def run_server(
    store: str | Path,
    options: ServeOptions | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    without_key: bool = False,
) -> None:
    """Answer requests until interrupted, following the store's promotions and rollbacks.

    An address beyond loopback needs an API key, or `without_key`.
    """
    # Bound first, so that a port in use is reported before the model has taken its time to load.
    with bind(host, port) as listener:
        address = listener.getsockname()[0]
        if not (ipaddress.ip_address(address).is_loopback or (options and options.api_key) or without_key):
            raise InputError(
                f"anyone who can reach {address} could use this server; set a key with --api-key or "
                "TOOLKEEP_API_KEY, or add --without-key if something else guards it"
            )
        memory.share_one_heap()
        run(create_app(store, options), listener, lambda url: log.info("serving %s at %s/v1", store, url))
