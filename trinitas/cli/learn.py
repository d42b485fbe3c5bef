"""`trinitas learn`."""

import re
import shlex
from pathlib import Path
from typing import get_args

import click
import msgspec

from trinitas.cli import consent, learn_docs, learn_lessons
from trinitas.cli.common import ProgressBars, json_option, name_some, ns_option, say, say_json
from trinitas.cli.stores import db_option, opened
from trinitas.errors import InvalidInput
from trinitas.learning.learner import Learned, Learner
from trinitas.learning.outbox import Outbox
from trinitas.memory import Memory, related_namespaces
from trinitas.records import COMMIT, PLAN, READ, SESSION, Record
from trinitas.results import shapes
from trinitas.settings import AgentName

_NAMES_BY_TYPE = {
    "turn": ("turn", "turns"),
    "command": ("command", "commands"),
    "edit": ("change to files", "changes to files"),
    "commit": ("commit", "commits"),
    "plan": ("plan", "plans"),
    "answer": ("answer to the agent's question", "answers to the agent's questions"),
    "compaction": ("compaction summary", "compaction summaries"),
    "report": ("subagent's report", "subagents' reports"),
    "instruction": ("section of an instruction file", "sections of instruction files"),
    "decision": ("decision record", "decision records"),
}
"""What one memory of a type is called, and several."""
LEAST_WORDS_IN_A_SUBJECT = 3


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Every project that your agents have worked in.")
@click.option("--dry-run", is_flag=True, help="Say what is there, and store nothing.")
@click.option(
    "--agent", type=click.Choice(get_args(AgentName)), help="Then have this agent learn your lessons from it."
)
@consent.yes_option
@ns_option
@db_option
@json_option
def learn(
    everywhere: bool,
    dry_run: bool,
    agent: AgentName | None,
    yes: bool,
    ns: str | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Read this project's past: agents' sessions, the git log, instruction files and decision records.

    It is safe to run again, and then adds only what is new. With --agent, it says how many calls
    the lessons will take, and makes them. It asks before it sends anything to a team's server.
    """
    with opened(db, ns, embeddings="off", use="brief", orchestrator_agent=agent) as stores:
        memory = stores.memory
        outbox = Outbox(memory, stores.routes(), dry_run=dry_run) if stores.is_routed else None
        with ProgressBars("sources", 0.3) as bars:
            learner = Learner(
                memory.store,
                dry_run=dry_run,
                progress=lambda left: bars.update("learning", left),
                outbox=outbox,
            )
            learned = learner.run(None if everywhere else _this_folder(memory))
        if outbox:  # what a server refuses was read, and is told last
            learned.add(msgspec.structs.replace(consent.send(outbox, yes=yes), failures=[]))
        within, is_here = memory.scope.home if everywhere else memory.ns, not stores.server_for()
        question = _question_to_try(memory, within) if learned.projects and is_here and not dry_run else None
        if not as_json:
            _print_learned(learned, dry_run, everywhere)
            if is_here and (elsewhere := related_namespaces.advice(memory.store, always=True)):
                say(elsewhere)
            if memory.scope.project and memory.ns in learned.projects and not dry_run:
                learn_docs.offer(memory, memory.scope.project, db)
        outcome = msgspec.structs.asdict(learned) | {"dry_run": dry_run, "question": question}
        # A session of this project may have worked in others too, and only --all asks for those.
        namespaces = [name for name in learned.projects if everywhere or name == memory.ns]
        calls = learn_lessons.calls_by_namespace(stores, [learner.joined.get(one, one) for one in namespaces])
        outcome["calls_left"] = sum(calls.values())
        if agent and not dry_run:
            learn_lessons.run(stores, calls, outcome if as_json else None)
        elif as_json:
            say_json(outcome)
        else:
            if calls or (dry_run and learned.added["turn"]):
                say(learn_lessons.offer(calls, agent, everywhere=everywhere, dry_run=dry_run))
            if question:
                say(f"\nAsk your agent, or try it here:\n  trinitas search {shlex.quote(question)}")
    if outbox and outbox.report.failed:
        raise InvalidInput(f"The team's server lacks some of it. {outbox.report.failures[0]}")


def _this_folder(memory: Memory) -> Path:
    """Return the root of the current project, or else the working directory."""
    project = memory.scope.project
    return project.root if project else Path.cwd()


def _print_learned(learned: Learned, dry_run: bool, everywhere: bool) -> None:
    if not (learned.projects or learned.opted_out or learned.failures or everywhere):
        say("This folder is in no project. Run it inside one, or add --all.")
        return
    for failure in list(dict.fromkeys(learned.failures))[:10]:
        say(f"Not read: {failure}", err=True)
    where = f" of {name_some(learned.projects)}" if learned.projects else ""
    say(f"Read {learned.sessions:,} session{'' if learned.sessions == 1 else 's'}{where}.")
    added = dict(learned.added)
    added.pop(READ, None)
    counts = {names: added.pop(type, 0) for type, names in _NAMES_BY_TYPE.items()}
    counts["note", "notes"] = sum(added.values())
    lines = [f"{count:>8,} {one if count == 1 else many}" for (one, many), count in counts.items() if count]
    if lines:
        say("\n".join(["It would store:" if dry_run else "Stored:", *lines]))
    elif not learned.updated:
        say("Nothing is new.")
    _print_the_rest(learned, dry_run)
    if lines and not dry_run:
        say("Keywords find it all now.")
        say("Search by meaning follows while an agent runs, or after `trinitas reindex`.")


def _print_the_rest(learned: Learned, dry_run: bool) -> None:
    """Say what became of all that was not stored as new."""
    others = {
        "known already": learned.known,
        "updated": learned.updated,
        "gone from their files": learned.removed,
        "forgotten or private": learned.left_out,
        "unreadable": len(learned.failures),
    }
    if any(others.values()):
        say(f"Also: {', '.join(f'{count:,} {name}' for name, count in others.items() if count)}.")
    for reason, count in learned.private_by_reason.items():
        say(f"Left out {count:,} that {reason}.")
    if steps := [f"{name} {count:,}" for name, count in learned.other_steps.most_common()]:
        say(f"Other tools and unfinished steps, which are not recorded: {name_some(steps, 20)}.")
    if learned.erased:
        verb = "It would erase" if dry_run else "Erased"
        say(f"{verb} {learned.erased:,} stored earlier that repeated or summarised a private section.")
        say("`trinitas forget --purge-backups` takes what was erased out of the backups too.")
    for folder in learned.opted_out:
        say(f"Skipped {folder}, which is opted out.")


def _question_to_try(memory: Memory, ns: str | None) -> str | None:
    """Return a question that the newest decision, explained commit or plan answers."""
    recent = memory.page(ns=ns, types=["decision", COMMIT, PLAN, SESSION], limit=30)
    recent.sort(key=lambda one: one.is_scripted)
    explained = [one for one in recent if one.type != SESSION and "\n" in one.content]
    subjects = [_subject_of(one) for one in [*explained, *recent]]
    specific = [subject for subject in subjects if len(subject.split()) >= LEAST_WORDS_IN_A_SUBJECT]
    return f"What is the story behind: {(specific or subjects)[0]}?" if subjects else None


def _subject_of(record: Record) -> str:
    """Return a memory's heading or first line, without a decision record's number."""
    line = re.sub("^(Asked|Task|Script): ", "", record.title or record.content.splitlines()[0])
    return shapes.one_line(re.sub(r"^[# ]*(\d+\. )?", "", line), 70).rstrip("?.!")
