"""The doctor's lines on the sync between the user's machines."""

from collections.abc import Iterator

from trinitas.errors import TrinitasError
from trinitas.install.checks import Check
from trinitas.memory import Memory
from trinitas.settings import Settings
from trinitas.sync.machines import setup, status


def check(settings: Settings) -> Iterator[Check]:
    """Say where the folder is, what is wrong with it, and when each machine was last heard."""
    try:
        if setup.find(settings) is None:
            return
        with Memory(settings.db, use="brief", embeddings="off") as memory:
            found = status.of_store(memory.store)
    except (TrinitasError, OSError) as error:
        yield Check("sync", "fault", str(error))
        return
    if found is None or found.is_stopped:
        return
    if found.fault:
        yield Check("sync", "fault", found.fault)
    else:
        yield Check("sync", "ok", f"This machine syncs through {found.folder}.")
    for problem in found.problems:
        yield Check("sync", "warning", problem.finding, problem.advice)
    if found.left_out:
        yield Check("sync", "ok", f"Left out: {', '.join(found.left_out)}.")
    for machine in found.machines:
        who = f"{machine.name} (this machine)" if machine.is_this else machine.name
        finding = f"{who} was last heard at {machine.heard_at.astimezone():%Y-%m-%d %H:%M}."
        if machine.is_silent:
            yield Check("sync", "note", finding, "If it is still in use, run `trinitas sync` there.")
        else:
            yield Check("sync", "ok", finding)
