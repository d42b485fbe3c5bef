from typing import Annotated, Literal

import msgspec
import pytest

from protocol.arguments import Arguments, about
from protocol.errors import BadArguments


class Inner(msgspec.Struct):
    date_from: str | None = None


def example(
    call,
    text: str,
    agent_id: str | None = None,
    limit: Annotated[int, about(minimum=1, maximum=100)] = 20,
    tags: list[str] | None = None,
    steps: Annotated[list[str] | None, about(holds="sentences")] = None,
    pinned: bool = False,
    mode: Literal["in_progress", "done"] = "done",
    filters: Inner | None = None,
    output: Annotated[str | None, about(holds="json")] = None,
): ...


ARGUMENTS = Arguments(example, {"pin": "pinned"})


@pytest.mark.parametrize(
    ("given", "name", "value"),
    [
        ({"agentId": 7}, "agent_id", "7"),
        ({"limit": "5"}, "limit", 5),
        ({"limit": 5.0}, "limit", 5),
        ({"limit": None}, "limit", 20),
        ({"limit": ""}, "limit", 20),
        ({"tags": "a, b"}, "tags", ["a", "b"]),
        ({"tags": '["a,b", "c"]'}, "tags", ["a,b", "c"]),
        ({"tags": ["null"]}, "tags", None),
        ({"steps": "a,b"}, "steps", ["a", "b"]),
        ({"steps": "Use X, not Y\nShip 1,000"}, "steps", ["Use X, not Y", "Ship 1,000"]),
        ({"pin": "true"}, "pinned", True),
        ({"mode": "In Progress"}, "mode", "in_progress"),
        ({"filters": '{"dateFrom": "x"}'}, "filters", Inner("x")),
        ({"output": {"a": 1}}, "output", '{"a":1}'),
        ({"text": "[1, 2]"}, "text", "[1, 2]"),
        ({"text": "null"}, "text", "null"),
    ],
)
def test_arguments_are_read_as_models_send_them(given, name, value):
    assert ARGUMENTS.read({"text": "x"} | given)[name] == value


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": None}, "text is required"),
        ({"text": {"a": 1}}, "text must be a string"),
        ({"limt": 1}, "Unknown argument limt. Did you mean limit?"),
        ({"date_from": "x"}, "Did you mean filters.date_from?"),
        ({"filters": {"form": 1}}, "Unknown argument filters.form"),
        ({"limit": 101}, "limit must be an integer from 1 to 100, not 101"),
        ({"limit": True}, "limit must be an integer"),
        ({"tags": [[]]}, r"tags\[0\] must be a string"),
        ({"mode": "x"}, "mode must be one of done, in_progress"),
        ({"pin": True, "pinned": False}, "given twice"),
    ],
)
def test_errors_name_the_argument_and_the_way_out(given, message):
    with pytest.raises(BadArguments, match=message):
        ARGUMENTS.read({"text": "x"} | given)
