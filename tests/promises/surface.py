"""The names that the user docs show. `python -m tests.promises.surface` records the new ones."""

import inspect
import re
from pathlib import Path

import click

import trinitas
from trinitas import orchestrator
from trinitas.cli.group import commands
from trinitas.settings import Settings
from trinitas.tools.prompts import PROMPTS
from trinitas.tools.resources import RESOURCES
from trinitas.tools.server import TOOLSETS

RECORD = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]
_FOR_CONTRIBUTORS = ("architecture.md", "results.md")


def recorded():
    """Each line is one thing, then its parts. A `?` says that a part may be left out."""
    pairs = (line.split(": ") for line in RECORD.read_text(encoding="utf-8").splitlines())
    return {name: set(parts.split()) for name, parts in pairs}


def offered():
    """Every name that the product has, in the shape of `recorded`."""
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
            if inspect.isclass(thing := getattr(module, name)):
                found[f"class {name}"] = _members(thing)
    return {name: parts or {"-"} for name, parts in found.items()}


def documented():
    """The part of `offered` that the docs show. They list every tool, prompt, resource and setting."""
    pages = [page for page in ROOT.glob("docs/*.md") if page.name not in _FOR_CONTRIBUTORS]
    anywhere = _words_in_code([ROOT / "README.md", *pages])
    in_python = _words_in_code([ROOT / "docs/python.md", ROOT / "docs/memory.md"])  # that has the fields
    found = {}
    for name, parts in offered().items():
        kind, _, subject = name.partition(" ")
        if kind == "class" and subject not in in_python:
            continue
        shown = {"command": anywhere, "module": in_python, "class": in_python}.get(kind)
        found[name] = {part for part in parts if shown is None or part.rstrip("?") in shown} or {"-"}
    return found


def _words_in_code(pages):
    """The names and flags in the code blocks and spans of some pages."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def _arguments(schema, prefix=""):
    for name, inner in schema.get("properties", {}).items():
        yield f"{prefix}{name}/{inner['type']}" + "?" * (name not in schema.get("required", ()))
        yield from (f"{prefix}{name}={value}?" for value in inner.get("enum", ()))
        yield from _arguments(inner.get("items", inner), f"{prefix}{name}.")


def _commands(group, prefix):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        options = [one for one in command.params if isinstance(one, click.Option)]
        parts = {flag + "?" * (not one.required) for one in options for flag in one.opts}
        yield f"{prefix} {name}", parts
        if isinstance(command, click.Group):
            yield from _commands(command, f"{prefix} {name}")


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("trinitas")]
    return {name for base in ours for name in vars(base) if not name.startswith("_")}


if __name__ == "__main__":
    old, new = recorded() if RECORD.exists() else {}, documented()
    merged = {name: old.get(name, set()) | new.get(name, set()) for name in sorted(old | new)}
    RECORD.write_text(
        "".join(f"{name}: {' '.join(sorted(parts))}\n" for name, parts in merged.items()),
        "utf-8",
        newline="\n",
    )
