"""Check an installation from end to end, and give the fix for each fault. No memory or config is changed."""

import contextlib
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from trinitas import hosts, redaction
from trinitas.errors import InvalidInput, ModelError, NoRuntime, StoreError, TrinitasError
from trinitas.events import spool
from trinitas.git import project, runner
from trinitas.hooks import last_error, learning
from trinitas.hooks.backends import Backends
from trinitas.install import (
    handshake,
    host_checks,
    instruction_copies,
    machine_checks,
    model_advice,
    server_entries,
)
from trinitas.install.checks import Check
from trinitas.install.installer import Installer
from trinitas.install.server_entries import Entry
from trinitas.memory import Memory, related_namespaces
from trinitas.memory.forgetting import backup_purging
from trinitas.privacy import left_out, markers
from trinitas.remote import memberships
from trinitas.remote.remote import ASK_FOR_UPGRADE, Remote
from trinitas.settings import Settings
from trinitas.store import backups
from trinitas.store.backends import backend_of
from trinitas.store.database import DamagedStore

PING_SECONDS = 5.0
RECENT_ERROR_SECONDS = 86_400
_SYNCED_FOLDER = re.compile(
    r"/(Dropbox|OneDrive|Google ?Drive|My Drive|iCloud ?Drive|"
    r"Mobile Documents|CloudStorage|Nextcloud|pCloud)[^/]*/",
    re.IGNORECASE,
)
_NETWORK_FILE_SYSTEMS = re.compile(r"nfs|cifs|smb|afpfs|webdav|davfs|sshfs|rclone|drvfs|ceph|gluster")
_USE_LOCAL_DISK = (
    "Point TRINITAS_HOME at a local disk. To share memories between machines, use `trinitas sync setup`."
)


def run_checks(settings: Settings) -> Iterator[Check]:
    """Run every check, and yield each result as soon as it is known."""
    yield from _check_database(settings)
    location = _unsafe_location(settings.db_path.resolve())
    if location and not settings.uses_postgres:
        finding = f"The database is on {location}, where locks do not hold."
        yield Check("folder", "warning", finding, _USE_LOCAL_DISK)

    checked = [host_checks.check(host, settings) for host in hosts.every() if host.is_installed()]
    entries = [entry for _, host_entries in checked for entry in host_entries]
    yield _check_model(settings)
    reason = model_advice.reason_for_multilingual(settings)
    if reason:
        yield Check("language", "warning", reason, model_advice.ADVICE)

    if not checked:
        yield Check(
            "hosts", "warning", "No known host was found.", "`trinitas install NAME` prints a config."
        )
    for checks, _ in checked:
        yield from checks
    yield from _check_skills(settings)
    for entry in _entries_to_start(entries, settings):
        yield _check_server(entry)
    yield from _check_teams(settings)
    yield from machine_checks.check(settings)
    yield from _check_hooks(settings)
    if here := project.current():
        yield from instruction_copies.check(here.root)
        yield from _check_clone(here.root)
    if settings.learn_in_session and learning.folder(settings).exists():
        yield from _check_learning(settings)


def _check_database(settings: Settings) -> Iterator[Check]:
    path = settings.db_name
    if not (settings.uses_postgres or settings.db_path.exists()):
        yield Check("database", "ok", f"{path} will be made on first use.")
        return
    try:
        with Memory(settings.db, use="brief", embeddings="off", lock_timeout=2) as memory:
            elsewhere = related_namespaces.advice(memory.store, always=True)
            count = backend_of(settings).verify()
            with_forgotten = backup_purging.own_with_forgotten(memory.store)
            with memory.store.scoped(read_only=False).write(durable=False) as tx:
                unindexed = tx.keywords.count_unindexed()
    except StoreError as error:
        finding, fix = _finding_and_fix(error)
        if isinstance(error, DamagedStore) and not settings.uses_postgres:
            fix = "`trinitas restore FOLDER` puts a backup back."
        yield Check("database", "fault", finding, fix)
        return
    state = "can be reached" if settings.uses_postgres else "is sound"
    yield Check("database", "ok", f"{path} {state}, and holds {count:,} memories.")
    for copy in [] if settings.uses_postgres else backups.of_migrations(settings.db_path):
        advice = "Restart the agents that were running then. Delete the copy once you are satisfied."
        yield Check("database", "note", f"It was upgraded, and {copy} is a copy from before.", advice)
    for backup in with_forgotten:
        fix = "`trinitas forget --purge-backups` erases it there."
        yield Check("backups", "warning", f"{backup} still holds text that was forgotten or deleted.", fix)
    if elsewhere:
        yield Check("project", "note", elsewhere)
    if unindexed:
        yield Check("indexes", "fault", f"{unindexed:,} memories are not indexed.", "Run `trinitas reindex`.")
    else:
        yield Check("indexes", "ok", "Every memory is in the keyword index.")


def _finding_and_fix(error: StoreError) -> tuple[str, str | None]:
    """Split an error's message. Its last sentence says what to do, unless it has only one."""
    finding, separator, fix = str(error).rpartition(". ")
    return (f"{finding}.", fix) if separator else (str(error), None)


def _unsafe_location(path: Path) -> str | None:
    """Describe the synced folder or network drive that holds a path. Return None for a local disk."""
    synced = _SYNCED_FOLDER.search(path.as_posix())
    if synced:
        return f"a folder that {synced[1]} syncs"
    if path.drive.startswith("\\\\"):
        return "a network share"
    file_system = _file_system_of(path)
    if _NETWORK_FILE_SYSTEMS.search(file_system):
        return f"a network file system ({file_system})"
    return None


def _file_system_of(path: Path) -> str:
    """Return the type of the file system that holds a path, or "" if it is unknown."""
    try:
        mount = subprocess.run(["mount"], capture_output=True, text=True, timeout=5, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.SubprocessError):
        return ""
    mounts = re.findall(r" on (/.*?) (?:type |\()([\w.]+)", mount.stdout)
    enclosing = [(point, kind) for point, kind in mounts if path.is_relative_to(point)]
    _, innermost_kind = max(enclosing, default=("", ""))
    return str(innermost_kind)


def _check_clone(root: Path) -> Iterator[Check]:
    with contextlib.suppress(runner.GitFailed):
        if runner.is_partial_clone(root):
            finding = "This is a partial clone, so code that was moved or renamed cannot always be followed."
            yield Check("git", "note", finding, "A clone without `--filter` has all that is needed.")


def _check_model(settings: Settings) -> Check:
    if not settings.embeds:
        return Check("model", "ok", "Embeddings are off, so only keywords are searched.")
    from trinitas.embedding import embedders, model_files

    def refuse_download() -> None:
        raise FileNotFoundError

    try:
        width = len(embedders.load(settings, refuse_download, redaction.redact).query("a test"))
    except NoRuntime as error:
        return Check("model", "note", f"Only keywords are searched: {error}.", model_files.WITHOUT_RUNTIME)
    except FileNotFoundError:
        finding = "It is not downloaded, or not whole, so only keywords are searched."
        return Check("model", "warning", finding, "`trinitas reindex` fetches it.")
    except Exception as error:  # the model's libraries raise all kinds of errors
        cause = error if isinstance(error, ModelError) else type(error).__name__
        return Check(
            "model", "fault", f"It does not work: {cause}.", "Check TRINITAS_EMBEDDINGS, or unset it."
        )
    return Check("model", "ok", f"It loads, and gives vectors of {width} numbers.")


def _check_skills(settings: Settings) -> Iterator[Check]:
    """Name each of the user's copies of the skill that `install` would replace."""
    installer = Installer(settings, dry_run=True)
    changes = [*(installer.apply(host, "skill") for host in hosts.every()), installer.apply_shared_skill()]
    for change in changes:
        if change and change.is_update:
            finding = f"{change.path} is from another version, or was edited."
            yield Check("skill", "note", finding, "`trinitas install-skill` replaces it, and keeps a copy.")


def _entries_to_start(entries: list[Entry], settings: Settings) -> list[Entry]:
    """Return one entry for each different way in which hosts start our server, or else a default one."""
    # A project's config may have come with a clone, so no program but our own is started.
    our_program = str(server_entries.script_path(server_entries.SERVER_SCRIPT))
    by_arguments = {
        repr(entry.get("args")): entry for entry in entries if entry.get("command") == our_program
    }
    return list(by_arguments.values()) or [Installer(settings).server_entry(hosts.GENERIC)]


def _check_server(entry: Entry) -> Check:
    started = time.monotonic()
    try:
        count = handshake.count_tools(entry)
    except TrinitasError as error:
        fix = "Fix the faults above, or reinstall Trinitas."
        return Check("server", "fault", f"The handshake failed: {error}", fix)
    seconds = time.monotonic() - started
    finding = f"It answered and listed {count} tools in {seconds:.1f} s."
    return Check("server", "ok", finding)


def _check_teams(settings: Settings) -> Iterator[Check]:
    try:
        joined = memberships.every(settings)
    except InvalidInput as error:
        yield Check("team", "fault", str(error))
        return
    for step in host_checks.steps_to_join(settings):
        yield Check("team", "warning", step.why, step.action)
    for name, one in joined.items():
        finding = f"{name} ({one.folder}) uses {one.url}."
        try:
            too_old = Remote(one.url, settings, ns=one.ns or one.shared_name).ping(None, PING_SECONDS)
        except TrinitasError as error:
            fix = f"Check that server and your token, then run `trinitas install --url {one.url}` there."
            yield Check("team", "fault", f"{finding} {error}", fix)
        else:
            yield Check("team", "ok", finding)
            if too_old:
                yield Check("team", "warning", too_old, ASK_FOR_UPGRADE)
    if joined and not memberships.of_project(settings, project.current()):
        yield Check("team", "ok", "This folder has not joined, so its memories stay on this machine.")


def _check_hooks(settings: Settings) -> Iterator[Check]:
    if not settings.hooks:
        yield Check("hooks", "note", "They are turned off by the `hooks` setting, or TRINITAS_HOOKS.")
    elif markers.is_marked(Path.cwd(), project.current()):
        yield Check("hooks", "note", f"They are turned off here by a {markers.MARKER} file.")
    for reason, count in left_out.counts(settings).items():
        yield Check("hooks", "note", f"They have left out {count:,} events that {reason}.")
    waiting = spool.count_all_batches(settings)
    if waiting:
        fix = "A project's next session stores them, once its store is up and your token may write there."
        yield Check("hooks", "warning", f"Batches of turns waiting to be stored: {waiting:,}.", fix)
    if held := spool.all_held(settings):
        finding = f"Turns that a team's server, or a proxy before it, will not take: {len(held):,}."
        fix = f"They are tried again by themselves. To give one up, delete its file, such as {held[0]}."
        yield Check("hooks", "warning", finding, fix)
    error_file = last_error.file()
    if error_file.exists() and time.time() - error_file.stat().st_mtime < RECENT_ERROR_SECONDS:
        finding = f"One failed in the last day: {error_file.read_text(encoding='utf-8')}"
        yield Check("hooks", "warning", finding, f"If that is fixed, delete {error_file}.")


def _check_learning(settings: Settings) -> Iterator[Check]:
    """Name each host that is no longer asked to learn in this project."""
    here, backends = project.current(), Backends(settings, "doctor", None, None)
    ns = settings.ns or (here.name if here else None)
    with contextlib.suppress(TrinitasError):  # the checks of the database and the team report that
        unread = backends.of_project(here).due_to_learn()
        for id in learning.Requests(settings, backends.server_of(here), ns, unread).hosts_given_up():
            finding = "It never learnt from your messages when asked, so this project has stopped asking."
            fix = "Allow it the tools layer_extract and layer_submit, then run the `learn` prompt in it."
            yield Check(hosts.get(id).name, "warning", finding, fix)
