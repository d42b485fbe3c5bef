"""The doctor's checks of one host: its config, what the user has yet to do, and when its hooks last ran."""

import contextlib
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.git import project
from trinitas.hooks.paths import last_run_file
from trinitas.hosts.base import Host
from trinitas.install import command_lines, hook_entries, next_steps, opencode_plugin, server_entries
from trinitas.install.checks import Check
from trinitas.install.config_files import read_config
from trinitas.install.server_entries import Entry
from trinitas.remote import memberships
from trinitas.settings import Settings

LONGEST_TURN_SECONDS = 86_400
"""A host that was used for longer than this after its last hook is not running them."""
_URL_OF_A_HOOK = r"""trinitas(?:\.exe)?\W+hook\b[^\n]*?--url\W+(https?://[^\s"'\\]+)"""


class _Hooks(NamedTuple):
    """Our hooks in one file."""

    file: Path
    programs: list[str]
    is_current: bool
    """Whether they are all that `install` would write today."""


def check(host: Host, settings: Settings) -> tuple[list[Check], list[Entry]]:
    """Check the user's and the current project's config. Also return our server's entries in them."""
    current = project.current()
    scopes = [host, hosts.get(host.id, current.root if current else Path.cwd())]
    try:
        entries = [entry for entry in map(server_entries.read, scopes) if entry is not None]
        hooks = [found for found in map(_hooks_of, scopes) if found is not None]
        fault = _find_fault(host, entries, hooks, in_project=scopes[1])
    except (InvalidInput, OSError) as error:
        fix = f"Run `trinitas install {host.id}`, and paste what it prints."
        return [Check(host.name, "warning", f"Its config cannot be checked: {error}.", fix)], []
    # A step that both configs show is named once.
    steps = {step.why: step for scope in reversed(scopes) for step in next_steps.for_host(scope)}
    is_waiting_for_user = any(step.is_needed for step in steps.values())
    checks = [fault or _check_runs(host, hooks, settings, is_waiting_for_user)]
    if entries or hooks:
        for step in steps.values():
            checks.append(Check(host.name, "warning" if step.is_needed else "note", step.why, step.action))
    return checks, entries


def urls_in_configs() -> set[str]:
    """Return each `--url` that a host gives our server or hooks, in the user's or this project's config."""
    current = project.current()
    scopes = [*hosts.every(), *hosts.every(current.root if current else Path.cwd())]
    urls = set()
    for host in scopes:
        with contextlib.suppress(InvalidInput, OSError):
            urls.add(server_entries.url_in(server_entries.read(host) or {}))
        with contextlib.suppress(OSError):
            hooks = host.hooks_file.read_text("utf-8", "replace") if host.hooks_file else ""
            urls.update(re.findall(_URL_OF_A_HOOK, hooks))
    return set(filter(None, urls))


def steps_to_join(settings: Settings) -> Iterator[next_steps.Step]:
    """Yield a step for each team's server that an earlier release set up, and no project has joined since."""
    for url in sorted(urls_in_configs()):
        if advice := memberships.advice_on(url, settings):
            why = f"A host's config names {url}, but no project has joined it, so nothing is sent there."
            yield next_steps.Step("Your team", why, advice, is_needed=True)


def _hooks_of(host: Host) -> _Hooks | None:
    file = host.hooks_file
    if file is None:
        return None
    if host.has_plugin:
        words = opencode_plugin.command_in(file)
        if not words:
            return None
        return _Hooks(file, words[:1], is_current=file.read_bytes() == opencode_plugin.content(words))
    entries = list(hook_entries.entries(read_config(file, host.json_extras)))
    programs = [command_lines.program_of(entry.hook["command"]) for entry in entries]
    is_current = {(entry.event, str(entry.matcher or None)) for entry in entries} >= {
        (event, str(matcher)) for event, matcher in host.hook_protocol.installed_events.items()
    }
    return _Hooks(file, programs, is_current) if entries else None


def _find_fault(host: Host, entries: list[Entry], hooks: list[_Hooks], in_project: Host) -> Check | None:
    """Return the first thing that `install` would mend. `in_project` has this project's files."""
    fix, project_fix = (f"Run `trinitas install {host.id}{flag}`." for flag in ("", " --project"))
    for scope, its_fix in ((host, fix), (in_project, project_fix)):
        for program in _programs_of(scope):
            if not program.exists():
                return Check(host.name, "fault", f"It starts {program}, which is gone.", its_fix)
            if _is_another_installation(program):
                finding = f"It starts {program}, which is another installation of Trinitas, and may be older."
                return Check(host.name, "warning", finding, its_fix)
    if not entries:
        return Check(host.name, "warning", "Trinitas is not among its servers.", fix)
    if host.hooks_file and not hooks:
        return Check(host.name, "warning", "It has none of Trinitas's hooks.", fix)
    for found in hooks:
        if not found.is_current:
            finding = f"The hooks in {found.file} are incomplete, or from an earlier version."
            return Check(host.name, "warning", finding, fix if found.file == host.hooks_file else project_fix)
    return None


def _programs_of(host: Host) -> list[Path]:
    """Return the programs that our server's entry and our hooks name by their whole paths."""
    entry, hooks = server_entries.read(host) or {}, _hooks_of(host)
    named = [str(entry.get("command")), *(hooks.programs if hooks else ())]
    return [path for path in map(Path, named) if path.is_absolute()]


def _is_another_installation(program: Path) -> bool:
    """Return whether a program is one of ours from another environment, which an upgrade has not reached."""
    with contextlib.suppress(InvalidInput, OSError):
        if program.stem in ("trinitas", server_entries.SERVER_SCRIPT):
            return not program.samefile(server_entries.script_path(program.stem))
    return False


def _check_runs(host: Host, hooks: list[_Hooks], settings: Settings, is_waiting_for_user: bool) -> Check:
    """Say when the hooks last ran. Warn if the host was used without them, and no open step explains it."""
    if not hooks:
        return Check(host.name, "ok", "It has the server.")
    last_run = _modified(last_run_file(settings, host.id))
    history = f"last fired {_describe(last_run)}" if last_run else "have not fired yet"
    expected_from = max(_modified(found.file) for found in hooks)
    if last_run:
        expected_from = max(expected_from, last_run + LONGEST_TURN_SECONDS)
    # A project's hooks fire only there, so other projects' sessions prove nothing about them.
    last_use = _last_use(host) if hooks[0].file == host.hooks_file else 0
    if last_use > expected_from and not is_waiting_for_user:
        finding = f"It was used {_describe(last_use)}, but its hooks {history}."
        return Check(host.name, "warning", finding, "Restart it, send a prompt, and run this again.")
    return Check(host.name, "ok", f"It has the server and the hooks, which {history}.")


def _last_use(host: Host) -> float:
    if not host.transcript_reader:  # Cursor writes to its database whenever it is open
        return 0
    with contextlib.suppress(InvalidInput, OSError):
        return max(map(_modified, {session.path for session in host.past_sessions()}), default=0)
    return 0


def _modified(path: Path) -> float:
    """Return when a file last changed, or 0 if it is missing."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _describe(moment: float) -> str:
    minutes = int(time.time() - moment) // 60
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    return f"on {datetime.fromtimestamp(moment).astimezone():%Y-%m-%d at %H:%M}"
