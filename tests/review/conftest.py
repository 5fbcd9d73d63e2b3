"""A review of a tiny tagger's store, on a real server, and a real browser to look at it."""

import os
import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
import tiny
import uvicorn

import toolkeep
from toolkeep import Call, Example, Tool
from toolkeep.review.app import build_app
from toolkeep.review.desk import Desk

BOOK = {
    "people": {"type": "integer", "maximum": 8},
    "day": {"type": "string", "format": "date"},
    "meal": {"enum": ["lunch", "dinner"]},
    "dishes": {"type": "array", "items": {"type": "string"}},
}


@pytest.fixture(scope="session")
def _reviewed(_tagged, tmp_path_factory):
    store = shutil.copytree(_tagged, tmp_path_factory.mktemp("reviewed") / "store")
    book = Tool("book", "Book a table.", {"type": "object", "properties": BOOK, "required": ["people"]})
    wrong = Example("cool the cellar at once please", [Call("lamp", {"room": "cellar"})])
    toolkeep.learn(store, tools=[book], examples=[wrong], settings=tiny.QUICK, force=True)
    return store


@pytest.fixture
def shop(_reviewed, tmp_path):
    """Version 3 has `lamp` with one wrong label, `fan`, and `book`, which has typed arguments and no examples."""
    return shutil.copytree(_reviewed, tmp_path / "shop")


@contextmanager
def _serving(store, paths):
    desk = Desk(store, paths, tiny.QUICK)
    with desk.opened(), socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(build_app(desk, "secret"), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield SimpleNamespace(url=url, link=f"{url}/?token=secret", decisions=desk.decisions.path)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def review(shop, tmp_path):
    """Start a review with these requests in its inbox."""
    with ExitStack() as stack:

        def start(*requests, name="requests.txt", store=shop):
            (path := tmp_path / name).write_text("\n".join(requests), encoding="utf-8")
            return stack.enter_context(_serving(store, [path] if requests else []))

        yield start


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    names = (os.environ.get("TOOLKEEP_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("the review page's tests need Chromium on PATH, or named in TOOLKEEP_BROWSER")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """No test may end with an error in a script, or with a request to another host."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(r.url))
        yield page
    assert not faults
