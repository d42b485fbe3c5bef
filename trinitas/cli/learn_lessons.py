"""The second half of `trinitas learn --agent`: an agent reads the stored sessions for lessons."""

import contextlib

import msgspec

from trinitas.cli.common import ProgressBars, clean_up_on_termination, counted, say, say_json
from trinitas.cli.stores import Stores
from trinitas.errors import StoreError
from trinitas.memory import Memory
from trinitas.reasoning.distilling import Distilled, Job, Layer
from trinitas.results.budget import Json

INTERRUPTED = 130


class RoutedJobs:
    """The batches of a command's namespace, in whichever store that is."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    def extract(self, layer: Layer | None, ns: str | None, /, *, or_pairs: bool = False) -> Job | None:
        job = self._stores.use("command_next_job", {"layer": layer, "or_pairs": or_pairs})["job"]
        return msgspec.convert(job, Job) if job else None

    def submit(self, job_id: str, output: str, /) -> Distilled:
        made = self._stores.use("layer_submit", {"job_id": job_id, "output": output})
        return Distilled(made["ids"], made["superseded"], made["skipped"], tuple(made.get("lessons", ())))


def calls_by_namespace(stores: Stores, names: list[str]) -> dict[str, int]:
    """Return the calls that each namespace needs, if any."""
    asked = {ns: stores.in_namespace(ns).use("command_learning", {"counts_calls": True}) for ns in names}
    return {ns: left["calls_left"] for ns, left in asked.items() if left["calls_left"]}


def offer(calls: dict[str, int], agent: str | None, *, everywhere: bool, dry_run: bool) -> str:
    """Return the line that says how to learn the lessons, and what that takes."""
    command = f"trinitas learn{' --all' if everywhere else ''} --agent {agent or 'claude'}"
    others = "" if agent else " (or codex, gemini)"
    cost = counted(sum(calls.values()), "call") + (" for what is stored already" if dry_run else "")
    return f"To learn your lessons from these sessions, run `{command}`{others}. It takes {cost}."


def run(stores: Stores, calls: dict[str, int], json_so_far: Json | None) -> None:
    """Make the calls, and then say what was learnt, even if they were cut short."""
    from trinitas.orchestrator import Orchestrator, pipeline, workflows  # they import httpx

    clean_up_on_termination()
    memory, has_calls = stores.memory, bool(calls)
    lessons: list[str] = []
    set_aside = 0
    with Orchestrator.from_settings(memory.settings) as orchestrator:
        if calls:
            say(_plan(memory, sum(calls.values())), err=True)
        try:
            with ProgressBars("calls") as bars:
                for ns in calls:
                    there = stores.in_namespace(ns)
                    bars.update(ns, calls[ns])
                    for outcome in workflows.learn(there.memory, orchestrator, ns, RoutedJobs(there)):
                        if isinstance(outcome, Distilled):
                            lessons += outcome.lessons
                            pipeline.resume(memory)
                        else:
                            set_aside += 1
                        calls[ns] = max(calls[ns] - 1, 0)
                        bars.update(ns, calls[ns])
        except KeyboardInterrupt:
            raise SystemExit(INTERRUPTED) from None
        finally:
            with contextlib.suppress(StoreError):  # what was learnt until then is still to be said
                calls = calls_by_namespace(stores, list(calls))
            left = sum(calls.values())
            if json_so_far is not None:
                counts = {"calls": orchestrator.spending.calls, "calls_left": left, "set_aside": set_aside}
                say_json(json_so_far | counts | {"lessons": lessons})
            else:
                _print_ending(lessons, str(orchestrator.spending) if has_calls else None, left, set_aside)


def _plan(memory: Memory, calls: int) -> str:
    settings = memory.settings
    most_calls, most_dollars = settings.orchestrator_agent_calls, settings.orchestrator_max_cost
    limits = [counted(most_calls, "call")] if most_calls is not None and most_calls < calls else []
    limits += [f"${most_dollars:g} at API prices"] if most_dollars is not None else []
    return (
        f"\nLearning your lessons takes {counted(calls, 'call')} to {settings.orchestrator_agent}. "
        + (f"One run stops at {' or '.join(limits)}. " if limits else "")
        + "Ctrl-C is safe, and the same command resumes."
    )


def _print_ending(lessons: list[str], spent: str | None, left: int, set_aside: int) -> None:
    if spent is None:
        say("No batch is ready to be read. `trinitas lessons` lists what was learnt.")
        return
    say(f"\nLearnt {counted(len(lessons), 'new lesson')} ({spent}).")
    for wording in lessons:
        say(f"  {wording}")
    if set_aside:
        say(f"Batches that got only bad answers, and wait for a week: {set_aside}.")
    if left:
        say(f"Run it again to go on: {counted(left, 'call')} left.")
    if lessons:
        say("`trinitas lessons` shows your words behind each, and edits or removes it.")
