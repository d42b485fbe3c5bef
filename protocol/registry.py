"""What a server offers: tools, resources and prompts. Every handler here is plain blocking code."""

import enum
import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from protocol.arguments import Arguments, did_you_mean
from protocol.call import Call, Peer
from protocol.errors import INVALID_PARAMS, Json, NotFound, RpcError

Blocks = list[Json]
Completer = Callable[[Any, str], Sequence[str]]
"""Takes the call and what was typed, and gives the values that begin with it."""


class Effect(enum.Enum):
    """What a tool does to its world, as (read-only, destructive, idempotent)."""

    READS = (True, False, True)
    ADDS = (False, False, False)
    SETS = (False, False, True)
    DESTROYS = (False, True, True)


@dataclass
class Tool:
    """A function as a tool. Its name, docstring and typed parameters are the whole declaration.

    It returns one JSON object or a list of content blocks, and raises `Failure` to report a problem.
    """

    function: Callable[..., Json | Blocks]
    effect: Effect
    listed: bool = True
    open_world: bool = False
    other_names: Sequence[str] = ()
    argument_aliases: Mapping[str, str] = field(default_factory=dict)
    meta: Json | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.function, self.argument_aliases)

    def describe(self) -> Json:
        read_only, destructive, idempotent = self.effect.value
        return {
            "name": self.name,
            "description": " ".join((inspect.getdoc(self.function) or "").split()),
            "inputSchema": self.arguments.schema(),
            "annotations": {
                "readOnlyHint": read_only,
                "destructiveHint": destructive,
                "idempotentHint": idempotent,
                "openWorldHint": self.open_world,
            },
            **({"_meta": self.meta} if self.meta else {}),
        }


@dataclass
class Resource:
    """One URI, or a template with `{variables}` that `read` and `version` take as keywords."""

    uri: str
    name: str
    description: str
    read: Callable[..., str | bytes]
    mime_type: str = "application/json"
    version: Callable[..., object] | None = None
    """A cheap value that changes when the content does. Without it, the content itself is compared."""
    completers: Mapping[str, Completer] = field(default_factory=dict)

    @property
    def is_template(self) -> bool:
        return "{" in self.uri

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Only the last variable may hold slashes that a client left unescaped, which keeps matching linear.
        pattern = re.sub(r"\\\{(\w+)\\\}$", r"(?P<\1>.+)", re.escape(self.uri))
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", pattern), re.DOTALL)

    def match(self, uri: str) -> dict[str, str] | None:
        found = self._pattern.fullmatch(uri)
        return {name: unquote(value) for name, value in found.groupdict().items()} if found else None

    def describe(self) -> Json:
        return {
            "uriTemplate" if self.is_template else "uri": self.uri,
            "name": self.name,
            "description": self.description,
            "mimeType": self.mime_type,
        }


@dataclass
class Prompt:
    """A prompt. `render` takes the call and the arguments as keywords, and gives a text or blocks."""

    name: str
    description: str
    render: Callable[..., str | Blocks]
    required: Mapping[str, str] = field(default_factory=dict)
    optional: Mapping[str, str] = field(default_factory=dict)
    completers: Mapping[str, Completer] = field(default_factory=dict)
    needs: Sequence[str] = ()
    """The tools that it has the model call. It is listed only if they are."""

    def describe(self) -> Json:
        arguments = [
            {"name": name, "description": description, "required": name in self.required}
            for name, description in {**self.required, **self.optional}.items()
        ]
        return {"name": self.name, "description": self.description, "arguments": arguments}


def _run_plainly(call: Call, tool: Tool, arguments: Any) -> Json | Blocks:
    return tool.function(call, **tool.arguments.read(arguments))


_PROCESS_KEY = os.urandom(32)


@dataclass
class Registry:
    """Everything that one server offers, and the application's hooks around it."""

    name: str
    version: str
    instructions: str = ""
    tools: list[Tool] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    run_tool: Callable[[Call, Tool, Any], Json | Blocks] = _run_plainly
    """Every tool call goes through this, so an application can put its own rules around all of them."""
    page_size: int = 100
    needs_roots: Callable[[Peer], bool] = lambda peer: False
    """Whether handlers should find this peer's roots in `Call.roots`. It must not block."""
    signing_key: Callable[[Peer], bytes] = lambda peer: _PROCESS_KEY
    """Signs what a stateless client carries between retries. Each caller should have its own, and every
    process that may get the retry must give the same."""
    change_mark: Callable[[], object] = object
    """Gives the same value only while no resource has changed, which saves polling. It must not block."""
    also_listed: Callable[[Call], Sequence[str]] | None = None
    """Names the tools to list for a client, besides those that are `listed`."""

    def listing(self, names: Sequence[str]) -> "Registry":
        """Return a registry that lists these tools too."""
        if not names:
            return self
        return replace(
            self, tools=[replace(one, listed=one.listed or one.name in names) for one in self.tools]
        )

    def listed_prompts(self) -> list[Prompt]:
        return [one for one in self.prompts if all(self.tool(name).listed for name in one.needs)]

    def tool(self, name: str) -> Tool:
        for tool in self.tools:
            if name == tool.name or name in tool.other_names:
                return tool
        hint = did_you_mean(name[:80], {tool.name: tool.name for tool in self.tools})
        raise RpcError(INVALID_PARAMS, f"Unknown tool {name[:80]}.{hint}")

    def prompt(self, name: str) -> Prompt:
        for prompt in self.prompts:
            if name == prompt.name:
                return prompt
        raise RpcError(INVALID_PARAMS, f"Unknown prompt {name[:80]}.")

    def resource(self, uri: str) -> tuple[Resource, dict[str, str]]:
        for resource in self.resources:
            if (variables := resource.match(uri)) is not None:
                return resource, variables
        raise NotFound(f"No resource has the URI {uri[:200]}.")
