"""How much one client may ask of the server at once."""

MESSAGE_BYTES = 16 * 1024 * 1024
HEADER_BYTES = 64 * 1024
NESTING = 100
VALUES = 1_000_000
"""16 MiB of `{},` would otherwise take a gigabyte to hold."""
LIST_ITEMS = 20_000
BATCH = 100
IN_FLIGHT = 64
WAITING = 1024
"""Requests that wait for the client's own answers. They do not count as in flight."""
SUBSCRIPTIONS = 100
ANSWER_SECONDS = 600.0
"""How long a person or the client's model has to answer a question."""
ROOTS_SECONDS = 10.0

MESSAGE_TOO_LARGE = f"The message is over the limit of {MESSAGE_BYTES >> 20} MiB. Send it in smaller parts."
TOO_MANY_SUBSCRIPTIONS = f"A client may watch at most {SUBSCRIPTIONS} resources."
