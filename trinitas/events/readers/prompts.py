"""Tell the user's own words from what hosts put around them, or send in their place."""

import re
from collections.abc import Iterable

from trinitas.events.readers import hook_requests
from trinitas.events.readers.base import message_text, without_blocks

PLAN_TO_IMPLEMENT = ("Implement the following plan:", "PLEASE IMPLEMENT THIS PLAN:")
"""Claude Code and Codex Desktop send the agent's approved plan as a prompt that starts so."""

# What is inside these may hold any text, even their closing tags. A message has each group only once.
_OUTPUT_TAGS = (
    "bash-stdout|bash-stderr",
    "local-command-stdout|local-command-stderr",
    "ide_selection",
    "user_shell_command",
)
PREFACE_TAGS = ("system_instruction", "system-instruction")
"""Programs that drive a host, such as Conductor, put their own instructions in these."""
_HOST_MESSAGE = (
    r"\[Request interrupted|<command-(name|message)>[^<]*</command-\1>\s*(<command-|$)"
    r"|(?s:(Another Claude session sent a message:\s*)?"
    r"<(task-notification|teammate-message|cross-session-message|system_notification)\b[^<>]*>.*</\4>)"
    r"|<(bash-std(out|err)|local-command-std(out|err))>"
    r"|[A-Z]\w+(:\S+)? hook (feedback|blocking error|additional context):|Operation stopped by hook:"
)
_SHELL_INPUT = r"(?s)<bash-input>(.*?)</bash-input>"
_PASTE_START = r'(?<!`)<pasted_content( id="[^"<>]{0,100}")?>'
_PASTE = r"(?ms)^(`{3,})pasted$.*?(^\1$|\Z)"


def is_from_the_host(text: str) -> bool:
    """Return whether a message with the user's role is a host's, a hook's or another agent's."""
    return re.match(_HOST_MESSAGE, text) is not None or hook_requests.is_one(text)


def without_output(text: str) -> str:
    """Return a message without a command's output or an editor's selection, whatever tags those hold."""
    for tags in _OUTPUT_TAGS if "<" in text else ():
        opening = re.search(f"(?<!`)<({tags})>", text)
        end = max((closing.end() for closing in re.finditer(f"</({tags})>", text)), default=0)
        if opening and end > opening.start():
            text = text[: opening.start()] + text[end:]
    return text.strip()


def unwrapped(text: str) -> str:
    """Return a prompt as it was entered: a shell command after its `!`, and pasted text in a fence."""
    if text.startswith(tuple(f"<{tag}>" for tag in PREFACE_TAGS)):
        text = without_blocks(text, PREFACE_TAGS)
    if command := re.fullmatch(_SHELL_INPUT, text):
        return f"! {command[1].strip()}"
    parts = []
    position = 0
    for opening in re.finditer(_PASTE_START, text):
        if opening.start() < position:
            continue
        closing = f"</pasted_content{opening[1] or ''}>"
        if (end := text.find(closing, opening.end())) < 0:
            closing = "</pasted_content>"
            end = text.find(closing, opening.end())
        if end < 0:
            break
        parts += [text[position : opening.start()].strip(), _fenced(text[opening.end() : end])]
        position = end + len(closing)
    return "\n".join(filter(None, [*parts, text[position:].strip()]))


def in_hook_input(prompt: str) -> str:
    """Return the user's words in a prompt that a hook was given, by any host."""
    text = without_output(prompt)
    return (
        ""
        if is_from_the_host(text) and not text.startswith("<command-")
        else unwrapped(message_text("user", text))
    )


def request_in(prompt: str) -> str:
    """Return what a stored prompt asks: not what was pasted beside that, and nothing for a shell command."""
    prompt = unwrapped(prompt)  # earlier releases stored the wrappers
    if prompt.startswith("! "):
        return ""
    return re.sub(_PASTE, "", prompt).strip() or re.sub(r"^`{3,}pasted\n", "", prompt)


def answers_text(pairs: Iterable[tuple[str, str]]) -> str:
    """Return the agent's questions with the user's answers. No question can pass for an answer."""
    lines = []
    for question, answer in pairs:
        if answer:
            lines += [re.sub(r"(?i)the\s+user\s+answered\s*:", "", question), f"The user answered: {answer}"]
    return "\n".join(lines)


def _fenced(pasted: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", pasted)), default=0))
    lines = pasted.strip("\n")
    return f"{fence}pasted\n{lines}\n{fence}"
