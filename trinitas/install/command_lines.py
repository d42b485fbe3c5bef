"""Write a hook's command as one line for a shell, and read its program back."""

import re
import shlex

_NEEDS_NO_QUOTES = r"[\w./:=+~-]+"
_SPECIAL_IN_DOUBLE_QUOTES = '"$`\\'


def join(words: list[str], *, on_windows: bool) -> str:
    """Return the line that runs the first word, an absolute path, with the others as its arguments."""
    if not on_windows:
        return shlex.join(words)
    # The shell there may be Bash or PowerShell. To PowerShell, a line that starts with a quote is a string
    # and no command. Both accept quotes that start in the middle of a word.
    program, *arguments = (word.replace("\\", "/") for word in words)
    root, slash, rest = program.partition("/")
    return " ".join([root + slash + _quoted(rest), *map(_quoted, arguments)])


def program_of(line: str) -> str:
    """Return the path of the program that a line runs."""
    try:
        return shlex.split(line)[0]
    except (ValueError, IndexError):
        return line


def _quoted(word: str) -> str:
    if re.fullmatch(_NEEDS_NO_QUOTES, word, re.ASCII):
        return word
    return f'"{word}"' if set(word).isdisjoint(_SPECIAL_IN_DOUBLE_QUOTES) else shlex.quote(word)
