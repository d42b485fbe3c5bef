"""Write docs/tools.md from the tools' own declarations. A test fails when the page is out of date."""

from collections.abc import Iterator
from pathlib import Path

from trinitas.tools.prompts import PROMPTS
from trinitas.tools.resources import RESOURCES
from trinitas.tools.server import ON_REQUEST, TOOLSETS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tools.md"
OPENING = """\
# Tools

<!-- Made by scripts/tool_reference.py from the declarations in trinitas/tools. -->

[Memory and search](memory.md) explains their behaviour and results. A `*` marks a required argument.

- `--tools memory,tasks` chooses the sets that are listed. A tool that is not listed can still be called,
  and a prompt is listed only with the tools that it needs. Three names stand for groups:
  - `core` is `memory`, `tidy`, `timeline`, `layer_extract` and `layer_submit`, in under 8 KB. A new
    [`install`](hosts.md#which-tools-an-agent-gets) registers it. It includes `minds` once you have
    added a Mind, and `layers` once `TRINITAS_PIPELINE` names a layer.
  - `default` adds the sets that are not marked "on request". A bare `serve` lists it.
  - `all` is every set.
- Each `memory_*`, `task_*` and `export_*` tool also answers to a dotted name, such as `memory.tags.add`.
- A result is one JSON object, sent both as `structuredContent` and as text. Codex shows its model both,
  so over stdio it gets only the text. Empty fields are left out. A
  failure is an `isError` result that names the argument and the cause, and nothing was changed.
- Arguments are read as models send them: `agentId` for `agent_id`, `"5"` for 5, `"a,b"` or a JSON string for
  a list, and null or `""` for an omitted option. `namespace` and `session_key` stand for `ns`, and `pin` for
  `pinned`.
- Times go in as ISO dates or times, or epoch seconds or milliseconds, and are local unless they name a zone.
  They come out in UTC.
"""


def arguments(schema: dict, prefix: str = "") -> Iterator[str]:
    for name, declared in schema.get("properties", {}).items():
        if "properties" in declared:
            yield from arguments(declared, f"{name}.")
            continue
        kind = " or ".join(declared.get("enum", ())) or declared["type"].replace("array", "list")
        remarks = filter(None, (kind != "string" and kind, declared.get("description")))
        star = "\\*" if name in schema.get("required", ()) else ""
        yield f"`{prefix}{name}`{star} ({'; '.join(remarks)})".removesuffix(" ()")


def page() -> str:
    lines = [OPENING]
    for name, toolset in TOOLSETS.items():
        lines += [f"## {name}" + " (listed on request)" * (name in ON_REQUEST), ""]
        lines += ["| Tool | Use | Arguments |", "|---|---|---|"]
        for tool in (tool.describe() for tool in toolset.tools):
            lines.append(
                f"| `{tool['name']}` | {tool['description']} | {', '.join(arguments(tool['inputSchema']))} |"
            )
        lines.append("")
    lines += ["## Resources", "", *(f"- `{one.uri}`: {one.description}" for one in RESOURCES), ""]
    lines += ["## Prompts", "", *(f"- `{one.name}`: {one.description}" for one in PROMPTS), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
