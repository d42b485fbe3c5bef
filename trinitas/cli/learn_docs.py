"""`trinitas learn`'s offer to make a Mind of the project's `docs` folder."""

import shlex
import sys
from pathlib import Path

import click

from trinitas.cli import mind
from trinitas.cli.common import counted, say
from trinitas.files import markdown, text_files
from trinitas.git.project import Project
from trinitas.memory import Memory
from trinitas.minds.library import Minds
from trinitas.mirrors import folder, places
from trinitas.store import meta

_SUFFIXES = (*markdown.SUFFIXES, ".rst", ".adoc", ".txt", ".pdf")


def offer(memory: Memory, project: Project, db: str | None) -> None:
    """Ask on a terminal, and otherwise print the command. Each folder is offered once."""
    docs = (project.main_root / "docs").resolve()  # a worktree may soon be gone
    minds, mark = Minds(memory), f"docs_offered {text_files.path_digest(docs, 16)}"
    with memory.store.read() as tx:
        was_offered = meta.get(tx, mark)
    added = minds.added()
    is_a_mind = any(one.folder and docs.is_relative_to(one.folder) for one in added)
    if was_offered or is_a_mind or not docs.is_relative_to(project.main_root.resolve()):
        return
    if not (count := _count_documents(docs)):
        return
    name = f"{project.main_root.name}-docs".lstrip("-.")
    if name in {one.ns for one in added} or minds.entry_count(name):
        name = f"{name}-{text_files.path_digest(docs, 6)}"
    found = f"\nThe folder docs has {counted(count, 'document')}."
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        line = shlex.join(["trinitas", "mind", "add", "--read-only", name, docs.as_posix()])
        say(
            f"{found} To let your agent search it as a Mind, run{' with the same --db' * bool(db)}:\n  {line}"
        )
    elif click.confirm(f"{found} Let your agent search it, as the Mind {name!r}?", default=True):
        click.get_current_context().invoke(mind.add, name=name, folder=str(docs), read_only=True, db=db)
        say("Restart your agent, so that it gets the tools for Minds.")
    with memory.store.write() as tx:
        meta.put(tx, mark, 1)


def _count_documents(docs: Path) -> int:
    """Count the documents that a Mind would index, without those that `learn` copies anyway."""
    try:
        files = folder.scan(docs).files
    except OSError:
        return 0
    return sum(file.lower().endswith(_SUFFIXES) and not places.is_mirrored(f"docs/{file}") for file in files)
