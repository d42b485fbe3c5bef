"""The rules that hold for every call: the caller's scope, read-only mode and the audit log."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import unquote

from protocol import errors as protocol_errors
from protocol.call import Call, Peer
from protocol.questions import InputRequired
from protocol.registry import Blocks, Completer, Effect, Prompt, Resource, Tool
from trinitas import times
from trinitas.access import remote_callers
from trinitas.access.audit import AuditLog, outcome_of
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.access.people import Person
from trinitas.errors import Forbidden, NotFound, StoreError, TrinitasError
from trinitas.memory import Memory
from trinitas.monitoring import calls
from trinitas.privacy import live_sessions
from trinitas.redaction import private_sections
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.tools import client_questions
from trinitas.tools.callers import Callers, is_owner, where_the_session_works

T = TypeVar("T")


class _NeedsScope(Forbidden):
    """The person's token lacks a scope. HTTP says so with 403, and the client can log in for it."""


class Gate:
    """Runs each handler with a `Memory` scoped to its caller, and converts its errors for the protocol."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.callers = Callers(memory)
        self._audit = AuditLog(memory.store)

    def run_tool(self, call: Call, tool: Tool, given: Any) -> Json | Blocks:
        """Run a tool with the raw arguments `given`, and record the call in the audit log."""
        outcome, started = "ok", time.perf_counter()
        with self._as_protocol_errors(call.peer):
            try:
                memory = self.callers.memory_for(call)
                if tool.effect is not Effect.READS:
                    self._check_write_scope(call)
                    memory.scope.check_writable()
                if _may_store_private_words(call, tool, memory):
                    arguments = tool.arguments.tidied(given)
                    live_sessions.refuse_repeats(
                        memory.settings, memory.scope.project, arguments, is_sent=False
                    )
                values = tool.arguments.read(given)
                there = where_the_session_works(memory) if _follows_the_work(call, tool, values) else memory
                with bylines.reading_as(there.scope), _in_callers_zone(call):
                    result = client_questions.run(call, there, tool, values)
                if there is not memory and isinstance(result, dict):
                    result["ns"] = there.ns
                return result if tool.effect is Effect.READS else _with_warning(result, given)
            except InputRequired:
                outcome = "asked"
                raise
            except Exception as error:
                outcome = outcome_of(error)
                raise
            finally:
                self._audit.record(tool.name, _caller(call), outcome, given)
                calls.record(tool.name, call.peer.transport, outcome, time.perf_counter() - started)

    def signing_key(self, peer: Peer) -> bytes:
        """Return a caller's key for request state. A locked store gives an error that says so."""
        with self._as_protocol_errors(peer):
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
            with self._as_protocol_errors(call.peer):
                memory = self.callers.memory_for(call)
                with bylines.reading_as(memory.scope), _in_callers_zone(call):
                    return function(memory, *args, **kwargs)

        return handler

    def _wrap_completers(self, completers: Mapping[str, Completer]) -> dict[str, Completer]:
        return {name: self._wrap(completer) for name, completer in completers.items()}

    def _check_write_scope(self, call: Call) -> None:
        grant = call.peer.grant
        if isinstance(grant, Person) and grant.read_only:
            scope = self._memory.settings.oauth_write_scope
            raise _NeedsScope(f"This login is read-only. Changes need the scope {scope}.")

    @contextlib.contextmanager
    def _as_protocol_errors(self, peer: Peer) -> Iterator[None]:
        try:
            yield
        except NotFound as error:
            raise protocol_errors.NotFound(str(error)) from error
        except _NeedsScope as error:
            raise protocol_errors.RpcError(protocol_errors.FORBIDDEN, str(error)) from error
        except TrinitasError as error:
            is_remote = isinstance(peer.grant, Grant)
            if isinstance(error, StoreError) and is_remote and not self._memory.store.is_usable():
                raise protocol_errors.RpcError(protocol_errors.UNAVAILABLE, DATABASE_AWAY) from error
            raise protocol_errors.Failure(str(error)) from error


def _in_callers_zone(call: Call) -> contextlib.AbstractContextManager[None]:
    return times.in_zone(unquote(call.peer.headers.get(remote_callers.ZONE_HEADER, "")))


def _may_store_private_words(call: Call, tool: Tool, memory: Memory) -> bool:
    """Return whether an agent on this machine is storing text. What a hook sends is screened already."""
    is_here = not isinstance(call.peer.grant, Grant) or (
        is_owner(call.peer) and tool.name != "session_record"
    )
    return is_here and tool.effect in (Effect.ADDS, Effect.SETS) and memory.scope.author != "user"


def _follows_the_work(call: Call, tool: Tool, arguments: Json) -> bool:
    """Return whether a call is an agent's note on its work, and nothing in it says where it belongs."""
    is_placed = arguments.get("ns") or arguments.get("supersedes")
    return call.peer.transport == "stdio" and tool.name in ("capture", "handoff", "adr") and not is_placed


def _with_warning(result: T, arguments: Json) -> T:
    """Add a warning to a tool's result if a stray `<private>` tag has cut one of its arguments."""
    if isinstance(result, dict) and private_sections.loses_text(arguments):
        result.setdefault("warning", private_sections.WARNING)
    return result


def _caller(call: Call) -> Json:
    """Who made a call, for the audit log."""
    caller: Json = {"transport": call.peer.transport, "client": call.client}
    return without_empty(caller | remote_callers.audit_fields(call.peer.grant))
