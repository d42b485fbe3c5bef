"""Replace one table in a TOML document, and keep every other line as the user wrote it."""

from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.items import Comment, Item, Table, Whitespace


def replace_table(text: str, parent: str, name: str, table: dict[str, Any] | None) -> str:
    """Return `text` with the table `parent.name` removed and, unless `table` is None, appended anew.

    It is appended as text, because tomlkit would put it beside any dotted keys of `parent`, where its header
    would capture the keys that follow.
    """
    document = tomlkit.parse(text)
    was_there = False
    for key, item in document.body:
        if key is not None and key.key == parent and isinstance(item, Table):
            was_there |= _remove(item.value, name)

    parts = [document.as_string() if was_there else text]
    if table:
        parts.append(tomlkit.dumps({parent: {name: table}}))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip("\n")) + "\n"


def _remove(container: Container, name: str) -> bool:
    """Replace each item called `name` by its comment lines, and return whether there was one.

    To tomlkit, a comment above the next table belongs to this one, so deleting the item would lose it.
    """
    was_there = False
    for index, (key, item) in enumerate(container.body):
        if key is not None and key.key == name:
            # As whitespace, because a Comment would make tomlkit write a header for the parent.
            container.body[index] = (None, Whitespace(_comment_lines(item).lstrip("\n")))
            was_there = True
    return was_there


def _comment_lines(item: Item) -> str:
    """Return the comments and blank lines in an item and in its subtables."""
    if isinstance(item, Comment | Whitespace):
        return item.as_string()
    if isinstance(item, Table):
        return "".join(_comment_lines(child) for _, child in item.value.body)
    return ""
