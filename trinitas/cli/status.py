"""A bare `trinitas`: where things stand in this project, and the next useful step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trinitas.cli.common import counted, say
from trinitas.cli.stores import opened
from trinitas.errors import TrinitasError
from trinitas.git import project
from trinitas.hooks.paths import last_run_file
from trinitas.hosts import every as every_host
from trinitas.install import host_checks
from trinitas.privacy import markers
from trinitas.records import COMMIT
from trinitas.remote import memberships
from trinitas.settings import Settings
from trinitas.sync import settling
from trinitas.sync.machines import setup

_AGENTS = {"Claude Code": "claude", "Codex": "codex", "Gemini CLI": "gemini"}


@dataclass
class _Standing:
    """What is known of the current project."""

    agents: list[str]
    """The hosts that have Trinitas."""
    troubled: list[str]
    """Those of them in which something needs doing."""
    memories: int = 0
    sessions: int = 0
    is_learnt: bool = False
    lessons: int = 0
    unread: int = 0
    conflicts: int = 0


def show() -> None:
    """Print the state of the current project. It changes nothing, and makes no store."""
    settings, here = Settings.load(), project.current()
    standing = _Standing(*_hosts(settings))
    lines = {"Project": str(here.root) if here else "none in this folder"}
    lines["Agents"] = ", ".join(standing.agents) or "none connected"
    step = None
    if markers.is_marked(Path.cwd(), here):
        lines["Hooks"] = f"off here, because of a file named {markers.MARKER}"
        step = "trinitas list", "shows what was stored before"
    if here:
        server = memberships.of_project(settings, here)
        lines |= {"Store": f"the team's server, {server.url}"} if server else {}
        try:
            if server or settings.uses_postgres or settings.db_path.exists():
                _count(standing)
            lines["Memory"] = _described(standing)
        except TrinitasError as error:
            lines["Memory"], step = str(error), ("trinitas doctor", "says how to fix that")
    if (machines := setup.find(settings)) and not machines.is_stopped:
        lines["Sync"] = f"through {machines.folder}"

    for label, line in lines.items():
        say(f"{label:<9}{line}")
    command, purpose = step or next(_next_steps(standing, is_in_project=here is not None))
    say(f"\nNext: `{command}` {purpose}.\n`trinitas --help` lists all commands.")


def _hosts(settings: Settings) -> tuple[list[str], list[str]]:
    connected, troubled = [], []
    for host in (one for one in every_host() if one.is_installed()):
        checks, entries = host_checks.check(host, settings)
        if entries or last_run_file(settings, host.id).exists():  # a plugin has no entry
            connected.append(host.name)
        if entries and any(check.state in ("fault", "warning") for check in checks):
            troubled.append(host.name)
    return connected, troubled


def _count(standing: _Standing) -> None:
    with opened(None, embeddings="off", use="brief") as stores:
        ns = stores.memory.ns
        totals = stores.use("command_stats", {"ns": ns})
        standing.memories, standing.sessions = totals["total"], totals["sessions"]
        standing.is_learnt = bool(standing.sessions) or COMMIT in totals["types"]
        standing.lessons = sum(not one["removed"] for one in stores.with_personal("command_lessons", {}))
        standing.unread = stores.use("command_learning")["unread_messages"]
        standing.conflicts = len(settling.open_conflicts(stores.memory.store))


def _described(standing: _Standing) -> str:
    if not (standing.memories or standing.lessons):
        return "nothing yet"
    memories = "1 memory" if standing.memories == 1 else f"{standing.memories:,} memories"
    return f"{memories}, {counted(standing.sessions, 'session')}, {counted(standing.lessons, 'lesson')}"


def _next_steps(standing: _Standing, *, is_in_project: bool) -> Iterator[tuple[str, str]]:
    """Yield the commands that are worth running, each with what it does, the most useful first."""
    if not standing.agents:
        yield "trinitas install", "connects your agents"
    if standing.troubled:
        yield "trinitas doctor", f"says what is left to do in {', '.join(standing.troubled)}"
    if not is_in_project:
        yield "trinitas learn --all", "reads the past of all your projects"
    if standing.conflicts:
        yield "trinitas sync conflicts", f"shows {counted(standing.conflicts, 'conflict')} to settle"
    if not standing.is_learnt:
        yield "trinitas learn", "reads this project's past sessions and commits"
    agent = next((_AGENTS[name] for name in standing.agents if name in _AGENTS), None)
    if agent and standing.unread and not standing.lessons:
        yield f"trinitas learn --agent {agent}", f"reads {counted(standing.unread, 'message')} for lessons"
    if standing.lessons:
        yield "trinitas lessons", "shows what your agents are told for you"
    yield "trinitas viewer --open", "shows what is remembered"
