"""Turn an HTTP request into a call of one of the views, and its result or error into an answer."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from protocol.arguments import Arguments
from protocol.codec import decode
from protocol.errors import BadArguments, Unreadable
from transports.http.exchange import NO_SUCH_PAGE, Exchange, Refusal
from trinitas.access.audit import AuditLog, outcome_of
from trinitas.errors import Conflict, Forbidden, InvalidInput, NotFound, TrinitasError
from trinitas.memory import Memory
from trinitas.memory.scope import EVERY, GLOBAL
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.viewer import views

PREFIX = "/api/"
_STATUSES = {InvalidInput: 400, Forbidden: 403, NotFound: 404, Conflict: 409}
_VIEWS = views.READS | views.WRITES
_ARGUMENTS = {name: Arguments(view, {}) for name, view in _VIEWS.items()}
_TYPED_BY_PEOPLE = ("q", "tag", "branch")


class Request(NamedTuple):
    """The name of a view, and the arguments as they were sent."""

    name: str
    arguments: object
    stand_in: Callable[..., Json] | None = None
    """Answers in the view's place."""

    @property
    def is_write(self) -> bool:
        return self.name in views.WRITES


async def read_request(exchange: Exchange, path: str) -> Request:
    """Return the call that a request for `/api/NAME` asks for."""
    name = path.removeprefix(PREFIX)
    if exchange.method == "POST" and name in views.WRITES:
        return Request(name, await read_json_body(exchange))
    exchange.require_get()
    if name not in views.READS:
        raise Refusal(404, NO_SUCH_PAGE)
    return Request(name, {key: value for key, value in exchange.query.items() if key != "token"})


def call(memory: Memory, request: Request) -> bytes:
    """Run a view, and return its result as JSON."""
    arguments = read_arguments(request)
    if arguments.get("ns") == GLOBAL:  # the page lists a person's own namespace under its real name
        memory = memory.scoped(own_ns=None)
    with bylines.reading_as(memory.scope):
        return msgspec.json.encode((request.stand_in or _VIEWS[request.name])(memory, **arguments))


def call_and_log(memory: Memory, request: Request, audit: AuditLog, caller: Json) -> bytes:
    """As `call`, with a line in the audit log."""
    outcome = "ok"
    try:
        return call(memory, request)
    except Exception as error:
        outcome = outcome_of(error)
        raise
    finally:
        audit.record(request.name, caller, outcome, request.arguments)


def refusal_for(error: TrinitasError) -> Refusal:
    """Return the HTTP answer for an error."""
    return Refusal(_STATUSES.get(type(error), 503), str(error))


def limited_to(memory: Memory, ns: str | None) -> Memory:
    """Return the store with only one namespace in sight, if one is named."""
    if ns in (None, "", EVERY):
        return memory
    return memory.scoped(allowed=memory.scope.to_list(ns), is_unlimited=False)


def read_arguments(request: Request) -> Json:
    """Return a request's arguments, checked against its view."""
    try:
        arguments = _ARGUMENTS[request.name].read(request.arguments)
    except BadArguments as error:
        raise InvalidInput(str(error)) from None
    # `Arguments` drops "null", which a model sends for nothing. A person who types it means the word.
    given = request.arguments if isinstance(request.arguments, dict) else {}
    return arguments | {name: "null" for name in _TYPED_BY_PEOPLE if given.get(name) == "null"}


async def read_json_body(exchange: Exchange) -> object:
    """Return the JSON body of a POST, if it came from the viewer's own page."""
    # SameSite is not enough: a page on another local port is the same site, though not the same origin.
    if not (exchange.is_same_origin and "json" in exchange.headers.get("content-type", "")):
        raise Refusal(403, "Only the viewer's own page can change memories.")
    try:
        return decode(await exchange.read_body())
    except Unreadable as error:
        raise Refusal(400, str(error)) from None
