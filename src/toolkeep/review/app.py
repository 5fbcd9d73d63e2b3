"""The page's routes. They are its own, and no part of the public API."""

import json
import shlex
from collections.abc import Awaitable, Callable
from datetime import datetime
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from toolkeep import Example, InputError, ToolkeepError, Turn
from toolkeep.data.reading.readers.rows import read_time
from toolkeep.data.reading.validation import validated
from toolkeep.review import controls, guard, misses
from toolkeep.review.cards import Draft, Json, Kind, Label, Subject, card, context, drafts
from toolkeep.review.decisions import Decision
from toolkeep.review.desk import Desk
from toolkeep.tools.call import describe
from toolkeep.tools.json_text import dumps
from toolkeep.values.words import Words

# Windows' registry may give any type for these, and a browser runs no module that has the wrong one.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_MOST_FAULTS = 100


class _Typed(BaseModel):
    request: str
    system: str = ""
    now: str = ""
    after: Subject | None = None
    """The conversation's last request."""


class _Label(BaseModel):
    subject: Subject
    calls: list[Draft] = []
    corrected: bool = False
    in_inbox: bool = False
    over: Kind | None = None


class _Selection(BaseModel):
    subject: Subject
    tool: str
    argument: str
    span: tuple[int, int]


class _Keys(BaseModel):
    keys: list[str]


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value, default=datetime.isoformat), status, media_type="application/json")


def _state(desk: Desk) -> Json:
    """What every view shows. Each reply carries it."""
    desk.inbox.follow(desk.snapshot, desk.decisions.read())
    undoable, faults = desk.undoable(), desk.inbox.faults
    return {
        "store": desk.store.resolve().name,
        "version": desk.snapshot.version,
        "path": shlex.quote(str(desk.store)),
        "tools": len(desk.snapshot.catalog),
        "waiting": len(desk.inbox),
        "reading": desk.inbox.reading is not None,
        "paths": list(map(str, desk.inbox.paths)),
        "faults": {"total": len(faults), "first": list(map(str, list(faults.values())[:_MOST_FAULTS]))},
        "pending": sum(not own.skipped for own in undoable),
        "skipped": sum(own.skipped for own in undoable),
        "last": next((own.key for own in reversed(undoable) if own.in_inbox), None),
        "forceable": desk.forceable,
        "job": desk.job and desk.job.to_json(),
    }


def build_app(desk: Desk, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    assets = {file.name: file.read_bytes() for file in (files("toolkeep.review") / "static").iterdir()}

    @app.middleware("http")
    async def guarded(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        reason = guard.refusal(request, token)
        response = PlainTextResponse(reason, 403) if reason else await proceed(request)
        response.headers.update(guard.HEADERS)
        return response

    @app.exception_handler(ToolkeepError)
    def explained(_: Request, error: ToolkeepError) -> Response:
        message = str(error).encode(errors="backslashreplace")
        return PlainTextResponse(message, 400 if isinstance(error, InputError) else 409)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        return PlainTextResponse(
            f"the page sent a faulty request ({error.errors()[0]['msg']}); reload it", 400
        )

    @app.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            return PlainTextResponse("There is no such file.", 404)
        return Response(assets[name], media_type=_TYPES[name.rpartition(".")[2]])

    @app.get("/")
    async def page() -> Response:
        return await asset("index.html")

    def reply(work: Callable[[], Any]) -> Response:
        with desk.in_use():
            return _json({"result": work(), "state": _state(desk)})

    _add_asking(app, desk, reply)
    _add_labelling(app, desk, reply)
    _add_history(app, desk, reply)
    return app


Reply = Callable[[Callable[[], Any]], Response]


def _add_asking(app: FastAPI, desk: Desk, reply: Reply) -> None:
    @app.post("/api/state")
    def state() -> Response:
        return reply(lambda: None)

    @app.post("/api/tools")
    def tools() -> Response:
        return reply(lambda: controls.forms(desk.snapshot.catalog, desk.snapshot.examples))

    @app.post("/api/say")
    def say(typed: _Typed) -> Response:
        def said() -> Json:
            before = desk.after(typed.after.example()) if typed.after else ()
            system = [Turn("system", typed.system)] if typed.system.strip() else []
            history = (*system, *(turn for turn in before if turn.role != "system"))
            now = read_time(typed.now) if typed.now else None
            example = validated(Example(typed.request, history=history, now=now), None)
            desk.snapshot.check(example)
            return Subject.of(example).model_dump()

        return reply(said)

    @app.post("/api/answer")
    def answer(subject: Subject) -> Response:
        example = subject.example()
        return reply(lambda: card(example, desk.labels(), desk.snapshot.answer(example)))

    @app.post("/api/next")
    def next_request() -> Response:
        return reply(lambda: (found := desk.inbox.next()) and card(found[0], desk.labels(), found[1]))

    @app.post("/api/look-again")
    def look_again() -> Response:
        return reply(desk.inbox.look_again)


def _add_labelling(app: FastAPI, desk: Desk, reply: Reply) -> None:
    def labelled(label: _Label) -> Example:
        return label.subject.example(draft.call(desk.snapshot.catalog) for draft in label.calls)

    def listed(decision: Decision) -> Json:
        pin = desk.snapshot.pins.get(decision.key)
        return {
            "key": decision.key,
            "request": decision.example.request,
            "context": context(decision.example),
            "calls": drafts(decision.example.calls),
            "in_words": describe(decision.example.calls),
            "skipped": decision.skipped,
            "replaced": decision.replaces is not None,
            "label": pin and Label("pin", pin).to_json(),
        }

    @app.post("/api/read")
    def read(chosen: _Selection) -> Response:
        example, (first, last) = chosen.subject.example(), chosen.span
        if not 0 <= first < last <= len(words := Words(example.request)):
            raise InputError("those words are not in the request; select them again")
        place = (example.request, *words.characters(chosen.span), chosen.tool, chosen.argument)
        return reply(
            lambda: dumps(desk.snapshot.caller.read_value(*place, system=example.system, now=example.now))
        )

    @app.post("/api/check")
    def check(label: _Label) -> Response:
        return reply(lambda: [draft.check(desk.snapshot.catalog) for draft in label.calls])

    @app.post("/api/decide")
    def decide(label: _Label) -> Response:
        how = label.model_dump(include={"corrected", "in_inbox", "over"})
        return reply(lambda: (other := desk.decide(labelled(label), **how)) and other.to_json())

    @app.post("/api/skip")
    def skip(label: _Label) -> Response:
        return reply(lambda: desk.skip(label.subject.example()))

    @app.post("/api/undo")
    def undo(chosen: _Keys) -> Response:
        return reply(lambda: list(map(listed, desk.undo(chosen.keys))))

    @app.post("/api/decisions")
    def decisions() -> Response:
        file = str(desk.decisions.path)
        return reply(lambda: {"file": file, "decisions": list(map(listed, reversed(desk.undoable())))})

    @app.post("/api/pin")
    def pin(label: _Label) -> Response:
        return reply(lambda: (other := desk.pin(labelled(label), over=label.over)) and other.to_json())

    @app.post("/api/unpin/{key}")
    def unpin(key: str) -> Response:
        return reply(lambda: desk.unpin(key))


def _add_history(app: FastAPI, desk: Desk, reply: Reply) -> None:
    @app.post("/api/learn")
    def learn(force: bool = False) -> Response:
        return reply(lambda: desk.learn(force=force))

    @app.post("/api/stop")
    def stop() -> Response:
        return reply(desk.stop)

    @app.post("/api/erase")
    def erase(label: _Label) -> Response:
        return reply(lambda: desk.erase(label.subject.example()))

    @app.post("/api/rollback/{version}")
    def roll_back(version: int) -> Response:
        return reply(lambda: desk.roll_back(version))

    @app.post("/api/versions")
    def versions() -> Response:
        return reply(
            lambda: {"history": desk.snapshot.status.to_json()["history"], "lineage": desk.snapshot.lineage}
        )

    # Scoring can take a while, and loads a model of its own, so these two leave the desk free meanwhile.

    @app.post("/api/misses")
    def search(search: misses.Search) -> Response:
        with desk.in_use():
            snapshot, labels = desk.snapshot, desk.labels()
        found = misses.find(snapshot, search, labels)
        return reply(lambda: found)

    @app.post("/api/changes/{version}/{parent}")
    def changes(version: int, parent: int) -> Response:
        with desk.in_use():
            labels = desk.labels()
        found = misses.changes(desk.store, version, parent, labels)
        return reply(lambda: found)
