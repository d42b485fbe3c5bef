"""Add our server, hooks and skill to a host, or remove them."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit

from trinitas.errors import InvalidInput
from trinitas.files.commented_json import EXTRAS
from trinitas.files.private_files import atomic_write
from trinitas.hooks.paths import PROJECT_HOOK_ARGUMENTS
from trinitas.hosts.base import Host
from trinitas.install import command_lines, hook_entries, opencode_plugin, permissions, server_entries
from trinitas.install.config_files import SERVER_NAME, ConfigFile, is_toml, mentions_us
from trinitas.install.server_entries import Entry
from trinitas.settings import Settings, read_config

Part = Literal["server", "hooks", "skill"]
Outcome = Literal["added", "removed", "unchanged", "failed"]

SKILL_NAME = "trinitas-memory"
ANY_AGENT = "Any agent"
"""The owner shown for the skill folder that several hosts read."""


class Change(NamedTuple):
    """What happened to one file."""

    host: str
    part: Part
    path: str
    outcome: Outcome
    cause: str | None = None
    """Why it failed."""
    is_update: bool | None = None
    """True if what was added replaces an earlier entry of ours."""


class Installer:
    """Installs or uninstalls, one part of one host at a time."""

    def __init__(
        self,
        settings: Settings,
        *,
        uninstall: bool = False,
        drop_flags: Sequence[str] = (),
        project: Path | None = None,
        dry_run: bool = False,
        tools: str | None = None,
    ) -> None:
        """A database in `settings` chooses the store. Otherwise a host keeps all but `drop_flags`.

        `tools` chooses the toolsets. Otherwise an entry keeps its own, and a new one gets the core.
        """
        self._tools = tools
        self.backups = Path(settings.home, "config-backups")
        self._settings = settings
        self._uninstall = uninstall
        self._kept_flags = [flag for flag in server_entries.STORE_FLAGS if flag not in drop_flags]
        self._project = project
        self._dry_run = dry_run

    def apply(self, host: Host, part: Part) -> Change | None:
        """Add or remove one part. Return None if the host has no place for it, or nothing to remove."""
        if part == "server":
            return self._edit_config(host, part, host.servers_file, self._edit_server)
        if part == "hooks" and host.has_plugin and host.hooks_file:
            plugin = opencode_plugin.content(self._hook_words(host))
            return self._apply_file(host.name, part, host.hooks_file, plugin)
        if part == "hooks":
            return self._edit_config(host, part, host.hooks_file, self._edit_hooks)
        if host.skills_folder is None:
            return None
        return self._apply_skill(host.name, host.skills_folder)

    def allow_learning(self, host: Host) -> Change | None:
        """Let Claude Code run the tools for learning without asking. The user must have agreed."""
        return self._edit_config(host, "hooks", host.hooks_file, lambda config, _: permissions.add(config))

    def apply_shared_skill(self) -> Change:
        """Add or remove the skill in the folder that several hosts read."""
        return self._apply_skill(ANY_AGENT, (self._project or Path.home()) / ".agents/skills")

    def server_entry(self, host: Host, old: Entry | None = None) -> Entry:
        """Return the entry that starts our server in a host."""
        if old is not None:
            tools = server_entries.tools_of(old)
        else:  # a flag would override the user's setting
            tools = None if self._settings.tools else server_entries.CORE_TOOLS
        return server_entries.build(host, self._settings, self._store_arguments(old), self._tools or tools)

    def lists_only_the_core(self, host: Host) -> bool:
        """Return whether our entry in a host lists the memory tools alone."""
        with contextlib.suppress(InvalidInput, OSError):
            return server_entries.tools_of(server_entries.read(host) or {}) == server_entries.CORE_TOOLS
        return False

    def snippet(self, host: Host) -> str:
        """Return the config that the user can paste into a host's file by hand."""
        config = {host.servers_key: {SERVER_NAME: host.written_entry(self.server_entry(host))}}
        if host.servers_file and is_toml(host.servers_file):
            return tomlkit.dumps(config)
        return json.dumps(config, indent=2)

    def hooks_snippet(self, host: Host) -> str:
        """Return the hooks that the user can paste into a host's file by hand."""
        config: dict[str, Any] = {}
        hook_entries.add(config, host, self._hook_command(host))
        return json.dumps(config, indent=2)

    def _edit_config(
        self, host: Host, part: Part, path: Path | None, edit: Callable[[dict[str, Any], Host], None]
    ) -> Change | None:
        if path is None:
            return None
        try:
            if self._uninstall and not mentions_us(path):  # then it does not matter if it cannot be parsed
                return None
            allowed = EXTRAS if self._uninstall else host.json_extras
            file = ConfigFile(path, host.servers_key, self.backups, allowed)
            was_there = _has_part(file.data, host, part)
            edit(file.data, host)
            if not file.is_changed:
                return Change(host.name, part, str(path), "unchanged")
            if not self._dry_run:
                file.save(restore=self._uninstall)
        except (InvalidInput, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            return Change(host.name, part, str(path), "failed", cause)
        return self._changed(host.name, part, path, was_there)

    def _changed(self, owner: str, part: Part, path: Path, was_there: bool) -> Change:
        if self._uninstall:
            return Change(owner, part, str(path), "removed")
        return Change(owner, part, str(path), "added", is_update=was_there or None)

    def _edit_server(self, config: dict[str, Any], host: Host) -> None:
        if self._uninstall:
            server_entries.remove(config, host)
            permissions.stop_asking_before_forget(config)
        else:
            old = server_entries.find(config, host)
            server_entries.add(config, host, self.server_entry(host, old))
            if host.id == "opencode":
                permissions.ask_before_forget(config)

    def _edit_hooks(self, config: dict[str, Any], host: Host) -> None:
        if self._uninstall:
            hook_entries.remove(config)
            permissions.remove(config)
        else:
            hook_entries.add(config, host, self._hook_command(host))

    def _hook_command(self, host: Host) -> str:
        """Return the hook's command as one string for a shell.

        A host that ignored a separate list of `args` would run a bare `trinitas`, and block.
        """
        line = command_lines.join(self._hook_words(host), on_windows=os.name == "nt")
        return f"{line} ; exit 0" if host.hook_protocol.is_blocked_by_errors else line

    def _hook_words(self, host: Host) -> list[str]:
        try:
            server = server_entries.read(host)
        except (InvalidInput, OSError):
            server = None
        words = [server_entries.script_path("trinitas").as_posix()]
        words += PROJECT_HOOK_ARGUMENTS.split() if self._project else ["hook"]
        words += host.hook_arguments()
        # Naming the folders saves each hook the time to look them up.
        words += ["--home", self._settings.home, "--config", self._settings.config]
        return words + self._store_arguments(server)

    def _store_arguments(self, old: Entry | None) -> list[str]:
        """Return the arguments for the store that the user chose, or else those of the old entry."""
        if self._settings.uses_postgres:
            return self._postgres_arguments()
        if self._settings.db_path != Path(self._settings.home, "memory.db"):
            return ["--db", str(self._settings.db_path)]
        flags = server_entries.flag_values(old or {}, self._kept_flags)
        return list(itertools.chain(*flags.items()))

    def _postgres_arguments(self) -> list[str]:
        """Return the arguments that name a PostgreSQL store, which must never hold its password."""
        settings = self._settings
        if read_config(Path(settings.config)).get("db") == settings.db:
            return []
        if re.search(r"://[^/]*:.*@|password=", settings.db):
            raise InvalidInput(
                "The database's password would be written into the hosts' files. "
                f'Put the URL in {settings.config} as "db", or keep the password in ~/.pgpass.'
            )
        return ["--db", settings.db]

    def _apply_skill(self, owner: str, folder: Path) -> Change:
        skill = Path(__file__).with_name("SKILL.md").read_bytes()
        return self._apply_file(owner, "skill", folder / SKILL_NAME / "SKILL.md", skill)

    def _apply_file(self, owner: str, part: Part, path: Path, content: bytes) -> Change:
        """Write or delete a file that is all ours."""
        wanted = None if self._uninstall else content
        try:
            current = path.read_bytes() if path.exists() else None
            if current == wanted:
                return Change(owner, part, str(path), "unchanged")
            if not self._dry_run:
                if current and current != content:  # the user may have edited it
                    self._back_up(path, current)
                _write_or_delete(path, wanted)
        except OSError as error:
            return Change(owner, part, str(path), "failed", str(error.strerror))
        return self._changed(owner, part, path, was_there=current is not None)

    def _back_up(self, path: Path, content: bytes) -> None:
        with atomic_write(self.backups / f"{path.stem}-{os.urandom(4).hex()}{path.suffix}") as file:
            file.write(content)


def _has_part(config: dict[str, Any], host: Host, part: Part) -> bool:
    if part == "server":
        return server_entries.find(config, host) is not None
    return any(hook_entries.entries(config))


def _write_or_delete(path: Path, content: bytes | None) -> None:
    if content is not None:
        with atomic_write(path, 0o644) as file:
            file.write(content)
        return
    path.unlink()
    with contextlib.suppress(OSError):  # rmdir leaves a folder that is not empty
        path.parent.rmdir()
        if path.parent.name == SKILL_NAME:  # above a plugin's folder is the host's own
            path.parents[1].rmdir()
