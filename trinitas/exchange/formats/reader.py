"""What the readers of JSON formats have in common."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, ClassVar

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.items import Item, Located, Problem
from trinitas.exchange.json_values import Value

Json = dict[str, Any]


class Reader:
    """Reads one file. Whatever `take` raises for a record costs that record alone."""

    name: ClassVar[str]

    @staticmethod
    def recognises(value: Json) -> bool:
        raise NotImplementedError

    def take(self, value: Json) -> Iterable[Item]:
        raise NotImplementedError

    def finish(self) -> Iterable[Located]:
        """What had to wait for the end of the file."""
        return ()

    def read(self, values: Iterable[Value], prefix: str = "") -> Iterator[Located]:
        for line, data in values:
            self.where = f"{prefix}line {line}"
            try:
                if isinstance(data, Problem):
                    raise InvalidInput(data.cause)
                if not isinstance(data, dict):
                    raise InvalidInput("This is not a JSON object.")
                for item in self.take(data):
                    yield self.where, item
            except (InvalidInput, msgspec.ValidationError) as error:
                yield self.where, Problem(str(error))
            except UnicodeError:
                yield self.where, Problem("A name in it holds half of a surrogate pair.")
        yield from self.finish()


def when(value: Any, name: str) -> datetime | None:
    return times.parse(value or None, name)


def unpacked(value: Any) -> Any:
    """A list or an object that was saved as JSON inside a string."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] in ("[", "{") else value
    except (ValueError, RecursionError):
        return value


def labels(value: Any) -> list[str]:
    value = unpacked(value)
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else []
    return [str(item) for item in items if item is not None]


def metadata(value: Any) -> Json:
    value = unpacked(value)
    return value if isinstance(value, dict) else {} if value in (None, "", "null") else {"metadata": value}


def text_of(blocks: Any) -> str:
    """The text in a string or a list of blocks, without thoughts, tools' calls and their output."""
    if not isinstance(blocks, list):
        return blocks.strip() if isinstance(blocks, str) else ""
    texts = (block.get("text") if isinstance(block, dict) and _is_text(block) else block for block in blocks)
    return "\n\n".join(text.strip() for text in texts if isinstance(text, str) and text.strip())


def _is_text(block: Json) -> bool:
    return str(block.get("type", "text")).lower() in ("text", "input_text", "output_text")
