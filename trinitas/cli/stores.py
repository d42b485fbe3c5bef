"""Run a command's tools on the store that the project's agents use, by the bridge that their calls take."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import replace

from protocol import errors
from protocol.call import Call, Peer
from trinitas import authors
from trinitas.cli.common import check_db, say
from trinitas.errors import Forbidden, InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.events import places
from trinitas.memory import Memory
from trinitas.memory.forgetting import backup_purging
from trinitas.memory.scope import GLOBAL
from trinitas.reasoning.answers import BadAnswer
from trinitas.remote import memberships
from trinitas.remote.bridge import Caller
from trinitas.remote.memberships import Membership
from trinitas.remote.routes import Routes
from trinitas.results.budget import Json
from trinitas.settings import Settings
from trinitas.tools.server import build_registry

db_option = click.option(
    "--db",
    metavar="FILE|URL",
    help="A SQLite file or a postgresql:// URL. Default: what your agents use.",
    callback=check_db,
)
_TYPED = ("content", "title", "query", "problem", "task", "refs", "file")
"""The arguments that are held to the same rule as a prompt."""


@contextlib.contextmanager
def opened(db: str | None, ns: str | None = None, **options: Any) -> Iterator["Stores"]:
    """Open the stores for a command's `--db` and `--ns`. The options are those of `Memory`."""
    with Memory(db, ns=ns, **options) as memory:
        yield Stores(memory, ns, is_routed=db is None)
        backup_purging.purge_if_requested(memory.store)


class Stores:
    """The store on this machine and the teams' servers, as one. Threads may share it."""

    def __init__(self, memory: Memory, ns: str | None = None, *, is_routed: bool = True) -> None:
        """`memory` is opened in `ns`, if the user has named one. Unless it `is_routed`, only it is used."""
        self.memory, self._ns = memory, ns
        self.is_routed = is_routed and bool(memberships.every(memory.settings))  # a damaged list is an error
        self._registry = build_registry(memory)
        self._named: set[str] = set()

    def use(self, name: str, given: object = None) -> Json:
        """Call a tool where its arguments belong, and return its result."""
        if not self.is_routed:
            return self.use_here(name, given)
        tool = self._registry.tool(name)
        arguments, caller = tool.arguments.tidied(given), self._caller()
        if server := self.server_for(arguments):
            self._refuse_own_files(arguments, server)
        with _as_own_errors():
            result: Json = caller.run_tool(tool, arguments, functools.partial(self._run_here, name))
        if caller.reached and not tool.effect.value[0]:
            self.name(caller.reached)
        return result

    def use_here(self, name: str, given: object = None) -> Json:
        """Call a tool on this machine's store."""
        with _as_own_errors():
            return dict(self._run_here(name, given))

    def with_personal(self, name: str, arguments: Json) -> list[Json]:
        """Return a tool's items. Those of a team's server are followed by the ones of the user's `global`."""
        items = self.use(name, arguments)["items"]
        own = self.use_here(name, arguments | {"ns": GLOBAL})["items"] if self.server_for(arguments) else []
        return list({item["id"]: item for item in items + own}.values())

    def find(self, id: str) -> Json | None:
        """Return a memory, or None if it is in neither the project's store nor this machine's."""
        with contextlib.suppress(NotFound):
            return dict(self.use("command_show", {"id": id})["item"])
        return None

    def server_for(self, arguments: Json | None = None) -> Membership | None:
        """Return the team's server that a call with these arguments is for, if any."""
        if not self.is_routed:
            return None
        arguments, caller = arguments or {}, self._caller()
        if caller.notice and not caller.routes.local_namespaces_of_ids(arguments):
            home = memberships.of_project(self._project.settings, self._project.scope.project)
            usual = Routes(self._project, home, lambda server, ns: False)
            usual.default = self._ns
            if usual.server_for(arguments):  # an agent's call would be turned to another store
                reason = caller.notice.partition(". ")[0].rstrip(".")
                raise Forbidden(f"{reason}. For the store on this machine, name it with --db.")
        return caller.routes.server_for(arguments)

    def routes(self) -> Routes:
        """Return the routes of the command's namespace. Raise if nothing may go to its server."""
        self.server_for()
        return self._caller().routes

    def in_namespace(self, ns: str) -> "Stores":
        """Return the same stores for another namespace. Only a project's own has a checkout."""
        if ns == self.memory.ns:
            return self
        other = Stores(self.memory.scoped(home=ns, project=None), ns, is_routed=self.is_routed)
        other._project, other._named = self._project, self._named
        return other

    def name(self, url: str) -> None:
        """Tell the user, once, that this command uses a server."""
        if url not in self._named:
            self._named.add(url)
            say(f"On the team's server, {url}:", err=True)

    def refuse_file(self, path: str) -> None:
        """Raise `Forbidden` if a file's text would go to a team that the file does not belong to."""
        server = self.server_for()
        if server and self.routes().is_outside(os.path.abspath(path), server.url, or_repository=True):  # noqa: PTH100
            raise _not_the_teams(path, server)

    def _refuse_own_files(self, arguments: Json, server: Membership) -> None:
        typed = [(arguments | arguments.get("filters", {})).get(name) or [] for name in _TYPED]
        text = "\n".join(one if isinstance(one, str) else "\n".join(one) for one in typed)
        for path in places.named_in(text, os.getcwd()):  # noqa: PTH109
            if self._caller().routes.is_outside(path, server.url):
                raise _not_the_teams(path, server)

    @functools.cached_property
    def _project(self) -> Memory:
        """The store as the project's agents have it open, whatever `--ns` says."""
        settings = replace(self.memory.settings, ns=Settings.load().ns)
        view = self.memory.as_opened_with(settings, self.memory.scope.project)
        return view.scoped(author=self.memory.scope.author)

    def _caller(self) -> Caller:
        caller = Caller(_call(), lambda call: self._project, None)
        caller.routes.default = self._ns
        return caller

    def _run_here(self, name: str, given: object) -> Any:
        return self._registry.run_tool(_call(), self._registry.tool(name), given)


def _call() -> Call:
    return Call(Peer("cli"), client=authors.COMMAND)


def _not_the_teams(path: str, server: Membership) -> Forbidden:
    return Forbidden(
        f"{path} is not the team's, so nothing was sent to {server.url}. "
        "To use the store on this machine, add --ns global."
    )


@contextlib.contextmanager
def _as_own_errors() -> Iterator[None]:
    """Give a tool's failure its class again. Of a server's, only the message arrives."""
    try:
        yield
    except errors.RpcError as error:
        if isinstance(error.__cause__, TrinitasError):
            raise error.__cause__ from None
        if error.code in (errors.UNAVAILABLE, errors.UNAUTHORIZED):
            raise StoreError(str(error)) from None
        if "Unknown tool command_" in str(error):
            raise InvalidInput(
                "The team's server is too old for this. Ask its owner to upgrade it."
            ) from None
        raise InvalidInput(str(error)) from None
    except errors.Failure as failure:
        if isinstance(failure.__cause__, TrinitasError):
            raise failure.__cause__ from None
        kind = NotFound if "names no " in str(failure) else InvalidInput
        raise BadAnswer.told_in(str(failure)) or kind(str(failure)) from None
