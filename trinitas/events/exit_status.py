"""Work out which commands of a script must have succeeded, given that the script exited with 0.

In `make && pytest` both must have. In `pytest | tail`, `pytest || true` and `pytest; echo done`, the status
says nothing of pytest. A form that is not understood vouches for nothing.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from trinitas.text import shell

_COMPOUND = r"(if|for|foreach|while|until|case|try|function)\b|\{"
_GIVES_UP = r"exit( [1-9]\d*| \$\?)?"
_SETS_THE_STATUS = r"(then |else |do |\{ )?(exit|return)( 0)?$|trap |alias |try ?\{|.*\bcatch ?\{"
_RUNS_A_SCRIPT = r"(\w*sh|powershell|cmd)(\.exe)?|eval"


def vouched_for(script: Sequence[shell.Command]) -> set[int]:
    """Return the places of the commands that succeeded if the script did."""
    if any(_obscures_the_rest(command) for command in script):
        return set()
    is_plain = not any(re.match(_COMPOUND, one.text) or "(" in one.before for one in script)
    found: set[int] = set()
    for places in _lists(script):
        options = _options(script[: places[0]])
        is_last = places[-1] == len(script) - 1
        is_one_pipeline = all(script[place].is_piped for place in places[1:])
        last = script[places[-1]]
        gives_up = operator(last.before) == "||" and re.fullmatch(_GIVES_UP, last.text)
        if is_plain and gives_up:
            found.update(_in_list(script, places[:-1]))
        elif is_last or (is_plain and is_one_pipeline and "errexit" in options):
            found.update(_in_list(script, places))
    return found


def operator(between: str) -> str:
    """Return the operator in what stands between two commands. A line break counts as `;`."""
    found = re.search(r"&&|\|\||\||&", between)
    return found[0] if found else ";" if re.search(r"[;\n]", between) else ""


def _lists(script: Sequence[shell.Command]) -> Iterator[list[int]]:
    """Yield the places of each run of commands that `&&`, `||` and `|` join, unless it is left running."""
    places: list[int] = []
    for place, command in enumerate(script):
        places.append(place)
        if operator(command.after) in (";", "&") or place == len(script) - 1:
            if operator(command.after) != "&":
                yield places
            places = []


def _in_list(script: Sequence[shell.Command], places: list[int]) -> Iterator[int]:
    """Yield the commands of one list that succeeded if it did, from its end backwards."""
    pipelines: list[list[int]] = []
    for place in places:
        if script[place].is_piped and pipelines:
            pipelines[-1].append(place)
        else:
            pipelines.append([place])
    for pipeline in reversed(pipelines):
        first = script[pipeline[0]]
        if operator(first.before) == "||":  # it may never have run
            return
        if not first.text.startswith("! "):
            has_pipefail = "pipefail" in _options(script[: pipeline[0]])
            counted = pipeline if has_pipefail else pipeline[-1:]
            yield from (place for place in counted if _passes_on_its_status(script[place]))
        ends_a_group = ")" in first.before or ")" in first.after
        if ends_a_group and len(pipeline) > 1:  # the whole group may be piped
            return


def _obscures_the_rest(command: shell.Command) -> bool:
    """Return whether a command sets the status itself, or opens a group whose status does not count."""
    opens_a_side_branch = "(" in command.before and operator(command.before) in ("||", "|")
    if opens_a_side_branch or command.text == "!":
        return True
    is_on_failure = command.text == "exit" and operator(command.before) == "||"
    return not is_on_failure and re.match(_SETS_THE_STATUS, command.text) is not None


def _options(earlier: Sequence[shell.Command]) -> set[str]:
    """Return which of `errexit` and `pipefail` these commands have left on."""
    options: set[str] = set()
    for command in earlier:
        words = command.text.split() if command.text.startswith("set ") else []
        for flags, following in itertools.pairwise([*words, ""]):
            named = {"errexit"} if re.fullmatch(r"[-+][a-z]*e[a-z]*", flags) else set()
            named |= {following} if re.fullmatch(r"[-+][a-z]*o", flags) else set()
            options = options - named if flags.startswith("+") else options | named
    return options


def _passes_on_its_status(command: shell.Command) -> bool:
    """Return False for a command that hands another shell a script which may hide a failure."""
    if not re.search(r"['\"]", command.text):
        return True
    *words, last = shell.words(command.text) or [""]
    if not any(re.fullmatch(_RUNS_A_SCRIPT, word.rpartition("/")[2]) for word in words):
        return True
    inner = shell.split(last)
    return len(vouched_for(inner)) == len(inner)
