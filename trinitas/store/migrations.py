"""The versions of the storage format.

To change the format, edit `schema.sql` and append to `STEPS` the SQL that turns the last format into it.
"""

STEPS: list[str] = []
"""`STEPS[0]` turns format 1 into format 2, and so on."""


def current_format() -> int:
    """The format that this version of Trinitas writes."""
    return len(STEPS) + 1
