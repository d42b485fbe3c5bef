"""Check an installation from end to end, and give the fix for each fault. It changes no memory and no
config."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from trinitas.errors import InvalidInput, ModelError, StoreError, TrinitasError
from trinitas.hosts import known
from trinitas.hosts.hooks.spool import hooks_folder
from trinitas.hosts.install import installer
from trinitas.hosts.install.config_files import ConfigFile
from trinitas.memory import Memory, project
from trinitas.settings import Settings
from trinitas.store.backends import backend_for
from trinitas.store.database import DamagedStore

HANDSHAKE_SECONDS = 20
RECENT_SECONDS = 86_400
_SYNCED = re.compile(
    r"/(Dropbox|OneDrive|Google ?Drive|My Drive|iCloud ?Drive|"
    r"Mobile Documents|CloudStorage|Nextcloud|pCloud)[^/]*/",
    re.IGNORECASE,
)
_NETWORK_FILE_SYSTEMS = re.compile(r"nfs|cifs|smb|afpfs|webdav|davfs|sshfs|rclone|drvfs|ceph|gluster")
_TRIED_FLAGS = ("--url", "--db", "--tools")
_MOVE = (
    "Point TRINITAS_HOME at a local disk. To share memories, use `trinitas sync-export` or a team's server."
)


class Check(NamedTuple):
    name: str
    state: Literal["ok", "warning", "fault"]
    finding: str
    fix: str | None = None


def examine(settings: Settings) -> Iterator[Check]:
    yield from _database(settings)
    if place := _unsafe_place(settings.db_path.resolve()):
        yield Check("folder", "warning", f"The database is on {place}, where locks do not hold.", _MOVE)
    yield _model(settings)
    entries: dict[str, Any] = {}
    yield from _hosts(entries)
    for entry in list(entries.values()) or [installer.Wiring(settings).entry()]:
        yield _handshake(entry)
    yield from _hooks(settings)


def _database(settings: Settings) -> Iterator[Check]:
    path = settings.db_path
    if not path.exists():
        yield Check("database", "ok", f"{path} will be made on first use.")
        return
    try:
        with Memory(path, use="brief", embeddings="off", lock_timeout=2) as memory:
            count = backend_for(path).verify()
            with memory.store.scoped(read_only=False).write(durable=False) as tx:
                unindexed = tx.keywords.count_unindexed()
    except StoreError as error:
        finding, _, fix = str(error).rpartition(". ")
        yield Check(
            "database",
            "fault",
            f"{finding}.",
            "`trinitas restore FOLDER` puts a backup back." if isinstance(error, DamagedStore) else fix,
        )
        return
    yield Check("database", "ok", f"{path} is sound, and holds {count:,} memories.")
    if unindexed:
        yield Check("indexes", "fault", f"{unindexed:,} memories are not indexed.", "Run `trinitas reindex`.")
    else:
        yield Check("indexes", "ok", "Every memory is in the keyword index.")


def _unsafe_place(path: Path) -> str | None:
    if synced := _SYNCED.search(path.as_posix()):
        return f"a folder that {synced[1]} syncs"
    if path.drive.startswith("\\\\"):
        return "a network share"
    try:
        listing = subprocess.run(
            ["mount"], capture_output=True, text=True, timeout=5, stdin=subprocess.DEVNULL
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    mounts = re.findall(r" on (/.*?) (?:type |\()([\w.]+)", listing)
    _, kind = max(((point, kind) for point, kind in mounts if path.is_relative_to(point)), default=("", ""))
    return f"a network file system ({kind})" if _NETWORK_FILE_SYSTEMS.search(kind) else None


def _model(settings: Settings) -> Check:
    if settings.embeddings.lower() == "off":
        return Check("model", "ok", "Embeddings are off, so only keywords are searched.")
    from trinitas.search import embedders

    def refuse_download() -> None:
        raise FileNotFoundError

    try:
        width = len(embedders.load(settings, refuse_download).query("a test"))
    except FileNotFoundError:
        finding = "It is not downloaded, or not whole, so only keywords are searched."
        return Check("model", "warning", finding, "`trinitas reindex` fetches it.")
    except Exception as error:  # its libraries raise what they like
        cause = error if isinstance(error, ModelError) else type(error).__name__
        return Check(
            "model", "fault", f"It does not work: {cause}.", "Check TRINITAS_EMBEDDINGS, or unset it."
        )
    return Check("model", "ok", f"It loads, and gives vectors of {width} numbers.")


def _hosts(entries: dict[str, Any]) -> Iterator[Check]:
    """Fills `entries` with each different way in which a host starts our server."""
    here = project.current()
    scopes = zip(known.hosts(), known.hosts(here.root if here else Path.cwd()), strict=True)
    present = [pair for pair in scopes if pair[0].is_present]
    for pair in present:
        name, install = pair[0].name, f"Run `trinitas install {pair[0].id}`."
        try:
            found = [entry for host in pair if isinstance(entry := installer.server_entry(host), dict)]
            commands = [
                one
                for host in pair
                if host.hooks
                for one in installer.hook_commands(ConfigFile(host.hooks, Path()).data)
            ]
        except (InvalidInput, OSError) as error:
            yield Check(
                name,
                "warning",
                f"Its config cannot be checked: {error}.",
                f"{install[:-1]}, and paste what it prints.",
            )
            continue
        programs = [str(entry["command"]) for entry in found if "command" in entry] + [
            _first_word(one) for one in commands
        ]
        if gone := [path for path in programs if Path(path).is_absolute() and not Path(path).exists()]:
            yield Check(name, "fault", f"It starts {gone[0]}, which is gone.", install)
        elif not found or (pair[0].hooks and not commands):
            yield Check(name, "warning", f"It has no {'hooks' if found else 'server'} of ours.", install)
        else:
            yield Check(name, "ok", "It has the server" + (" and the hooks." if commands else "."))
        # A project's file may have come with a clone, so only our own program is started.
        ours = [entry for entry in found if entry.get("command") == str(installer.program("trinitas-mcp"))]
        entries |= {repr(entry.get("args")): entry for entry in ours}
    if not present:
        yield Check(
            "hosts", "warning", "No known host was found.", "`trinitas install NAME` prints a config."
        )


def _first_word(command: str) -> str:
    try:
        return shlex.split(command, posix=sys.platform != "win32" or "'" in command)[0]
    except ValueError:
        return command


def _handshake(entry: dict[str, Any]) -> Check:
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "doctor", "version": "1"},
    }
    requests = [("initialize", hello), ("tools/list", {})]
    lines = (
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        for id, (method, params) in enumerate(requests)
    )
    flags = installer.flags_of(entry, _TRIED_FLAGS)
    url, started = flags.get("--url"), time.monotonic()
    given = entry["env"] if isinstance(entry.get("env"), dict) else {}
    env = {name: str(value) for name, value in given.items() if name in ("TRINITAS_HOME", "TRINITAS_TOOLS")}
    try:
        done = subprocess.run(
            [entry["command"], *itertools.chain(*flags.items())],
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=HANDSHAKE_SECONDS,
            env=os.environ | env | {"TRINITAS_EMBEDDINGS": "off", "TRINITAS_READ_ONLY": "true"},
        )
        replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
        if "result" not in replies.get(1, {}):
            raise TrinitasError(
                replies[1]["error"]["message"] if 1 in replies else done.stderr.strip()[-300:]
            )
    except (OSError, subprocess.SubprocessError, ValueError, TrinitasError) as error:
        fix = (
            f"Check that server and your token, then run `trinitas install --url {url}`."
            if url
            else "Mend the faults above, or reinstall Trinitas."
        )
        return Check("server", "fault", f"The handshake failed: {error}", fix)
    seconds, count = time.monotonic() - started, len(replies[1]["result"]["tools"])
    return Check(
        "server", "ok", f"{url or 'A real process'} shook hands and listed {count} tools in {seconds:.1f} s."
    )


def _hooks(settings: Settings) -> Iterator[Check]:
    if waiting := len(list(hooks_folder(settings).glob("spool-*/*.json"))):
        fix = "A project's next session stores them, once its store is up and your token may write there."
        yield Check("hooks", "warning", f"{waiting:,} lots of turns are waiting to be stored.", fix)
    note = hooks_folder(settings) / "last-error.txt"
    if note.exists() and time.time() - note.stat().st_mtime < RECENT_SECONDS:
        finding = f"One failed in the last day: {note.read_text(encoding='utf-8')}"
        yield Check("hooks", "warning", finding, f"If that is mended, delete {note}.")
