"""Export, import, backups and a team's files."""

import contextlib
import dataclasses
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import msgspec

from trinitas.cli.common import ProgressBars, db_option, json_option, ns_option, report, say, say_json
from trinitas.errors import InvalidInput
from trinitas.exchange import backups
from trinitas.exchange.exporting import Exporter
from trinitas.exchange.importing import Imported, Importer
from trinitas.exchange.input_files import Shipment
from trinitas.exchange.team import Exchanged, Team
from trinitas.files.private_files import atomic_write
from trinitas.memory import Memory
from trinitas.settings import Settings

MOST_NAMED = 5
_FORMATS = {".ndjson": "ndjson", ".jsonl": "ndjson", ".md": "markdown"}


@click.command()
@click.argument("file", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "ndjson", "markdown"]),
    help="Default: as FILE ends, Markdown for a folder, else JSON.",
)
@click.option("--ns", "--session-key", "ns", metavar="NAME", help="Only this namespace. Default: all.")
@click.option("--type", "kinds", multiple=True, help="Only memories of this type. May be repeated.")
@db_option
@json_option
def export(
    file: str | None, form: str | None, ns: str | None, kinds: tuple[str, ...], db: str | None, as_json: bool
) -> None:
    """Write memories to FILE, or to standard output. JSON and NDJSON lose nothing."""
    path = Path(file).expanduser() if file and file != "-" else None
    is_folder = path is not None and (path.is_dir() or str(file).endswith(("/", "\\")))
    form = form or ("markdown" if is_folder else _FORMATS.get(path.suffix.lower() if path else "", "json"))
    with Memory(db, embeddings="off") as memory:
        exporter = Exporter(memory.store, ns, ",".join(kinds))
        write = {"json": exporter.write_json, "ndjson": exporter.write_ndjson}.get(
            form, exporter.write_markdown
        )
        if path is None:
            write(sys.stdout.buffer)
            return
        if path.resolve() == memory.settings.db_path.resolve() or (is_folder and form != "markdown"):
            raise InvalidInput(f"{path} is a folder or the database itself. Name a file to write.")
        if form == "markdown" and path.suffix.lower() != ".md":
            count = exporter.write_markdown_folder(path)
        else:  # a pipe or a device is written to, and not replaced
            with (
                path.open("wb")
                if path.exists() and not path.is_file()
                else atomic_write(path.resolve()) as out
            ):
                count = write(out)
    report(as_json, {"path": str(path), "count": count}, f"Wrote {count:,} memories to {path}.")


@click.command("import")
@click.argument("path")
@click.option("--ns", "--session-key", "ns", metavar="NAME", help="Put everything in this namespace.")
@click.option("--dry-run", is_flag=True, help="Count and check, and store nothing.")
@click.option("--revive", is_flag=True, help="Also store what was imported before and then forgotten.")
@db_option
@json_option
def import_(path: str, ns: str | None, dry_run: bool, revive: bool, db: str | None, as_json: bool) -> None:
    """Read a file, a folder or a ZIP archive, whose format it tells by itself. "-" reads standard input.

    What is there already is skipped, so after an interruption just run it again.
    """
    with _on_disk(path) as source, Memory(db, embeddings="off") as memory, ProgressBars("B", 0.3) as bars:
        shipment = Shipment(source, partial(bars.update, "reading"))
        outcome = Importer(memory.store, into=ns, dry_run=dry_run, revive=revive).run(shipment.items())
    if as_json:
        about = {"formats": shipment.formats, "passed_over": shipment.passed_over, "dry_run": dry_run}
        say_json(msgspec.structs.asdict(outcome) | about)
    else:
        _tell_imported(outcome, shipment, dry_run)
    if outcome.failed:
        raise InvalidInput(f"{outcome.failed:,} failed. The first is {outcome.failures[0]}")


@contextlib.contextmanager
def _on_disk(path: str) -> Iterator[Path]:
    """A pipe is copied to a file first, since an archive cannot be read from front to back."""
    named = Path(path).expanduser()
    if path != "-" and (named.is_file() or named.is_dir() or not named.exists()):
        yield named
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as file, sys.stdin.buffer if path == "-" else named.open("rb") as pipe:
            shutil.copyfileobj(pipe, file)
        yield copy


def _tell_imported(outcome: Imported, shipment: Shipment, dry_run: bool) -> None:
    for failure in outcome.failures:
        say(failure)
    counts = f"{outcome.added:,} added, {outcome.skipped:,} skipped, {outcome.failed:,} failed"
    counts += f", {outcome.updated:,} updated" * bool(outcome.updated)
    formats = f" ({', '.join(shipment.formats)})" if shipment.formats else ""
    say(f"{'Dry run: ' * dry_run}{counts}{formats}.")
    places = _some([f"{ns} {count:,}" for ns, count in outcome.namespaces.most_common()])
    remarks = {
        "Found no records to import.": not (
            outcome.added or outcome.updated or outcome.skipped or outcome.failed
        ),
        f"Namespaces: {places}.": outcome.added,
        f"{outcome.forgotten:,} had been forgotten; --revive brings them back.": outcome.forgotten,
        f"In no known format: {_some(shipment.passed_over)}.": shipment.passed_over,
    }
    for remark in filter(remarks.get, remarks):
        say(remark)


def _some(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (
        len(names) > MOST_NAMED
    )


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@db_option
@json_option
def backup(folder: Path | None, db: str | None, as_json: bool) -> None:
    """Copy the database and the audit log into a new folder under DIR. Servers may stay running."""
    made, manifest = backups.back_up(Settings.load(db=db), folder and folder.expanduser().absolute())
    if as_json:
        say_json({"path": str(made), "memories": manifest.memories})
    else:
        say(f"Backed up and verified {manifest.memories:,} memories.", err=True)
        say(str(made))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@db_option
@json_option
def restore(folder: Path, db: str | None, as_json: bool) -> None:
    """Check a backup and put it in place. What it replaces is kept as a backup too."""
    manifest, kept = backups.restore(Settings.load(db=db), folder.expanduser())
    if as_json:
        say_json({"memories": manifest.memories, "kept": kept and str(kept)})
    else:
        say(f"Restored {manifest.memories:,} memories from {manifest.made_at}.")
        say(f"What was there is kept in {kept}." if kept else "There was no database to replace.")


@click.command("sync-export")
@click.option("--type", "kinds", multiple=True, help="Share this type too, such as note. May be repeated.")
@click.option("--dialog", "--include-dialog", "dialog", is_flag=True, help="Share raw conversations too.")
@ns_option
@db_option
@json_option
def sync_export(kinds: tuple[str, ...], dialog: bool, ns: str | None, db: str | None, as_json: bool) -> None:
    """Write this project's decisions, learnings, handoffs and tasks to .trinitas/, for git to carry."""
    with Team(db, ns=ns, embeddings="off") as team:
        outcome = team.export(",".join([*kinds, *["turn"] * dialog]))
        _tell_exchanged(outcome, f"Wrote {team.folder().path}", as_json)


@click.command("sync-import")
@ns_option
@db_option
@json_option
def sync_import(ns: str | None, db: str | None, as_json: bool) -> None:
    """Read what the team has shared in .trinitas/. A running server does this by itself."""
    with Team(db, ns=ns, embeddings="off") as team:
        _tell_exchanged(team.import_(), f"Read {team.folder().path}", as_json)


def _tell_exchanged(outcome: Exchanged, opening: str, as_json: bool) -> None:
    if as_json:
        say_json(dataclasses.asdict(outcome))
    else:
        counts = (
            f"{getattr(outcome, kind):,} {kind}" for kind in ("added", "updated", "removed", "unchanged")
        )
        say("\n".join([*outcome.failures, f"{opening}: {', '.join(counts)}."]))
    if outcome.failures:
        raise InvalidInput(
            f"{len(outcome.failures):,} files were refused. The first is {outcome.failures[0]}"
        )
