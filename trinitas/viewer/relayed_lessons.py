"""Lessons in `trinitas viewer --url`. The project's are on the server, and the personal ones are here."""

import contextlib
from collections.abc import Callable

from trinitas.errors import Forbidden
from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL
from trinitas.results.budget import Json
from trinitas.viewer import api
from trinitas.viewer.views import lessons
from trinitas.viewer.views.promotions import Promoter

VIEWS = ("lesson_list", "lesson_ids", "payoff", "promote", "unpromote")


def answer(
    memory: Memory, only_ns: str | None, request: api.Request, ask_server: Callable[[api.Request], Json]
) -> Json:
    """Return the result of one of `VIEWS`. `memory` is the store on this machine, and `only_ns` is `--ns`."""
    arguments = api.read_arguments(request)
    if request.is_write:
        promoter = Promoter(memory, lambda name, values: ask_server(api.Request(name, values)))
        return promoter.promote(**arguments) if request.name == "promote" else promoter.unpromote(**arguments)
    result, personal = ask_server(request), _personal(api.limited_to(memory, only_ns))
    if request.name == "lesson_ids":
        return {"ids": result["ids"] + [one["id"] for one in personal if not one["removed"]]}
    result["items"] = list({one["id"]: one for one in personal + result["items"]}.values())
    add = lessons.with_figures if request.name == "payoff" else lessons.with_this_machine
    return add(memory, result, arguments["ns"])


def _personal(memory: Memory) -> list[Json]:
    """Return this machine's personal lessons. Its store is read-only here, and no other view shows it."""
    with contextlib.suppress(Forbidden):  # `--ns` leaves them out
        found = lessons.stored(memory.scoped(read_only=True), GLOBAL)["items"]
        return [one | {"is_elsewhere": True} for one in found]
    return []
