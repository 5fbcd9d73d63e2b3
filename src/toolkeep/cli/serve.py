"""`toolkeep serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from toolkeep.cli import options
from toolkeep.serve.options import ServeOptions


def serve(
    store: options.StoreDir,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The port; 0 takes any free one.")] = 8000,
    api_key: Annotated[
        str | None, Option(envvar="TOOLKEEP_API_KEY", help="A key that clients must send.")
    ] = None,
    without_key: Annotated[
        bool,
        Option("--without-key", help="Listen beyond loopback with no key, where something else guards it."),
    ] = False,
    floor: options.Floor = None,
    fallback: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible server for requests with no confident call. "
            "Its key is read from TOOLKEEP_FALLBACK_API_KEY.",
        ),
    ] = None,
    fallback_model: Annotated[
        str | None, Option(metavar="NAME", help="The model to ask there. Default: the one the client names.")
    ] = None,
    fallback_log: Annotated[
        Path | None,
        Option(metavar="FILE", help="Append the fallback's calls to this .jsonl file, for learn."),
    ] = None,
    fallback_timeout: Annotated[
        float, Option(metavar="SECONDS", help="The most that the fallback may take for one reply.")
    ] = ServeOptions.fallback_timeout,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Append every request to this .jsonl file, for review.")
    ] = None,
    no_call_reply: Annotated[
        str, Option(metavar="TEXT", help="The reply to a request that gets no call.")
    ] = ServeOptions.no_call_reply,
    device: options.Device = "auto",
    max_batch: Annotated[
        int, Option(help="Requests that the generator decodes together.")
    ] = ServeOptions.max_batch,
    max_queue: Annotated[int, Option(help="Open requests; more get a 429.")] = ServeOptions.max_queue,
    max_body_bytes: Annotated[int, Option(help="A larger body gets a 413.")] = ServeOptions.max_body_bytes,
) -> None:
    """Serve the store's current version behind OpenAI's and Anthropic's APIs. No tool is ever run."""
    from toolkeep.serve import server

    chosen = ServeOptions(
        api_key=api_key,
        floor=floor,
        max_batch=max_batch,
        max_queue=max_queue,
        max_body_bytes=max_body_bytes,
        fallback_url=fallback,
        fallback_model=fallback_model,
        fallback_key=os.environ.get("TOOLKEEP_FALLBACK_API_KEY"),
        fallback_log=fallback_log,
        fallback_timeout=fallback_timeout,
        log=log,
        no_call_reply=no_call_reply,
        device=device,
    )
    server.run_server(store, chosen, host=host, port=port, without_key=without_key)
