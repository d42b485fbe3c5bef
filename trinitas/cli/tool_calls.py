"""Print the memories in a tool's result."""

import textwrap

from trinitas.cli.common import say, say_json
from trinitas.results import shapes
from trinitas.results.budget import Json


def show_all(result: Json, key: str, as_json: bool) -> None:
    """Print a tool's result: as JSON, or the memories in `result[key]` with any remarks on stderr."""
    if as_json:
        say_json(result)
        return
    if lessons := result.get(shapes.LESSONS):
        say("\n".join([*(f"{id}  lesson  {line}" for id, line in lessons.items()), ""]))
    for item in result[key]:
        _show(item)
    if not (result[key] or lessons):
        say("Nothing found.", err=True)
    for name in ("note", "hint"):
        if result.get(name) not in (None, "", shapes.NOTHING_FOUND):
            say(result[name], err=True)


def _show(item: Json) -> None:
    """Print one memory: a heading, then its text indented."""
    if "by" not in item:
        label = item.get("speaker") or item.get("role") or item.get("type", "note")
    else:
        label = f"{item.get('type', 'turn')} by {item['by']}"
    heading = [item["id"], label, item.get("date") or item.get("created_at", "")[:10]]
    heading += [f"[{item[name]}]" for name in ("status", "branch") if item.get(name)]
    heading += [f"#{tag}" for tag in item.get("tags", ())]
    if "why" in item:
        heading.append(f"({item['why']})")
    lines = [item.get("title"), item["content"].strip(), *(f"- {note}" for note in item.get("notes", ()))]
    lines += [f"! {item[name]}" for name in ("stale", "moved", "unmerged") if name in item]
    lines += ["! another edit of it disagrees: trinitas sync conflicts"] if "conflict" in item else []
    lines += [f"! unchecked: {item['unchecked']}"] if "unchecked" in item else []
    lines += [f"! {item['newer']} is later, and says otherwise"] if "newer" in item else []
    lines += [f"Later, {one['date']} {one['id']}: {one['content']}" for one in item.get("later_notes", ())]
    distinct_lines = dict.fromkeys(line for line in lines if line)  # a title may equal the content
    say("  ".join(heading) + "\n" + textwrap.indent("\n".join(distinct_lines), "    "))
