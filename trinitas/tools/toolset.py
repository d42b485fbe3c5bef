"""How a tool is declared, and the arguments that many tools share."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from protocol.arguments import about
from protocol.registry import Effect, Tool
from trinitas.results.budget import Json

Function = TypeVar("Function", bound=Callable[..., Json])

Ns = Annotated[str | None, about('Default: this project. "global" holds in every project.')]
SearchNs = Annotated[str | None, about('"*" for all projects')]
Tags = list[str] | None
Sentences = Annotated[list[str] | None, about(holds="sentences")]
Metadata = dict[str, Any] | None
Time = Annotated[str | None, about("ISO date or time")]
Importance = Annotated[float, about(minimum=0, maximum=1)] | None
Limit = Annotated[int, about(minimum=1)]
Offset = Annotated[int, about(minimum=0)]
Output = Annotated[str, about("The JSON that the prompt asks for", holds="json")]

OK: Json = {"ok": True}

_ALIASES = {"session_key": "ns", "namespace": "ns", "pin": "pinned"}
_DOTTED_FAMILIES = ("memory", "task", "export")


class Toolset:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tools: list[Tool] = []

    def tool(
        self, effect: Effect, *, always_loaded: bool = False, open_world: bool = False
    ) -> Callable[[Function], Function]:
        """Declare a function of a `Memory` and typed arguments as a tool. Models read its docstring."""

        def declare(function: Function) -> Function:
            meta = {"anthropic/alwaysLoad": True} if always_loaded else None
            dotted = _dotted(function.__name__)
            self.tools.append(
                Tool(
                    function,
                    effect,
                    open_world=open_world,
                    other_names=dotted,
                    argument_aliases=_ALIASES,
                    meta=meta,
                )
            )
            return function

        return declare


def _dotted(name: str) -> list[str]:
    """`memory_tags_add` is also `memory.tags.add`, and `task_update_status` is `task.update_status`."""
    family, _, rest = name.partition("_")
    if family not in _DOTTED_FAMILIES:
        return []
    return list({f"{family}.{rest}", name.replace("_", ".")})
