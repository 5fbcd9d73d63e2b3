"""The HTTP routes."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from toolkeep.serve.api_error import ApiError
from toolkeep.serve.apis import ROUTES, Api, chat, messages
from toolkeep.serve.body import read_json
from toolkeep.serve.follower import Follower, Stamp
from toolkeep.serve.guards import check_sender, read_body, unless_abandoned
from toolkeep.serve.metrics import Metrics
from toolkeep.serve.options import ServeOptions
from toolkeep.serve.responder import Responder
from toolkeep.serve.scheduler import Scheduler

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


class _Service:
    def __init__(self, name: str, follower: Follower, options: ServeOptions, metrics: Metrics) -> None:
        self.name, self.options, self.started, self.open = name, options, int(time.time()), 0
        self.follower, self.metrics = follower, metrics
        self.metrics.open.set_function(lambda: self.open)
        self.scheduler = Scheduler(self.follower, options.max_batch, self.metrics)
        self.responder = Responder(name, self.scheduler, options, self.metrics)

    @asynccontextmanager
    async def running(self, _: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        loops = [self.follower.run, *self.scheduler.workers()]
        threads = [threading.Thread(target=loop, args=(stopping,), daemon=True) for loop in loops]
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

    def _check_version(self) -> None:
        if self.follower.stopped:
            message = "the store's current version cannot be loaded, and the last is withdrawn; see the log"
            raise ApiError(503, "version_unavailable", message)

    def route(self, api: Api, *, counting: bool = False) -> Callable[[Request], Awaitable[Response]]:
        async def complete(request: Request) -> Response:
            with self.metrics.seconds.time():
                try:
                    response = await self._complete(api, request, counting)
                except ApiError as error:
                    response = _refusal(api, error)
                except Exception as error:
                    log.exception("a request failed: %a", error)
                    response = _refusal(
                        api, ApiError(500, "internal_error", "the request failed; see the log")
                    )
            self.metrics.requests.labels(response.status_code).inc()
            return response

        return complete

    async def _complete(self, api: Api, request: Request, counting: bool) -> Response:
        await self.admit(request)
        self._check_version()
        body = await read_body(request, self.options.max_body_bytes)
        if self.open >= self.options.max_queue:
            message = f"{self.open} requests are waiting; try again, or raise --max-queue"
            raise ApiError(429, "queue_full", message, headers={"Retry-After": "1"})
        self.open += 1
        try:
            data = read_json(body)
            asked = api.read(data)
            if counting:
                tokens = await unless_abandoned(request, self.responder.count_tokens(asked))
                return JSONResponse({"input_tokens": tokens})
            reply = await unless_abandoned(request, self.responder.respond(asked))
        finally:
            self.open -= 1
        if asked.stream:
            events = "".join(api.events(reply, data))
            return Response(events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})
        return JSONResponse(api.whole(reply, data))

    async def models(self) -> dict[str, Any]:
        return {"object": "list", "data": [await self.model(self.name)]}

    async def model(self, name: str) -> dict[str, Any]:
        if name != self.name:
            raise ApiError(404, "model_not_found", f'the only model here is "{self.name}"', "model")
        self._check_version()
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
        self._check_version()
        status = "stale" if self.follower.problem else "ok"
        return {"status": status, "version": self.follower.caller.version.number}

    async def report(self) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _refusal(api: Api, error: ApiError) -> Response:
    return JSONResponse(api.fault(error), error.status, error.headers)


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path}: {error.detail}; POST to one of {', '.join(ROUTES)}"
        error = ApiError(error.status_code, "unknown_url", message)
    assert isinstance(error, ApiError)
    api: Api = next((api for path, api in ROUTES.items() if request.url.path.startswith(path)), chat)
    return _refusal(api, error)


def build_app(
    name: str,
    current: Callable[[], Stamp],
    withdrawn: Callable[[Stamp], bool],
    load: Callable[[int], "Caller"],
    options: ServeOptions,
) -> FastAPI:
    """`current` says which version to serve, and `load` loads one by its number.

    `withdrawn` says whether an earlier one has a tool that was retired since, or learned from what was erased.
    """
    metrics = Metrics()
    service = _Service(name, Follower(current, withdrawn, load, metrics), options, metrics)
    handlers: dict[Any, Any] = {ApiError: _on_error, HTTPException: _on_error}
    app = FastAPI(lifespan=service.running, exception_handlers=handlers, openapi_url=None)
    for path, api in ROUTES.items():
        app.post(path)(service.route(api))
    app.post("/v1/messages/count_tokens")(service.route(messages, counting=True))
    app.get("/health")(service.health)
    private = APIRouter(dependencies=[Depends(service.admit)])
    private.get("/v1/models")(service.models)
    private.get("/v1/models/{name}")(service.model)
    private.get("/metrics")(service.report)
    app.include_router(private)
    return app
