"""Decide whether to ask the running agent for a batch of learning, once it has given its answer.

One file for each project notes the requests that have not led to a batch. It keeps a second window from being
asked meanwhile, and makes the waits longer until a host that never answers is left alone.
"""

import math
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas import environment, hosts
from trinitas.files.json_fields import object_in
from trinitas.files.private_files import atomic_write
from trinitas.hooks.paths import digest_of
from trinitas.hooks.state import SessionState, locked
from trinitas.hosts.base import Host
from trinitas.settings import Settings, split_list

HOURS_TO_WAIT = (1, 6, 24, 7 * 24, math.inf)
"""The wait after a host's first unanswered request, its second, and so on. Other hosts wait the first."""


class _Request(msgspec.Struct):
    """The latest request to one host."""

    call_id: str
    time: float
    unread: int
    in_vain: int
    """How many unanswered requests came before it."""


def folder(settings: Settings) -> Path:
    """Return the folder that has a file of requests for each project."""
    return settings.hooks_folder / "learning"


def is_good_moment(host: Host, state: SessionState) -> bool:
    """Return whether a person has their answer, and the agent has nothing else to do."""
    progress, transcript = state.progress, state.read_to.checkpoint or {}
    is_attended = not (progress.is_unattended or transcript.get("is_scripted"))
    is_attended &= progress.prompts >= host.hook_protocol.prompts_to_show_a_person()
    return is_attended and progress.has_answered and progress.is_free and transcript.get("is_free", True)


def has_the_tools(host: Host, settings: Settings, folders: list[Path]) -> bool:
    """Return whether the host starts our server, with the tools for learning and the right to write."""
    scopes = [*(hosts.get(host.id, one) for one in folders), host]
    entry = next(filter(None, (one.our_server() for one in scopes)), {})
    if not (entry or environment.get("TRINITAS_PLUGIN")) or entry.get("enabled") is False:
        return False
    env, given = object_in(entry, "env"), entry.get("args")
    words = [word for one in given for word in str(one).split("=", 1)] if isinstance(given, list) else []
    flags = dict(zip(words, [*words[1:], ""], strict=False))
    if "--read-only" in flags or str(env.get("TRINITAS_READ_ONLY")).lower() in ("1", "true", "on", "yes"):
        return False
    toolsets = str(flags.get("--tools") or env.get("TRINITAS_TOOLS") or settings.tools or "default")
    return not {"core", "default", "all", "layers"}.isdisjoint(split_list(toolsets.lower()))


class Requests:
    """The requests of one project that are unanswered, as far as is known."""

    def __init__(self, settings: Settings, server: str | None, ns: str | None, unread: int) -> None:
        """`server` is the team's, if the project has joined one. `unread` is the backend's `due_to_learn`."""
        name = digest_of(f"{server or settings.db} {ns}")
        self._file, self._unread = folder(settings) / f"{name}.json", unread

    def settle(self) -> dict[str, _Request]:
        """Return the unanswered requests by host. Once a batch has been learnt, there are none."""
        found = self._read()
        if self._is_answered(found):
            self._file.unlink(missing_ok=True)
            return {}
        return found

    def hosts_given_up(self) -> list[str]:
        """Return the ids of the hosts that are no longer asked."""
        found = self._read()
        last_asked = [id for id, request in found.items() if request.in_vain >= len(HOURS_TO_WAIT) - 1]
        return [] if self._is_answered(found) else last_asked

    def _read(self) -> dict[str, _Request]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, _Request])
        except (OSError, msgspec.DecodeError):
            return {}

    def _is_answered(self, found: dict[str, _Request]) -> bool:
        return any(self._unread < request.unread for request in found.values())

    def add(self, host_id: str, call_id: str, time: float, may_ask: Callable[[], bool]) -> bool:
        """Note a new request and return True, if it is time for one. `may_ask` has the last word."""
        with locked(self._file):
            found = self.settle()
            last = found.get(host_id)
            if last and last.call_id == call_id:  # the event is being repeated
                return True
            for its_host, request in found.items():
                step = min(request.in_vain, len(HOURS_TO_WAIT) - 1) if its_host == host_id else 0
                if abs(time - request.time) < HOURS_TO_WAIT[step] * 3600:
                    return False
            if not may_ask():
                return False
            found[host_id] = _Request(call_id, time, self._unread, last.in_vain + 1 if last else 0)
            with atomic_write(self._file, durable=False) as file:
                file.write(msgspec.json.encode(found))
            return True
