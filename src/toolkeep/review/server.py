"""Running the page on loopback."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from toolkeep.errors import require
from toolkeep.serve.listener import bind, run


def run_review(
    store: str | Path,
    *paths: str | Path,
    port: int = 0,
    settings: Mapping[str, Any] | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the page until interrupted, with the requests in `paths` as its inbox.

    `ready` gets the page's link, which holds its token. Port 0 is any free one. `settings` are its lessons'.
    """
    from toolkeep.review.desk import Desk

    desk, token = Desk(Path(store), paths, settings), secrets.token_urlsafe(24)
    with desk.opened(), bind("127.0.0.1", port) as listener:
        # The desk answers its first requests meanwhile.
        require("fastapi", "serve")
        from toolkeep.review.app import build_app

        run(build_app(desk, token), listener, lambda url: ready(f"{url}/?token={token}"))
