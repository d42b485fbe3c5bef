"""`trinitas mind`."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import partial

import click

from trinitas.cli.common import ProgressBars, json_option, name_some, report, say, say_json
from trinitas.cli.own_store import db_option
from trinitas.memory import Memory
from trinitas.minds.library import Minds


@click.group()
def mind() -> None:
    """Make folders of notes and documents searchable."""


@mind.command()
@click.argument("name")
@click.argument("folder", required=False)
@click.option("--read-only", is_flag=True, help="Let no agent add notes to it.")
@db_option
@json_option
def add(name: str, folder: str | None, read_only: bool, db: str | None, as_json: bool) -> None:
    """Add a Mind, and index the Markdown, text, source files and PDFs in FOLDER."""
    with _minds_in(db) as minds:
        added = minds.add(name, folder, read_only=read_only)
        if added.folder:
            _sync(minds, [added.ns], as_json, revive=False)
        else:
            report(as_json, {"minds": [{"id": added.ns}]}, f"Added {added.ns}, with no folder.")


@mind.command("list")
@db_option
@json_option
def list_minds(db: str | None, as_json: bool) -> None:
    """Show each Mind, its count and its folder. A star marks the selected one."""
    with _minds_in(db) as minds:
        rows = [
            {
                "id": added.ns,
                "name": added.ns,
                "entry_count": minds.entry_count(added.ns),
                "folder": added.folder,
                "read_only": added.read_only,
                "selected": added.selected,
            }
            for added in minds.added()
        ]
    if as_json:
        say_json({"minds": rows})
        return
    for row in rows:
        star = "*" if row["selected"] else " "
        folder = row["folder"] or "(no folder)"
        read_only = "  read-only" if row["read_only"] else ""
        say(f"{star} {row['id']}  {row['entry_count']:,}  {folder}{read_only}")
    if not rows:
        say("There are no Minds. `trinitas mind add NAME FOLDER` adds one.", err=True)


@mind.command()
@click.argument("name", required=False)
@db_option
def select(name: str | None, db: str | None) -> None:
    """Choose the Mind that tools use when they name none. With no NAME, go back to each project's own."""
    with _minds_in(db) as minds:
        minds.select(name)
    say(f"Selected {name}." if name else "No Mind is selected.")


@mind.command()
@click.argument("name", required=False)
@click.option("--revive", is_flag=True, help="Also index the files that were forgotten.")
@db_option
@json_option
def sync(name: str | None, revive: bool, db: str | None, as_json: bool) -> None:
    """Index what has changed in one Mind, or in all. A running server does this by itself."""
    with _minds_in(db) as minds:
        names = [name] if name else [added.ns for added in minds.added() if added.folder]
        _sync(minds, names, as_json, revive)


@mind.command()
@click.argument("name")
@db_option
def remove(name: str, db: str | None) -> None:
    """Drop a Mind and the index of its files. The files stay, and so do its other memories."""
    with _minds_in(db) as minds:
        count = minds.remove(name)
        say(f"Removed {name} and the index of its {count:,} files.")


@contextlib.contextmanager
def _minds_in(db: str | None) -> Iterator[Minds]:
    with Memory(db, embeddings="off") as memory:
        yield Minds(memory)


def _sync(minds: Minds, names: list[str], as_json: bool, revive: bool) -> None:
    """Sync these Minds, and print what changed."""
    with ProgressBars("files", 0.3) as bars:
        reports = {name: minds.sync(name, partial(bars.update, name), revive=revive) for name in names}
    if as_json:
        say_json({"minds": [{"id": name} | dataclasses.asdict(synced) for name, synced in reports.items()]})
        return
    for name, synced in reports.items():
        if synced.missing:
            say(f"{name}: its folder is missing for now, so its index stays as it is.")
            continue
        kinds = ("added", "updated", "renamed", "removed", "unchanged")
        say(f"{name}: " + ", ".join(f"{getattr(synced, kind):,} {kind}" for kind in kinds) + ".")
        _print_skipped(synced.skipped)


def _print_skipped(reasons: dict[str, str]) -> None:
    paths_by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(reasons.items()):
        paths_by_reason.setdefault(reason, []).append(path)
    for reason, paths in paths_by_reason.items():
        say(f"  skipped, {reason}: {name_some(paths)}")
