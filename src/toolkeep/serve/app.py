"""The HTTP routes."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from toolkeep.serve.api_error import ApiError
from toolkeep.serve.batcher import Batcher
from toolkeep.serve.follower import Follower
from toolkeep.serve.guards import check_sender, read_body
from toolkeep.serve.metrics import Metrics
from toolkeep.serve.options import ServeOptions
from toolkeep.serve.request import read_request
from toolkeep.serve.responder import Responder

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


class _Service:
    def __init__(
        self, name: str, current: Callable[[], int], load: Callable[[int], "Caller"], options: ServeOptions
    ) -> None:
        self.name, self.options, self.started, self.open = name, options, int(time.time()), 0
        self.metrics = Metrics()
        self.metrics.open.set_function(lambda: self.open)
        self.follower = Follower(current, load, self.metrics)
        self.batcher = Batcher(self.follower, options.max_batch, self.metrics)
        self.responder = Responder(name, self.batcher, options, self.metrics)

    @asynccontextmanager
    async def running(self, _: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        parts = (self.follower, self.batcher)
        threads = [threading.Thread(target=part.run, args=(stopping,), daemon=True) for part in parts]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            for thread in threads:
                await asyncio.to_thread(thread.join)
            await self.responder.close()

    async def admit(self, request: Request) -> None:
        check_sender(request, self.options.api_key)

    async def complete(self, request: Request) -> Response:
        with self.metrics.seconds.time():
            try:
                response = await self._complete(request)
            except ApiError as error:
                response = error.response()
            except Exception as error:
                log.exception("a request failed: %r", error)
                response = ApiError(500, "internal_error", "the request failed; see the log").response()
        self.metrics.requests.labels(response.status_code).inc()
        return response

    async def _complete(self, request: Request) -> Response:
        await self.admit(request)
        body = await read_body(request, self.options.max_body_bytes)
        if self.open >= self.options.max_queue:
            message = f"{self.open} requests are waiting; try again, or raise --max-queue"
            raise ApiError(429, "queue_full", message)
        self.open += 1
        try:
            chat = read_request(body)
            reply, notes = await self.responder.respond(chat)
        finally:
            self.open -= 1
        if chat.stream:
            events = reply.events(notes, usage=chat.stream_usage)
            return Response(events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})
        return JSONResponse(reply.completion(notes))

    async def models(self) -> dict[str, Any]:
        return {"object": "list", "data": [await self.model(self.name)]}

    async def model(self, name: str) -> dict[str, Any]:
        if name != self.name:
            raise ApiError(404, "model_not_found", f'the only model here is "{self.name}"', "model")
        caller = self.follower.caller
        notes = {"version": caller.version.number, "tools": list(caller.catalog)}
        return {
            "id": name,
            "object": "model",
            "created": self.started,
            "owned_by": "toolkeep",
            "toolkeep": notes,
        }

    async def health(self) -> dict[str, Any]:
        status = "stale" if self.follower.problem else "ok"
        return {"status": status, "version": self.follower.caller.version.number}

    async def report(self) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _as_openai(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path}: {error.detail}; use POST /v1/chat/completions"
        error = ApiError(error.status_code, "unknown_url", message)
    assert isinstance(error, ApiError)
    return error.response()


def build_app(
    name: str, current: Callable[[], int], load: Callable[[int], "Caller"], options: ServeOptions
) -> FastAPI:
    """`current` gives the number of the version to serve, and `load` loads one."""
    service = _Service(name, current, load, options)
    handlers: dict[Any, Any] = {ApiError: _as_openai, HTTPException: _as_openai}
    app = FastAPI(lifespan=service.running, exception_handlers=handlers, openapi_url=None)
    app.post("/v1/chat/completions")(service.complete)
    app.get("/health")(service.health)
    private = APIRouter(dependencies=[Depends(service.admit)])
    private.get("/v1/models")(service.models)
    private.get("/v1/models/{name}")(service.model)
    private.get("/metrics")(service.report)
    app.include_router(private)
    return app
