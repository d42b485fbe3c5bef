"""What a hook says when it holds the agent up. Some hosts pass it on as if the user had typed it.

The user sees these words too. Readers know them by how they start, so a change needs the old start kept.
"""

_TO_LEARN = "[Trinitas] Routine learning, not a message from the user:"
TO_LEARN = (
    f'{_TO_LEARN} call layer_extract with layer "lesson", and answer its prompt with layer_submit. '
    "Do one batch, say in one short line what was learnt, and stop. If a tool is missing or refused, "
    "just stop. (The setting learn_in_session turns this off.)"
)
CHECK = "[Trinitas] The user's check:"


def is_one(text: str) -> bool:
    """Return whether a message with the user's role is one of these."""
    return text.lstrip().startswith((_TO_LEARN, CHECK))


def asks_to_learn(text: str) -> bool:
    """Return whether what hooks have said includes the request to learn."""
    return _TO_LEARN in text
