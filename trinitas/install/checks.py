"""The result of one of the doctor's checks."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    """One finding, with its fix. A `note` is something that only some users need to act on."""

    name: str
    state: Literal["ok", "note", "warning", "fault"]
    finding: str
    fix: str | None = None
