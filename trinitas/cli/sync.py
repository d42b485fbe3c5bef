"""`trinitas sync`: keep your own machines' memories alike, through a folder."""

from pathlib import Path
from typing import BinaryIO

import click

from trinitas.cli import conflicts
from trinitas.cli.common import counted, json_option, report, say
from trinitas.cli.own_store import db_option
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.privacy.markers import MARKER
from trinitas.settings import Settings
from trinitas.store import namespaces, sync_tables
from trinitas.sync.machines import exclusions, setup, sync

MOST_PROBLEMS_SHOWN = 5


@click.group("sync", invoke_without_command=True)
@db_option
@json_option
@click.pass_context
def group(context: click.Context, db: str | None, as_json: bool) -> None:
    """Sync with your other machines now. A running server also does it by itself."""
    if context.invoked_subcommand is None:
        setup.running(Settings.load(db=db))
        with _open(db) as memory:
            _sync(memory, as_json)
    else:  # options that stand before the subcommand count for it
        context.default_map = {context.invoked_subcommand: {"db": db, "as_json": as_json}}


group.add_command(conflicts.list_conflicts)
group.add_command(conflicts.resolve)


@group.command("setup")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--key-file", type=click.File("rb"), help="Join with the key in this file, or on stdin with -.")
@click.option("--name", help="What to call this machine. Default: its host name.")
@click.option("--exclude", "excluded", metavar="NS", multiple=True, help="Leave this namespace out.")
@db_option
@json_option
def set_up(
    folder: Path,
    key_file: BinaryIO | None,
    name: str | None,
    excluded: tuple[str, ...],
    db: str | None,
    as_json: bool,
) -> None:
    """Start syncing through FOLDER, which Syncthing, Dropbox, iCloud or rsync carries to your machines."""
    folder = folder.expanduser()
    key = _read_key(key_file, folder) if key_file else None
    with _open(db) as memory:
        chosen = [_namespace(memory, ns) for ns in excluded]
        with sync.alone(memory.store):
            started = setup.start(memory.store, folder, key, name, chosen)
        say(f"This machine, {started.name}, now syncs through {started.folder}.", err=True)
        if key is None:
            say("`trinitas sync key` prints the key. Keep it safe, and outside that folder.", err=True)
            say("On another machine, run `trinitas sync setup FOLDER --key-file FILE`.", err=True)
        elif not started.open().listing():
            say(
                "No other machine's files are in that folder yet. If they should be, check its path.",
                err=True,
            )
        _sync(memory, as_json)


@group.command()
@db_option
def key(db: str | None) -> None:
    """Print the key. Whoever has it and the folder can read and change all that is synced."""
    settings = Settings.load(db=db)
    say((setup.find(settings) or setup.running(settings)).key)


@group.command()
@click.argument("ns", required=False)
@db_option
@json_option
def exclude(ns: str | None, db: str | None, as_json: bool) -> None:
    """Take this project, or the namespace NS, out of the folder. Each machine keeps what it has."""
    _set_excluded(db, ns, True, as_json)


@group.command()
@click.argument("ns", required=False)
@db_option
@json_option
def include(ns: str | None, db: str | None, as_json: bool) -> None:
    """Sync a project again that was left out."""
    _set_excluded(db, ns, False, as_json)


@group.command()
@db_option
def stop(db: str | None) -> None:
    """Stop syncing on this machine. Its memories, the key and the folder stay."""
    with _open(db) as memory, sync.alone(memory.store):
        stopped = setup.stop(memory.settings)
    say(f"This machine no longer syncs. Its memories stay, and so does {stopped.folder}.")


def _open(db: str | None) -> Memory:
    return Memory(db, use="brief")


def _read_key(file: BinaryIO, folder: Path) -> str:
    path = Path(str(file.name))  # standard input has a name that is no file
    if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
        raise InvalidInput(
            f"{path} is inside the folder, so whoever carries that can read all that is synced. Move it out. "
            "If it has been carried already, make a new key with `age-keygen` and use a new folder."
        )
    return setup.key_in(file.read(setup.LARGEST_KEY_FILE_BYTES + 1))


def _namespace(memory: Memory, ns: str | None) -> str:
    """Return the namespace that the user means. A misspelt one would leave their project in the folder."""
    with memory.store.read() as tx:
        found = namespaces.in_use_by(tx, ns) if ns and ns != memory.ns else memory.ns
        found = found or (ns if sync_tables.exists(tx) and ns in sync_tables.left_out(tx) else None)
    if found is None:
        raise InvalidInput(f"There is no namespace {ns!r}. `trinitas ns list` shows them.")
    return found


def _set_excluded(db: str | None, ns: str | None, is_excluded: bool, as_json: bool) -> None:
    setup.running(Settings.load(db=db))
    with _open(db) as memory:
        ns = _namespace(memory, ns)
        with sync.alone(memory.store), memory.store.write() as tx:
            sync_tables.create(tx)
            if not is_excluded and ns in exclusions.opted_out(tx):
                raise InvalidInput(f"{ns} is opted out, so it stays out. Remove its file {MARKER} first.")
            (exclusions.exclude if is_excluded else exclusions.include)(tx, ns)
        say(f"{ns} is {'left out on every machine' if is_excluded else 'synced'} from now on.", err=True)
        _sync(memory, as_json)


def _sync(memory: Memory, as_json: bool) -> None:
    done = sync.sync(memory)
    sentence = f"Memories sent: {done.sent:,}. Received: {done.received:,}. Erased: {done.erased:,}."
    if done.conflicts:
        sentence += f" Changed on two machines at once: {done.conflicts:,}. See `trinitas sync conflicts`."
    if done.backups:
        sentence += (
            "\nThese backups still hold the text. `trinitas forget --purge-backups` erases it there too."
        )
    report(as_json, done, "\n  ".join([sentence, *done.backups]))
    if done.problems:
        problems = " ".join(done.problems[:MOST_PROBLEMS_SHOWN])
        raise InvalidInput(
            f"{counted(len(done.problems), 'file')} could not be read, and all else was synced. {problems} "
            "If a file stays damaged, delete it: its machine writes the contents again."
        )
