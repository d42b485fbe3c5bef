"""`trinitas export`, `import`, `backup`, `restore` and `copy`."""

import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from trinitas.backups import archive
from trinitas.backups.store_copy import copy_store
from trinitas.cli import consent, own_store
from trinitas.cli.common import (
    ProgressBars,
    clean_up_on_termination,
    counted,
    json_option,
    name_some,
    report,
    say,
    say_json,
)
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.errors import InvalidInput
from trinitas.events.report import Report
from trinitas.exchange import claims
from trinitas.exchange.exporter import Exporter, PagedExporter
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files.private_files import atomic_write
from trinitas.learning.outbox import Outbox
from trinitas.sessions import old_opt_outs
from trinitas.settings import Settings
from trinitas.store import backups

_FORMAT_BY_SUFFIX = {".ndjson": "ndjson", ".jsonl": "ndjson", ".md": "markdown"}


@click.command()
@click.argument("file", required=False, type=click.Path(readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "ndjson", "markdown"]),
    help="Default: as FILE ends, Markdown for a folder, else JSON.",
)
@click.option("--ns", metavar="NAME", help="Only this namespace. Default: all.")
@click.option("--type", "kinds", multiple=True, help="Only memories of this type. May be repeated.")
@db_option
@json_option
def export(
    file: str | None, form: str | None, ns: str | None, kinds: tuple[str, ...], db: str | None, as_json: bool
) -> None:
    """Write memories to FILE, or to standard output. JSON and NDJSON lose nothing."""
    clean_up_on_termination()
    path = Path(file).expanduser() if file and file != "-" else None
    is_folder = path is not None and (path.is_dir() or str(file).endswith(("/", "\\")))
    form = form or _default_format(path, is_folder)
    with opened(db, embeddings="off") as stores:
        memory, exporter = stores.memory, _exporter(stores, ns, ",".join(kinds))
        writers = {
            "json": exporter.write_json,
            "ndjson": exporter.write_ndjson,
            "markdown": exporter.write_markdown,
        }
        write = writers[form]
        if path is None:
            write(sys.stdout.buffer)
            return
        if path.resolve() == memory.settings.db_path.resolve() or (is_folder and form != "markdown"):
            raise InvalidInput(f"{path} is a folder or the database itself. Name a file to write.")
        if form == "markdown" and path.suffix.lower() != ".md":
            count = exporter.write_markdown_folder(path)
        else:
            with _open_output(path) as out:
                count = write(out)
    report(as_json, {"path": str(path), "count": count}, f"Wrote {counted(count, 'memory')} to {path}.")


def _exporter(stores: Stores, ns: str | None, types: str) -> Exporter:
    def page(cursor: str | None) -> tuple[list[str], str | None]:
        found = stores.use("command_export", {"ns": ns, "types": types, "cursor": cursor})
        return found["lines"], found["cursor"]

    if server := stores.server_for({"ns": ns}):
        stores.name(server.url)  # nobody must take this for a copy of their own store
        return PagedExporter(page)
    return Exporter(stores.memory.store, ns, types)


def _default_format(path: Path | None, is_folder: bool) -> str:
    if path is None:
        return "json"
    if is_folder:
        return "markdown"
    return _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "json")


def _open_output(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """Open a file to be replaced atomically. A pipe or a device is written to directly."""
    if path.exists() and not path.is_file():
        return path.open("wb")
    return atomic_write(path.resolve())


@click.command("import")
@click.argument("path", type=click.Path(readable=False))
@click.option("--ns", metavar="NAME", help="Put everything in this namespace.")
@click.option("--dry-run", is_flag=True, help="Count and check, and store nothing.")
@click.option("--revive", is_flag=True, help="Also store what was forgotten.")
@click.option("--mine", is_flag=True, help="It is your own, so its prompts and lessons are yours.")
@consent.yes_option
@db_option
@json_option
def import_(
    path: str,
    ns: str | None,
    dry_run: bool,
    revive: bool,
    mine: bool,
    yes: bool,
    db: str | None,
    as_json: bool,
) -> None:
    """Read a file, a folder or a ZIP archive, whose format it tells by itself. "-" reads standard input.

    What is there already is skipped, so after an interruption just run it again.
    """
    clean_up_on_termination()
    with _source(path) as source, opened(db, embeddings="off") as stores:
        memory = stores.memory
        if mine and memory.scope.author != "user":
            raise InvalidInput("Only you can say that a file is yours. Run this in your own terminal.")
        importer = Importer(memory.store, into=ns, dry_run=dry_run, revive=revive, is_users_file=mine)
        outbox = None
        if stores.is_routed:
            routes = (stores.in_namespace(ns) if ns else stores).routes()
            outbox = Outbox(memory, routes, dry_run=dry_run, revive=revive, mine=mine)
        if isinstance(source, Path):
            transcripts = source.rglob("*.jsonl") if source.is_dir() else [source]
            old_opt_outs.enter(memory.store, transcripts, outbox.never_sent if outbox else None)
        with ProgressBars("B", 0.3) as bars:
            files = InputFiles(source, partial(bars.update, "reading"), ns or "")
            items = files.items() if mine else claims.disowning_prompts(files.items(), importer.outcome)
            outcome = importer.run(outbox.sort(items, importer, ns) if outbox else items)
        if outbox:
            outbox.count_kept_here(outcome)
            outcome.add(consent.send(outbox, yes=yes))
    if as_json:
        details = {"formats": files.formats, "passed_over": files.passed_over, "dry_run": dry_run}
        say_json(msgspec.structs.asdict(outcome) | details)
    else:
        _print_imported(outcome, files, dry_run)
    if outcome.failed:
        raise InvalidInput(f"{outcome.failed:,} failed. The first is {outcome.failures[0]}")


def _source(path: str) -> contextlib.AbstractContextManager[Path | BinaryIO]:
    """Return the input as a path, or as an open pipe."""
    named = Path(path).expanduser()
    if path == "-":
        return sys.stdin.buffer
    if backups.read_manifest(named):
        raise InvalidInput(f"{named} is a backup. `trinitas restore` puts it in place.")
    is_pipe = named.exists() and not named.is_file() and not named.is_dir()
    return named.open("rb") if is_pipe else contextlib.nullcontext(named)


def _print_imported(outcome: Report, files: InputFiles, dry_run: bool) -> None:
    for failure in outcome.failures:
        say(failure)
    summary = "Dry run: " if dry_run else ""
    summary += f"{outcome.added:,} added, {outcome.skipped:,} skipped, {outcome.failed:,} failed"
    if outcome.updated:
        summary += f", {outcome.updated:,} updated"
    if files.formats:
        summary += f" ({', '.join(files.formats)})"
    say(f"{summary}.")
    if not (outcome.added or outcome.updated or outcome.skipped or outcome.failed):
        say("Found no records to import.")
    if outcome.added:
        counts = [f"{ns} {count:,}" for ns, count in outcome.namespaces.most_common()]
        say(f"Namespaces: {name_some(counts)}.")
    _print_left_out(outcome, files)


def _print_left_out(outcome: Report, files: InputFiles) -> None:
    known = outcome.skipped - outcome.forgotten - outcome.private
    if known:
        say(f"{known:,} had been stored already.")
    if outcome.forgotten:
        say(f"{outcome.forgotten:,} had been forgotten; --revive brings them back.")
    if outcome.unclaimed:
        say("No prompt or lesson in it counts as yours. If it is your own, run this again with --mine.")
    if outcome.private:
        say(f"{outcome.private:,} were private, or from a project that was opted out:")
    for reason, count in outcome.private_by_reason.items():
        say(f"  {count:,} {reason}")
    if outcome.erased:
        say(f"Stored earlier, and erased for quoting a private section: {outcome.erased:,}.")
    if files.passed_over:
        say(f"In no known format: {name_some(files.passed_over)}.")
    if outcome.left_out:
        say("Left out:")
    for reason, omissions in outcome.left_out.items():
        say(f"  {reason}: {omissions.count:,}")
        say(f"    see {'; '.join(omissions.places)}")


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@own_store.db_option
@json_option
def backup(folder: Path | None, db: str | None, as_json: bool) -> None:
    """Copy the database and the audit log into a new folder under DIR. Servers may stay running."""
    clean_up_on_termination()
    if folder:
        folder = folder.expanduser().absolute()
    made, manifest = archive.back_up(Settings.load(db=db), folder)
    if as_json:
        say_json({"path": str(made), "memories": manifest.memories})
    else:
        say(f"Backed up and verified {counted(manifest.memories, 'memory')}.", err=True)
        say(str(made))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--revive", is_flag=True, help="Also bring back what you have forgotten since the backup.")
@own_store.db_option
@json_option
def restore(folder: Path, revive: bool, db: str | None, as_json: bool) -> None:
    """Check a backup and put it in place. What it replaces is kept as a backup too."""
    clean_up_on_termination()
    restored = archive.restore(Settings.load(db=db), folder.expanduser(), revive=revive)
    made_at, count, kept_out, kept, damaged = restored
    for file in damaged:
        say(f"{file} is missing or damaged, and was left out. The memories are whole.", err=True)
    if as_json:
        say_json({"memories": count, "forgotten": kept_out, "kept": str(kept) if kept else None})
        return
    say(f"Restored {counted(count, 'memory')} from {made_at}.")
    if kept_out:
        say(f"{kept_out:,} more had been forgotten since, and stay out. --revive brings them back.")
    say(f"What was there is kept in {kept}." if kept else "There was no database to replace.")


@click.command()
@click.argument("target")
@click.option(
    "--from",
    "source",
    metavar="FILE|URL",
    help="The store to copy. Default: your own.",
    callback=own_store.say_so,
)
@json_option
def copy(target: str, source: str | None, as_json: bool) -> None:
    """Copy a whole store to TARGET, a new SQLite file or a postgresql:// URL, and check the copy.

    Stop the servers before a move, or they go on writing to the old store. If it is interrupted, run it again
    to carry on.
    """
    original, new = Settings.load(db=source), Settings.load(db=target)
    with ProgressBars("rows", delay_seconds=1) as bars:
        count = copy_store(original, new, bars.update)
    sentence = f"Copied and checked {counted(count, 'memory')} from {original.db_name} to {new.db_name}."
    report(as_json, {"memories": count, "from": original.db_name, "to": new.db_name}, sentence)
    say("Warning: what a running server writes to the original from now on is not in the copy.", err=True)
