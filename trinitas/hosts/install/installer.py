"""Add our server, hooks and skill to a host, or take them out again."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from trinitas.errors import InvalidInput
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.hosts import PROJECT_MARK
from trinitas.hosts.install.config_files import NAME, ConfigFile
from trinitas.hosts.known import Host
from trinitas.settings import Settings

SKILL = "trinitas-memory"
EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
HOOK_SECONDS = 10
_OUR_HOOK = re.compile(r"""(^|[/\\])trinitas(\.exe)?['"]? hook( |$)""", re.IGNORECASE)
_STORE_FLAGS = ("--url", "--db")
_OF_REMOTE_ENTRIES = ("type", "url", "httpUrl", "serverUrl", "headers", "bearer_token_env_var")


class Change(NamedTuple):
    host: str
    part: str
    path: str
    outcome: str
    """added, removed, unchanged or failed."""
    cause: str | None = None


def program(name: str) -> Path:
    """A console script of this installation. Hosts start with a bare PATH, so they need its absolute path."""
    folders = [Path(sys.argv[0]).resolve().parent, Path(sysconfig.get_path("scripts"))]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))) or shutil.which(name):
        return Path(found).absolute()
    raise InvalidInput(f"{name} was not found beside {sys.executable}. Install Trinitas with pip first.")


def hook_commands(config: Any) -> list[str]:
    """Ours, in a host's settings."""
    events = config.get("hooks") if isinstance(config.get("hooks"), dict) else {}
    groups = [group for some in events.values() if isinstance(some, list) for group in some]
    return [str(hook["command"]) for group in groups for hook in _hooks_of(group) if _is_ours(hook)]


def flags_of(entry: object, names: Sequence[str]) -> dict[str, str]:
    return {flag: value for flag, value in itertools.pairwise(_arguments_of(entry)) if flag in names}


def server_entry(host: Host) -> Any:
    """Ours as it stands in the host's file, or None. Raises `InvalidInput` if that cannot be parsed."""
    servers = ConfigFile(host.servers, Path()).data.get(host.key) if host.servers else None
    return servers.get(NAME) if isinstance(servers, dict) else None


class Wiring:
    def __init__(
        self,
        settings: Settings,
        *,
        url: str | None = None,
        local: bool = False,
        in_project: bool = False,
        dry_run: bool = False,
    ) -> None:
        """Unless it is told of a store, a host keeps the one that it was given before."""
        self.backups = Path(settings.home, "config-backups")
        self._settings, self._in_project, self._dry_run = settings, in_project, dry_run
        is_usual = settings.db_path == Path(settings.home, "memory.db")
        self._store = (
            {"--url": url}
            if url
            else {"--db": str(settings.db_path)}
            if not is_usual
            else {}
            if local
            else None
        )

    def snippet(self, host: Host | None) -> str:
        """What to paste by hand."""
        config = {host.key if host else "mcpServers": {NAME: self.entry(host and host.id)}}
        return tomlkit.dumps(config) if host and host.id == "codex" else json.dumps(config, indent=2)

    def entry(self, host_id: str | None = None, old: object = None) -> dict[str, Any]:
        arguments = _arguments_of(old)
        others = [
            one
            for before, one in itertools.pairwise(["", *arguments])
            if not {before, one} & set(_STORE_FLAGS)
        ]
        # An entry for another program, such as uvx, has that program's arguments.
        is_ours = isinstance(old, dict) and "trinitas-mcp" in str(old.get("command"))
        # Some hosts pass on none of the user's environment.
        env = {
            name: value for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME") if (value := os.environ.get(name))
        }
        if os.environ.get("TRINITAS_HOME"):
            env = {"TRINITAS_HOME": self._settings.home}
        if os.environ.get("TRINITAS_CONFIG"):
            env["TRINITAS_CONFIG"] = self._settings.config
        if host_id == "cursor":  # it may start a server outside the project
            env["CLAUDE_PROJECT_DIR"] = "${workspaceFolder}"
        kind = {"type": "stdio"} if host_id in ("claude-code", "vscode") else {}
        return (
            kind
            | {"command": str(program("trinitas-mcp")), "args": self._store_flags(old) + others * is_ours}
            | ({"env": env} if env else {})
        )

    def server(self, host: Host, wanted: bool) -> list[Change]:
        def edit(file: ConfigFile) -> None:
            if not wanted:
                if isinstance(servers := file.data.get(host.key), dict) and NAME in servers:
                    del servers[NAME]
                    _drop_if_empty(file.data, host.key)
                return
            servers = file.table(file.data, host.key)
            entry = self.entry(host.id, old := servers.get(NAME))
            # What the user added to our entry, such as a timeout or a setting, stays.
            kept = (
                {key: value for key, value in old.items() if key not in _OF_REMOTE_ENTRIES}
                if isinstance(old, dict)
                else {}
            )
            if isinstance(kept.get("env"), dict):
                entry["env"] = dict(kept["env"]) | entry.get("env", {})
            servers[NAME] = kept | entry

        return self._edit(host, "server", host.servers, wanted, edit)

    def hooks(self, host: Host, wanted: bool) -> list[Change]:
        def edit(file: ConfigFile) -> None:
            ours = {"type": "command", "command": self._hook_command(host), "timeout": HOOK_SECONDS}
            if hook_commands(file.data) == [ours["command"]] * len(EVENTS) * wanted:
                return
            events = file.table(file.data, "hooks")
            for event in [
                event for event, groups in events.items() if hook_commands({"hooks": {event: groups}})
            ]:
                events[event] = [kept for group in events[event] for kept in _without_ours(group)]
                _drop_if_empty(events, event)
            for event in EVENTS if wanted else ():
                file.table(events, event, list).append({"hooks": [ours]})
            _drop_if_empty(file.data, "hooks")

        return self._edit(host, "hooks", host.hooks, wanted, edit)

    def skill(self, owner: str, folder: Path | None, wanted: bool) -> list[Change]:
        if folder is None:
            return []
        path, text = folder / SKILL / "SKILL.md", Path(__file__).with_name("SKILL.md").read_bytes()
        try:
            old = path.read_bytes() if path.exists() else None
            if old == (text if wanted else None):
                return [Change(owner, "skill", str(path), "unchanged")]
            if not self._dry_run:
                self._write_skill(path, text if wanted else None, old if old != text else None)
        except OSError as error:
            return [Change(owner, "skill", str(path), "failed", str(error.strerror))]
        return [Change(owner, "skill", str(path), "added" if wanted else "removed")]

    def _write_skill(self, path: Path, text: bytes | None, edited: bytes | None) -> None:
        if edited:
            with atomic_write(self.backups / f"SKILL-{os.urandom(4).hex()}.md") as file:
                file.write(edited)
        if text:
            with atomic_write(path, 0o644) as file:
                file.write(text)
            return
        path.unlink()
        with contextlib.suppress(OSError):  # each only if it is empty now
            path.parent.rmdir()
            path.parents[1].rmdir()

    def _hook_command(self, host: Host) -> str:
        """One string for a shell. A host that ignored a list of `args` would run a bare `trinitas`, and
        block."""
        # Naming the folders spares each hook the search for them.
        home = ["--home", self._settings.home, "--config", self._settings.config]
        named = [] if host.id == "claude-code" else ["--host", host.id]
        opening = PROJECT_MARK.split() if self._in_project else ["hook"]
        old = None
        with contextlib.suppress(InvalidInput, OSError):
            old = server_entry(host)
        return shlex.join([program("trinitas").as_posix(), *opening, *named, *home, *self._store_flags(old)])

    def _store_flags(self, old: object) -> list[str]:
        store = flags_of(old, _STORE_FLAGS) if self._store is None else self._store
        return list(itertools.chain(*store.items()))

    def _edit(
        self, host: Host, part: str, path: Path | None, wanted: bool, edit: Callable[[ConfigFile], None]
    ) -> list[Change]:
        if path is None:
            return []
        try:
            if not wanted and NAME not in (
                text_files.decode(path.read_bytes(), "replace") if path.exists() else ""
            ):
                return []
            edit(file := ConfigFile(path, self.backups))
            if not file.is_changed:
                return [Change(host.name, part, str(path), "unchanged")]
            if not self._dry_run:
                file.save(restoring=not wanted)
        except (InvalidInput, OSError) as error:
            return [
                Change(host.name, part, str(path), "failed", getattr(error, "strerror", None) or str(error))
            ]
        return [Change(host.name, part, str(path), "added" if wanted else "removed")]


def _arguments_of(entry: object) -> list[str]:
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return list(map(str, arguments)) if isinstance(arguments, list) else []


def _hooks_of(group: object) -> list[Any]:
    return hooks if isinstance(group, dict) and isinstance(hooks := group.get("hooks"), list) else []


def _is_ours(hook: object) -> bool:
    if not isinstance(hook, dict) or not isinstance(hook.get("command"), str):
        return False
    return bool(_OUR_HOOK.search(" ".join([hook["command"], *_arguments_of(hook)])))


def _without_ours(group: Any) -> list[Any]:
    theirs = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
    if len(theirs) == len(_hooks_of(group)):
        return [group]
    return [group | {"hooks": theirs}] if theirs else []


def _drop_if_empty(parent: Any, key: str) -> None:
    if not parent.get(key):
        parent.pop(key, None)
