"""How a tool is declared, and the arguments that many tools share."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from protocol.arguments import about
from protocol.registry import Effect, Tool
from trinitas.results.budget import Json

Function = TypeVar("Function", bound=Callable[..., Json])

Ns = str | None
SearchNs = Annotated[str | None, about('"*" for all projects')]
Tags = list[str] | None
Sentences = Annotated[list[str] | None, about(holds="sentences")]
Metadata = dict[str, Any] | None
Time = Annotated[str | None, about("ISO date or time")]
Importance = Annotated[float, about(minimum=0, maximum=1)] | None
Limit = Annotated[int, about(minimum=1)]
Offset = Annotated[int, about(minimum=0)]
Output = Annotated[str, about("JSON, as prompted", holds="json")]

OK: Json = {"ok": True}

_ARGUMENT_ALIASES = {"session_key": "ns", "namespace": "ns", "pin": "pinned"}
_DOTTED_PREFIXES = ("memory", "task", "export")


class Toolset:
    """A named group of tools, which the `tools` setting lists or hides together."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.tools: list[Tool] = []

    def tool(
        self, effect: Effect, *, always_loaded: bool = False, open_world: bool = False
    ) -> Callable[[Function], Function]:
        """Register a function as a tool.

        It takes the caller's `Memory`, then typed arguments, from which the input schema is made. Its
        docstring is the description that models read. `always_loaded` asks a host not to defer the tool,
        and `open_world` says that it may use the network.
        """

        def declare(function: Function) -> Function:
            meta = {"anthropic/alwaysLoad": True} if always_loaded else None
            self.tools.append(
                Tool(
                    function,
                    effect,
                    open_world=open_world,
                    other_names=_dotted_names(function.__name__),
                    argument_aliases=_ARGUMENT_ALIASES,
                    meta=meta,
                )
            )
            return function

        return declare


def _dotted_names(name: str) -> list[str]:
    """A tool's aliases with dots, such as `memory.tags.add` and `task.update_status`."""
    prefix, _, rest = name.partition("_")
    if prefix not in _DOTTED_PREFIXES:
        return []
    return list({f"{prefix}.{rest}", name.replace("_", ".")})
