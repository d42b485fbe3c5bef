"""`trinitas review`, `reason` and `distill`. They print their prompts, or send them with --live."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from trinitas.cli.common import (
    argument_or_stdin,
    clean_up_on_termination,
    json_option,
    ns_option,
    report,
    say,
    say_json,
)
from trinitas.cli.learn_lessons import RoutedJobs
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.errors import InvalidInput, ModelError
from trinitas.files import text_files
from trinitas.orchestrator import Answer, Orchestrator, pipeline, workflows
from trinitas.reasoning import findings, patches
from trinitas.reasoning.checklists import Kind
from trinitas.reasoning.distilling import Layer
from trinitas.reasoning.loop import ProfileName
from trinitas.reasoning.perspectives import Depth
from trinitas.reasoning.reviews import Review
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.settings import AgentName

live_option = click.option("--live", is_flag=True, help="Send the prompts to the orchestrator's model.")
agent_option = click.option(
    "--agent", type=click.Choice(get_args(AgentName)), help="Like --live, with this agent as the model."
)


@click.command()
@click.argument("file", required=False, type=click.Path(readable=False))
@click.option("--task", help="What the work is, and is for. Default: told from FILE.")
@click.option("--type", "kind", type=click.Choice(get_args(Kind)), help="Default: inferred.")
@click.option(
    "--depth", type=click.Choice(get_args(Depth)), default="standard", help="2, 3 or 5 perspectives."
)
@click.option("--resume", metavar="ID", help="Instead of FILE: carry on with an unfinished review.")
@live_option
@agent_option
@ns_option
@db_option
@json_option
def review(
    file: str | None,
    resume: str | None,
    live: bool,
    agent: AgentName | None,
    ns: str | None,
    db: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Review FILE, or "-" for standard input, from several perspectives. Without --live, print the calls.

    With --live it exits 1 if the verdict is block, or if a perspective got no answer.
    """
    if bool(file) == bool(resume):
        raise click.UsageError("Give FILE or --resume.")
    with _open(db, ns, live, agent) as (stores, client):
        named = {"review_id": _begin_review(stores, file, **options) if file else resume}
        found = stores.use("command_review", named)
        begun, calls = msgspec.convert(found["review"], Review), found["calls"]
        if begun.warning:
            say(begun.warning, err=True)
        if client is None:
            _print_calls(begun, calls, as_json)
            return

        def submit(name: str, answer: Answer) -> None:
            result = {
                "perspective": name,
                "output": answer.text,
                "model": answer.model,
                "usage": answer.usage,
            }
            stores.use("store_review_result", named | result)

        errors = workflows.ask_perspectives(
            client, {one["perspective"]: one["messages"] for one in calls}, submit
        )
        done = msgspec.convert(stores.use("command_review", named)["review"], Review)
    edited = done.edits.get("content")  # its findings and its verdict may have been taken back
    if edited and as_json:
        say_json({"review_id": done.id} | done.edits)
    elif edited:
        say(edited)
    elif as_json:
        outcome = {"review_id": done.id, "verdict": done.verdict, "pending": done.pending, "errors": errors}
        outcome["warning"] = done.warning
        say_json(shapes.without_empty(outcome) | {"findings": msgspec.to_builtins(done.findings)})
    else:
        say("\n".join([*map(findings.as_text, done.findings), f"Verdict: {done.verdict or 'incomplete'}"]))
    if errors:
        causes = " ".join(dict.fromkeys(errors.values()))
        flag = f"--agent {agent}" if agent else "--live"
        raise ModelError(f"{causes} `trinitas review --resume {done.id} {flag}` asks again.")
    if done.verdict == "block" and (not edited or "Verdict: block" in edited):
        raise InvalidInput("The verdict is block.")


def _begin_review(stores: Stores, file: str, task: str | None, kind: Kind | None, depth: Depth) -> str:
    """Start a review of a file, and return its id."""
    if file != "-":
        stores.refuse_file(file)
    # A diff may hold lines in any encoding, and an odd character must not stop its review.
    content = text_files.decode(
        sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes(), "replace"
    )
    if not content.strip():
        raise InvalidInput("There is nothing to review: the input is empty.")
    work = {
        "work": content,
        "task": task or f"Review {_subject(file, content)}",
        "kind": kind,
        "depth": depth,
    }
    return str(stores.use("command_begin_review", work)["review_id"])


def _subject(file: str, content: str) -> str:
    """Name what is being reviewed: the files that a diff changes, or else the file itself."""
    changed = patches.read(content).files
    if changed:
        return f"changes to {', '.join(changed[:10])}"
    return "this work" if file == "-" else Path(file).name


def _print_calls(begun: Review, calls: list[Json], as_json: bool) -> None:
    """Print each call whole for a program. A reader gets the work, which they all share, only once."""
    if as_json:
        say_json({"review_id": begun.id, "calls": calls})
        return
    for call in calls:
        say(f"=== {call['perspective']} ({' '.join(call['route'].values())}) ===")
        say(f"[system]\n{call['messages'][0]['content']}\n")
    if calls:
        say(f"=== for each of them ===\n[user]\n{calls[0]['messages'][1]['content']}\n")
    say(f"Review {begun.id} is prepared. --live sends these calls.", err=True)


@click.command()
@click.argument("problem", nargs=-1, required=True)
@click.option(
    "--profile", type=click.Choice(get_args(ProfileName)), default="balanced", help="How hard to try."
)
@click.option("--max-iterations", type=int, help="Default: the profile's.")
@click.option("--plateau", is_flag=True, help="Stop when the answer no longer moves.")
@live_option
@agent_option
@ns_option
@db_option
@json_option
def reason(
    problem: tuple[str, ...],
    live: bool,
    agent: AgentName | None,
    ns: str | None,
    db: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Think PROBLEM through, and remember the conclusion. Without --live, print the first prompt."""
    with _open(db, ns, live, agent) as (stores, client):
        step = stores.use("reason_start", options | {"problem": argument_or_stdin(" ".join(problem))})
        run = {"session_id": step["session_id"]}
        while client and not step["done"]:
            step = workflows.ask_until_accepted(
                client,
                workflows.message(step["prompt"]),
                f"{step['stream']}{step['iteration']}",
                lambda answer: stores.use("reason_submit", run | {"output": answer.text}),
            )
    if as_json:
        say_json(step)
    elif step["done"]:
        say(step["answer"])
        say(
            "Confidence {confidence:g} after {iterations} iterations ({halt_reason}).".format(**step),
            err=True,
        )
    else:
        say(step["prompt"])
        say(f"Run {step['session_id']} has begun. --live takes one to its end.", err=True)


@click.command()
@click.option(
    "--through", type=click.Choice(get_args(Layer)), default="persona", help="The highest layer to make."
)
@live_option
@agent_option
@ns_option
@db_option
@json_option
def distill(
    through: Layer, live: bool, agent: AgentName | None, ns: str | None, db: str | None, as_json: bool
) -> None:
    """Distil new memories into facts, topics and a persona. Without --live, print the next prompt."""
    with _open(db, ns, live, agent) as (stores, client):
        if client:
            counts = workflows.distill(stores.memory, client, through, jobs=RoutedJobs(stores))
            if client.spending.calls:
                pipeline.resume(stores.memory)
            report(as_json, counts, ", ".join(f"{layer}: {n:,}" for layer, n in counts.items()))
        elif as_json:
            say_json(stores.use("layer_extract"))
        else:
            job = RoutedJobs(stores).extract(None, None)
            say(job.prompt if job else "Everything is distilled.")


@contextlib.contextmanager
def _open(
    db: str | None, ns: str | None, live: bool, agent: AgentName | None
) -> Iterator[tuple[Stores, Orchestrator | None]]:
    """Open the store, and with --live or --agent an orchestrator that logs its calls and their total cost."""
    with opened(db, ns, orchestrator_agent=agent) as stores:
        if not (live or agent):
            yield stores, None
            return
        clean_up_on_termination()
        logging.getLogger("trinitas.orchestrator").setLevel(logging.INFO)
        with Orchestrator.from_settings(stores.memory.settings) as client:
            try:
                yield stores, client
            finally:
                if client.spending.calls:
                    say(f"In all: {client.spending}.", err=True)
