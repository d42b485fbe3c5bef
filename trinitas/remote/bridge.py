"""Let a host's server answer from a team's server, in the projects that have joined one.

The host always talks to the server on its own machine, which makes the handshake and asks for roots and input
as usual. The bridge wraps each handler of that server. A request that `routes.py` gives to a team's server is
sent there as a stateless one, so there is no connection to keep or restore.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from protocol import errors, retries
from protocol.call import Call
from protocol.errors import Json, RpcError
from protocol.questions import InputRequired, Question
from protocol.registry import Completer, Effect, Prompt, Registry, Resource, Tool
from trinitas import authors
from trinitas.errors import Forbidden, StoreError, TrinitasError
from trinitas.events.event import Event
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.git import project, roots
from trinitas.git.project import Project
from trinitas.memory import Memory
from trinitas.memory.scope import EVERY, GLOBAL
from trinitas.privacy import live_sessions
from trinitas.privacy.hidden_terms import HiddenTerms
from trinitas.privacy.markers import Markers
from trinitas.remote import forgetting, memberships, outgoing, personal_terms, preferences
from trinitas.remote.code_checks import check_result
from trinitas.remote.credentials import WrongToken
from trinitas.remote.memberships import Membership
from trinitas.remote.remote import Remote
from trinitas.remote.routes import Routes
from trinitas.settings import Settings
from trinitas.text import distinctive

ANSWER_SECONDS = 300.0
LIST_SECONDS = 2.0
POLL_SECONDS = 2.0
"""How often a server is asked for a resource that the host watches."""
_SAY_IF_MASKED = ("capture", "handoff", "adr")
_COPY_RECORDS = ("session_record", "export_import")
"""Tools that copy records as they are. An agent could not reword those, so repeats are not refused."""
_REPEATS = (
    "Nothing was stored or sent, because this repeats what the team must not get, from a memory on this "
    'machine or from outside the project: {}. Say it without that, or pass ns "global" to keep it here.'
)
_NO_SUCH_ID = "names no "
_OPTED_OUT = "Nothing goes to a team's server from work in a folder that is opted out."
_MOVED = (
    "A session that began in the team's project now works in another, so this call did not go to that team. "
    'If it is about their project, pass ns "{}".'
)


class Bridge:
    """Wraps the handlers of a registry whose clients are on this machine."""

    def __init__(
        self,
        local: Registry,
        settings: Settings,
        memory_for: Callable[[Call], Memory],
        flag: str | None,
        may_list: set[str],
    ) -> None:
        """`flag` is the server's `--url`. A tool in `may_list` is listed if a team's server lists it."""
        self._may_list = may_list
        self._local, self._memory_for, self._flag = local, memory_for, flag
        self._settings = settings
        self._is_watching = False
        self._last_roots: list[Json] = []

    def registry(self) -> Registry:
        """Return the registry to serve in place of the local one."""
        return replace(
            self._local,
            run_tool=self._run_tool,
            resources=list(map(self._resource, self._local.resources)),
            prompts=list(map(self._prompt, self._local.prompts)),
            change_mark=self._change_mark,
            also_listed=lambda call: sorted(self._may_list.intersection(self._servers_tools(call))),
        )

    def _may_reach_a_server(self) -> bool:
        return bool(self._flag) or memberships.file(self._settings).exists()

    def _caller(self, call: Call) -> "Caller":
        self._last_roots = call.roots or self._last_roots
        return Caller(call, self._memory_for, self._flag)

    def _run_tool(self, call: Call, tool: Tool, given: Any) -> Any:
        def here(arguments: Json) -> Any:
            return self._local.run_tool(call, tool, arguments)

        if not self._may_reach_a_server():
            return here(given)
        with _as_protocol_errors():
            caller = self._caller(call)
            result = caller.run_tool(tool, tool.arguments.tidied(given), here)
        if caller.notice and isinstance(result, dict):
            result.setdefault("warning", caller.notice)
        advice = self._flag and tool.name == "recall" and memberships.advice_on(self._flag, self._settings)
        return result | {"warning": memberships.FOR_THE_AGENT.format(advice)} if advice else result

    def _resource(self, resource: Resource) -> Resource:
        def answer(local: Callable[..., Any], call: Call, /, **variables: str) -> Any:
            with _as_protocol_errors():
                caller = self._caller(call)
                server = caller.routes.server_for(variables)
                if server is None:
                    return local(call, **variables)
                checked = outgoing.masked(variables, caller.memory.settings)  # quoted, a key would not show
                uri = resource.uri.format(**{name: quote(value, safe="") for name, value in checked.items()})
                return caller.ask(server, "resources/read", {"uri": uri})["contents"][0]["text"]

        def version(call: Call, /, **variables: str) -> object:
            call.roots = self._last_roots  # nobody asks for them before a subscription
            self._is_watching = self._may_reach_a_server()
            return answer(resource.version or resource.read, call, **variables)

        completers = self._completers(resource.completers, {"type": "ref/resource", "uri": resource.uri})
        return replace(
            resource, read=functools.partial(answer, resource.read), version=version, completers=completers
        )

    def _prompt(self, prompt: Prompt) -> Prompt:
        def render(call: Call, /, **arguments: str) -> Any:
            with _as_protocol_errors():
                caller = self._caller(call)
                server = caller.routes.server_for(arguments)
                if server is None:
                    return prompt.render(call, **arguments)
                params = {"name": prompt.name, "arguments": caller.routes.as_named_there(arguments, server)}
                blocks = [one["content"] for one in caller.ask(server, "prompts/get", params)["messages"]]
                if prompt.name == "briefing" and caller.memory.recall(arguments.get("query"), ns=GLOBAL):
                    blocks.append({"type": "text", "text": prompt.render(call, **arguments | {"ns": GLOBAL})})
                return blocks

        completers = self._completers(prompt.completers, {"type": "ref/prompt", "name": prompt.name})
        return replace(prompt, render=render, completers=completers)

    def _completers(self, local: Mapping[str, Completer], ref: Json) -> dict[str, Completer]:
        def complete(name: str, call: Call, typed: str) -> list[str]:
            with _as_protocol_errors():
                caller = self._caller(call)
                if caller.home is None:
                    return list(local[name](call, typed))
                # What is typed for a namespace may be the name of a project that has not joined.
                params = {"ref": ref, "argument": {"name": name, "value": "" if name == "ns" else typed}}
                values = caller.ask(caller.home, "completion/complete", params)["completion"]["values"]
                return [value for value in values if value.startswith(typed)]

        return {name: functools.partial(complete, name) for name in local}

    def _change_mark(self) -> object:
        return self._local.change_mark(), self._is_watching and time.monotonic() // POLL_SECONDS

    def _servers_tools(self, call: Call) -> list[str]:
        """Return the tools that the project's server lists, or listed last if it does not answer soon."""
        with contextlib.suppress(TrinitasError, RpcError, OSError, ValueError):
            caller = self._caller(call)
            if caller.home and self._may_list:
                file = Path(self._settings.home, f"team-tools-{path_digest(caller.home.url, 12)}.txt")
                try:
                    listed = caller.ask(caller.home, "tools/list", {}, LIST_SECONDS)["tools"]
                except RpcError:  # a host asks only as it starts
                    return file.read_text(encoding="utf-8").split()
                names = [tool["name"] for tool in listed]
                with contextlib.suppress(OSError), atomic_write(file, durable=False) as saved:
                    saved.write("\n".join(names).encode())
                return names
        return []


class Caller:
    """One request, with the store on this machine as its project sees it, and that project's server."""

    def __init__(self, call: Call, memory_for: Callable[[Call], Memory], flag: str | None) -> None:
        self._call, self.memory = call, memory_for(call)
        self._settings, self._project = self.memory.settings, self.memory.scope.project
        self._first_project = self._project
        self.home = memberships.of_project(self._settings, self._project, flag)
        self.notice: str | None = None
        """Why the request does not go to the server of the project in which its session began."""
        self.reached: str | None = None
        """The URL of the server that has run its tool, if one has."""
        self._is_users = self.memory.scope.author == "user"
        """Whether it is a command that the user has typed. That is in no session, and like a prompt."""
        # With several projects open, nothing says which of them a request is about.
        for root in call.roots if self.home and len(call.roots) > 1 else ():
            found = roots.project_in([root["uri"]])
            if found and not self._uses_home(found, flag):
                self.home = None

        sessions = [] if self._is_users else live_sessions.calling(self._settings, self._project)
        self._sessions = sessions
        folders = roots.local_folders(root["uri"] for root in call.roots)
        folders = folders or [project.callers_folder()]
        self._is_opted_out = any(one.is_opted_out for one in sessions) or any(map(Markers().cover, folders))
        if self.home and self._is_opted_out:
            self.home, self.notice = None, _OPTED_OUT
        elif self.home:
            self._follow({top for one in sessions for top in one.works_in}, memory_for, flag)
        self.routes = Routes(self.memory, self.home, self._has_namespace)

    def _follow(self, tops: set[str], memory_for: Callable[[Call], Memory], flag: str | None) -> None:
        """If a session now works in a project outside the team, take that for the request's project."""
        flag = flag if self._settings.ns else None  # otherwise it stands for the first project alone
        others = [top for top in sorted(tops) if self._project and top != str(self._project.root)]
        outside = [found for found in map(project.around, others) if not self._uses_home(found, flag)]
        if not (outside and self._project):
            return
        self.notice = _MOVED.format(self._project.name)
        self.home, self._project = None, outside[0]
        if self._project:
            self._call.roots = [{"uri": self._project.root.as_uri()}]
            self.memory = memory_for(self._call)
            if len(tops) == 1:  # no team may hear of another's project
                self.home = memberships.of_project(self._settings, self._project)

    def _uses_home(self, found: Project | None, flag: str | None) -> bool:
        other = memberships.of_project(self._settings, found, flag)
        return bool(other and self.home and other.url == self.home.url)

    def run_tool(self, tool: Tool, arguments: Json, here: Callable[[Json], Any]) -> Any:
        """Run a tool where its arguments belong. `here` runs it on this machine."""
        server = self.routes.server_for(arguments)
        result = self._run_tool(server, tool, arguments, here)
        if tool.name == "forget" and arguments.get("confirm") and (chosen := arguments.get("filter")):
            # Only now, since the user may have been asked and said no.
            is_everywhere = "session_id" in chosen and self._may_be_in_both(arguments)
            if is_everywhere or server:
                forgetting.drop_from_spools(self._settings, chosen, None if is_everywhere else server)
        return result

    def _run_tool(
        self, server: Membership | None, tool: Tool, arguments: Json, here: Callable[[Json], Any]
    ) -> Any:
        if server:
            self.notice = None
        else:
            replaced_in = self.routes.local_namespaces_of_ids({"id": arguments.get("supersedes")})
            # The project's namespace on this machine is not searched while it uses a server.
            return here({"ns": GLOBAL} | arguments if self.home and replaced_in == [GLOBAL] else arguments)
        there = functools.partial(self._call_tool, server, tool)
        if tool.name in ("search", "recall"):
            find_in_both = functools.partial(preferences.find_in_both, self.memory, tool.name)
            return find_in_both(arguments, here, there)
        if tool.name == "forget" and self._may_be_in_both(arguments):
            return self._forget_in_both(arguments, here, there)
        try:
            return there(arguments)
        except errors.Failure as failure:
            if _NO_SUCH_ID in str(failure) and self.routes.local_namespaces_of_ids(arguments):
                return here(arguments)  # it is from before the project joined
            raise

    def _may_be_in_both(self, arguments: Json) -> bool:
        """Return whether a `forget` that is for a server may also mean something on this machine."""
        if chosen := arguments.get("filter"):
            return bool(chosen.get("ns", EVERY if "session_id" in chosen else None) == EVERY)
        return "id" not in arguments or bool(self.routes.local_namespaces_of_ids(arguments))

    def _forget_in_both(
        self, arguments: Json, here: Callable[[Json], Json], there: Callable[[Json], Json]
    ) -> Json:
        notes = self._call.notes
        if "forgotten there" not in notes:  # a question on this machine would run this again
            try:
                notes["forgotten there"] = there(arguments)
            except errors.Failure as failure:
                is_only_a_purge = not (arguments.get("id") or arguments.get("filter"))
                if not (is_only_a_purge or _NO_SUCH_ID in str(failure)):
                    raise
                notes["forgotten there"] = (
                    {"hint": f"On the team's server: {failure}"} if is_only_a_purge else {}
                )
        return added_up(notes["forgotten there"], here(arguments))

    def ask(self, server: Membership, method: str, params: Json, timeout: float = ANSWER_SECONDS) -> Json:
        """Return a server's result. If it has questions, end the handler until the host has answered them."""
        call = self._call
        if self._is_opted_out:
            raise Forbidden(_OPTED_OUT)
        if method in retries.METHODS and "asked there" in call.notes:
            state, asked = call.notes.pop("asked there")
            answers = {name: call.answers.pop(name) or {} for name in asked if name in call.answers}
            params = params | {"inputResponses": answers} | ({"requestState": state} if state else {})
        said = (params.get("arguments"), params.get("argument"), {"uri": params.get("uri")})
        for words in () if self._is_users else said:
            live_sessions.refuse_repeats(self._settings, self._project, words, is_sent=True)
        capabilities = {
            name: call.capabilities[name] for name in ("elicitation", "sampling") if call.can_ask(name)
        }
        is_own = self.home is not None and (
            server is self.home or server.shared_name == self.home.shared_name
        )
        remote = Remote(server.url, self._settings, ns=server.ns or (None if is_own else server.shared_name))
        try:
            result = remote.request(
                method,
                params,
                self._project if is_own else None,
                timeout,
                client=authors.client_name(call.client, self.memory.scope.author),
                capabilities=capabilities,
            )
        except WrongToken as error:
            advice = f" Run `trinitas install --url {server.url}` to log in, or add `--token TOKEN`."
            raise RpcError(errors.UNAUTHORIZED, f"{error}{'' if '`' in str(error) else advice}") from None
        except StoreError as error:
            raise RpcError(errors.UNAVAILABLE, f"{error} Try again.") from None
        except RpcError as error:
            if "uri" in (error.data or {}):  # each revision has its own code for this
                raise errors.NotFound(str(error)) from None
            raise
        if result.get("resultType") == "input_required":
            call.notes["asked there"] = result.get("requestState"), list(result["inputRequests"])
            raise InputRequired({name: _question(one) for name, one in result["inputRequests"].items()})
        if is_own and self._project and "structuredContent" in result:
            check_result(result["structuredContent"], self._project, self._settings)
        return result

    def _call_tool(self, server: Membership, tool: Tool, arguments: Json) -> Json:
        if tool.name == "store_dialog_turn":
            arguments = outgoing.masked_turn(arguments, self._settings)
        is_users = self._is_users or (tool.name == "store_dialog_turn" and arguments.get("role") == "user")
        if tool.effect in (Effect.ADDS, Effect.SETS) and not (tool.name in _COPY_RECORDS or is_users):
            self._refuse_personal_text(server, arguments)
        params = {"name": tool.name, "arguments": self.routes.as_named_there(arguments, server)}
        result = self.ask(server, "tools/call", params)
        if result.get("isError"):
            raise errors.Failure(result["content"][0]["text"])
        outcome: Json = result["structuredContent"]
        self.reached = server.url
        if tool.name in _SAY_IF_MASKED and outgoing.masked(arguments, self._settings) != arguments:
            outcome["redacted"] = True  # the server cannot tell
        return outcome

    def _refuse_personal_text(self, server: Membership, arguments: Json) -> None:
        """Raise `Forbidden` if an agent's note repeats what it has heard outside a server's projects."""

        def is_teams(path: Path) -> bool:
            top = project.root_around(str(path))
            other = top and memberships.of_project(self._settings, project.around(str(top)))
            return bool(other and other.url == server.url)

        said = Event("", "assistant", "\n".join(live_sessions.texts_in(arguments | {"ns": None})), "")
        remembered = personal_terms.of_memories(self.memory)
        heard = [
            personal_terms.until_now(self._settings, one.id, server.url, self._first_project.root, is_teams)
            for one in self._sessions
            if self._first_project
        ]
        for terms in heard or [HiddenTerms()]:
            if personal_terms.are_repeated_in(said, terms, remembered, self._project):
                words = distinctive.listed(terms.found_in(said.content), said.content)
                raise Forbidden(_REPEATS.format(words or "it is too long to check"))

    def _has_namespace(self, server: Membership, ns: str) -> bool:
        """Return whether a server has a namespace, without telling it more than the first letter."""
        params = {
            "ref": {"type": "ref/prompt", "name": "briefing"},
            "argument": {"name": "ns", "value": ns[0]},
        }
        return ns in self.ask(server, "completion/complete", params)["completion"]["values"]


def _question(request: Json) -> Question:
    return Question(request["method"].partition("/")[0], request["method"], request["params"])


def added_up(there: Json, here: Json) -> Json:
    """Return one result for a `forget` that ran in both stores."""
    total = here | there
    for name in here.keys() & there.keys():
        if name == "erased":
            total[name] = here[name] and there[name]
        elif name != "hint" and not isinstance(here[name], str):
            total[name] = there[name] + here[name]
    return total | ({"hint": here["hint"]} if here.get("matched") and "hint" in here else {})


@contextlib.contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except TrinitasError as error:
        raise errors.Failure(str(error)) from error
