"""The rules that hold for every call: the caller's scope, read-only mode and the audit log."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from protocol import errors as protocol_errors
from protocol.call import Call, Peer
from protocol.questions import InputRequired
from protocol.registry import Blocks, Completer, Effect, Prompt, Resource, Tool
from trinitas.access.audit import AuditLog
from trinitas.errors import Forbidden, NotFound, TrinitasError
from trinitas.memory import Memory
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.tools import asking
from trinitas.tools.callers import Callers

T = TypeVar("T")


class Gate:
    """Runs each handler with a `Memory` scoped to its caller, and converts its errors for the protocol."""

    def __init__(self, memory: Memory) -> None:
        self.callers = Callers(memory)
        self._audit = AuditLog(memory.settings)

    def run_tool(self, call: Call, tool: Tool, given: Any) -> Json | Blocks:
        """Run a tool with the raw arguments `given`, and record the call in the audit log."""
        outcome = "ok"
        with _as_protocol_errors():
            try:
                memory = self.callers.memory_for(call)
                if tool.effect is not Effect.READS:
                    memory.scope.check_writable()
                return asking.run(call, memory, tool, tool.arguments.read(given))
            except InputRequired:
                outcome = "asked"
                raise
            except Exception as error:
                outcome = "refused" if isinstance(error, Forbidden) else "error"
                raise
            finally:
                self._audit.record(tool.name, _caller(call), outcome, given)

    def signing_key(self, peer: Peer) -> bytes:
        """Return a caller's key for request state. A locked store gives an error that says so."""
        with _as_protocol_errors():
            return self.callers.signing_key(peer)

    def wrap_resource(self, resource: Resource) -> Resource:
        return replace(
            resource,
            read=self._wrap(resource.read),
            version=self._wrap(resource.version) if resource.version else None,
            completers=self._wrap_completers(resource.completers),
        )

    def wrap_prompt(self, prompt: Prompt) -> Prompt:
        return replace(
            prompt, render=self._wrap(prompt.render), completers=self._wrap_completers(prompt.completers)
        )

    def _wrap(self, function: Callable[..., T]) -> Callable[..., T]:
        """Turn a function that takes a `Memory` into a handler that takes the protocol's `Call`."""

        def handler(call: Call, /, *args: object, **kwargs: object) -> T:
            with _as_protocol_errors():
                return function(self.callers.memory_for(call), *args, **kwargs)

        return handler

    def _wrap_completers(self, completers: Mapping[str, Completer]) -> dict[str, Completer]:
        return {name: self._wrap(completer) for name, completer in completers.items()}


def _caller(call: Call) -> Json:
    """Who made a call, for the audit log."""
    token = call.peer.grant.name if isinstance(call.peer.grant, Grant) else None
    return without_empty({"transport": call.peer.transport, "client": call.client, "token": token})


@contextlib.contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise protocol_errors.NotFound(str(error)) from error
    except TrinitasError as error:
        raise protocol_errors.Failure(str(error)) from error
