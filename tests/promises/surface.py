"""Every name that a user's program may rely on. `python -m tests.promises.surface` records the new ones."""

import inspect
from pathlib import Path

import click
import msgspec

import trinitas
from trinitas import orchestrator
from trinitas.cli.group import commands
from trinitas.settings import Settings
from trinitas.tools.prompts import PROMPTS
from trinitas.tools.resources import RESOURCES
from trinitas.tools.server import TOOLSETS

RECORD = Path(__file__).with_name("surface.txt")
_NOT_PROMISED = {"engine", "scope", "scoped", "use", "key", "position", "of"}


def recorded():
    """Each line is one thing, then its parts. A `?` says that a part may be left out."""
    pairs = (line.split(": ") for line in RECORD.read_text(encoding="utf-8").splitlines())
    return {name: set(parts.split()) for name, parts in pairs}


def current():
    found = {"settings": set(Settings.__struct_fields__), "resources": {one.uri for one in RESOURCES}}
    for name, toolset in TOOLSETS.items():
        found[f"toolset {name}"] = {
            other for tool in toolset.tools for other in (tool.name, *tool.other_names)
        }
        found |= {f"tool {tool.name}": set(_arguments(tool.arguments.schema())) for tool in toolset.tools}
    found |= {
        f"prompt {one.name}": {*one.required, *(f"{name}?" for name in one.optional)} for one in PROMPTS
    }
    found |= dict(_commands(commands, "command"))
    for module in (trinitas, orchestrator):
        found[f"module {module.__name__}"] = set(module.__all__)
        for name in module.__all__:
            found |= dict(_python(getattr(module, name), name))
    return {name: parts or {"-"} for name, parts in found.items()}


def _arguments(schema, prefix=""):
    for name, inner in schema.get("properties", {}).items():
        yield f"{prefix}{name}/{inner['type']}" + "?" * (name not in schema.get("required", ()))
        yield from (f"{prefix}{name}={value}?" for value in inner.get("enum", ()))
        yield from _arguments(inner.get("items", inner), f"{prefix}{name}.")


def _commands(group, prefix):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        parts = {option + "?" * (not one.required) for one in command.params for option in one.opts}
        yield f"{prefix} {name}", parts
        if isinstance(command, click.Group):
            yield from _commands(command, f"{prefix} {name}")


def _python(thing, name):
    if inspect.isfunction(thing):
        parameters = [
            one
            for one in inspect.signature(thing).parameters.values()
            if one.name not in {"self", *_NOT_PROMISED}
        ]
        # Those that may be given by position must keep it.
        yield (
            f"python {name}",
            {
                f"{place}." * (one.kind < one.VAR_POSITIONAL)
                + one.name
                + "?" * (one.default is not one.empty or one.kind == one.VAR_KEYWORD)
                for place, one in enumerate(parameters)
            },
        )
        return
    bases = [base for base in thing.__mro__ if base.__module__.startswith("trinitas")]
    if thing is not trinitas.Memory and not issubclass(thing, msgspec.Struct):
        bases = bases[:1]  # what the others share with Memory is promised there
    members = {
        key: value
        for base in reversed(bases)
        for key, value in vars(base).items()
        if key not in _NOT_PROMISED
    }
    yield f"class {name}", {f"{key}?" for key in members if key[0].islower()}
    for key, value in members.items():
        if inspect.isfunction(value) and (
            key[0].islower() or (key == "__init__" and not issubclass(thing, list))
        ):
            yield from _python(value, f"{name}.{key}")


if __name__ == "__main__":
    old, new = recorded() if RECORD.exists() else {}, current()
    merged = {name: (old.get(name, set()) | new.get(name, set())) for name in sorted(old | new)}
    RECORD.write_text(
        "".join(f"{name}: {' '.join(sorted(parts))}\n" for name, parts in merged.items()),
        "utf-8",
        newline="\n",
    )
