"""The rules that hold for every call: the caller's scope, read-only mode and the audit log."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import unquote

from protocol import errors as protocol_errors
from protocol.call import Call
from protocol.registry import Blocks, Completer, Effect, Tool
from trinitas.access.audit import AuditLog
from trinitas.errors import Forbidden, NotFound, TrinitasError
from trinitas.memory import Memory, checks
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant

T = TypeVar("T")

NAMESPACE_HEADER = "trinitas-namespace"
BRANCH_HEADER = "trinitas-branch"
READ_ONLY_HEADER = "trinitas-read-only"


class Gate:
    """Hands each handler the store as its caller may see it, and words its failures for the protocol."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._audit = AuditLog(memory.settings)

    def run_tool(self, call: Call, tool: Tool, given: Any) -> Json | Blocks:
        outcome = "ok"
        with _translated():
            try:
                memory = self._view(call)
                if tool.effect is not Effect.READS:
                    memory.scope.check_writable()
                return tool.function(memory, **tool.arguments.read(given))
            except Exception as error:
                outcome = "refused" if isinstance(error, Forbidden) else "error"
                raise
            finally:
                token = call.peer.grant.name if isinstance(call.peer.grant, Grant) else None
                caller = without_empty(
                    {"transport": call.peer.transport, "client": call.client, "token": token}
                )
                self._audit.record(tool.name, caller, outcome, given)

    def around(self, function: Callable[..., T]) -> Callable[..., T]:
        def handler(call: Call, /, *args: object, **kwargs: object) -> T:
            with _translated():
                return function(self._view(call), *args, **kwargs)

        return handler

    def around_each(self, completers: Mapping[str, Completer]) -> dict[str, Completer]:
        return {name: self.around(completer) for name, completer in completers.items()}

    def _view(self, call: Call) -> Memory:
        grant, server = call.peer.grant, self._memory
        if not isinstance(grant, Grant):  # stdio and the command line, which run in the user's project
            return server.scoped(client=call.client)
        asked = checks.optional_name(
            unquote(call.peer.headers.get(NAMESPACE_HEADER, "")), "The Trinitas-Namespace header"
        )
        view = server.scoped(
            home=server.settings.ns or asked,
            allowed=grant.namespaces,
            read_only=grant.read_only
            or server.scope.read_only
            or call.peer.headers.get(READ_ONLY_HEADER) == "true",
            client=call.client,
            token_name=grant.name,
            project=None,
            told_branch=checks.optional_name(
                unquote(call.peer.headers.get(BRANCH_HEADER, "")), "The Trinitas-Branch header"
            ),
        )
        if asked and not server.settings.ns:
            view.scope.to_write(asked)  # refused, so that nothing lands where the client did not mean it to
        return view


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise protocol_errors.NotFound(str(error)) from error
    except TrinitasError as error:
        raise protocol_errors.Failure(str(error)) from error
