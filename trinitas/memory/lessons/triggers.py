"""When a lesson applies: the value of `when`, and the files, commands and prompts that it matches."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any, Literal, NamedTuple, get_args

from trinitas.errors import InvalidInput
from trinitas.memory import validation
from trinitas.text import shell, words

Kind = Literal["always", "file", "command", "topic", "finish"]

FORMS = "always, file:GLOB, command:PREFIX, topic:WORDS or finish"
WHEN = "when"
"""The key in a lesson's `details`. Without it, the lesson always applies."""
_WITH_A_VALUE = ("file", "command", "topic")

# What may stand before a command's program: a keyword, an option, or a program that runs another.
_LEAD_IN = re.compile(
    r"(if|then|elif|else|while|until|do|!|\{|-\S+|\d+[smh]?|sudo|env|time|timeout|nohup|exec|xargs"
    r"|npx|bunx|uvx|uv|poetry|pipenv|bundle|pnpm|yarn|run|python[\d.]*)"
)
_SHELLS = ("sh", "bash", "zsh", "pwsh", "powershell")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "-R", "--repo", "--git-dir", "--work-tree", "--filter", "--prefix")
_MOST_LEAD_INS = 12
_LONG_STEM = 6
_EVERYDAY_WORDS = ("add", "exec", "get", "go", "make", "new", "run", "set")
_CLOSING_WORK = (["git", "commit"], ["git", "push"], ["gh", "pr"], ["glab", "mr"])


class Trigger(NamedTuple):
    """A parsed `when`. `value` is its glob, prefix or words."""

    kind: Kind
    value: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.value}" if self.value else self.kind

    def matches_file(self, path: str) -> bool:
        """Return whether it is for a file, given its path from the project's root."""
        if self.kind != "file":
            return False
        from pathspec import GitIgnoreSpec  # slow to import

        globs = [glob.strip().removeprefix("./") for glob in _globs(self.value.replace("\\", "/"))]
        with contextlib.suppress(ValueError, re.error):  # a glob that cannot be read matches nothing
            return GitIgnoreSpec.from_lines(globs).match_file(path.replace("\\", "/"))
        return False

    def matches_command(self, line: str) -> bool:
        """Return whether any command of a shell line starts with its words. Options may stand anywhere."""
        return any(
            plain[: len(prefix)] == prefix and wanted <= options
            for prefix, wanted in self._prefixes()
            for plain, options in _commands_in(line)
        )

    def matches_prompt(self, prompt: set[str]) -> bool:
        """Return whether a prompt, as `terms_of` gives it, is on its topic or asks for its command."""
        if self.kind == "topic":
            topics = filter(None, map(_stems, self.value.split(",")))
            return any(sum(_is_in(prompt, stem) for stem in one) >= min(len(one), 2) for one in topics)
        for (program, *arguments), _ in self._prefixes():
            telling = [word for word in (*arguments, program) if word not in _EVERYDAY_WORDS]
            if telling and (wanted := _stems(telling[0])) and wanted <= prompt:
                return True
        return False

    @property
    def closes_work(self) -> bool:
        """Whether it is for the end of a task: finishing, or a command that hands the work over."""
        return self.kind == "finish" or any(prefix[:2] in _CLOSING_WORK for prefix, _ in self._prefixes())

    def _prefixes(self) -> list[tuple[list[str], set[str]]]:
        prefixes = self.value.split(",") if self.kind == "command" else []
        return [_parts_of(found) for one in prefixes if (found := shell.words(one.strip("`*: ")))]


ALWAYS = Trigger("always")


def parse(when: object) -> Trigger:
    """Return the trigger that a `when` names. None and "" mean always."""
    name, _, value = (validation.optional_name(when, WHEN) or "always").partition(":")
    for kind in get_args(Kind):
        if kind == name.strip().lower() and (kind in _WITH_A_VALUE) == bool(value.strip()):
            return Trigger(kind, " ".join(value.split()))
    raise InvalidInput(f"when must be {FORMS}, not {str(when)[:60]!r}.")


def in_details(details: dict[str, Any]) -> Trigger:
    """Return a stored lesson's trigger. One that came in an import and cannot be read means always."""
    try:
        return parse(details.get(WHEN))
    except InvalidInput:
        return ALWAYS


def set_in(details: dict[str, Any], trigger: Trigger) -> dict[str, Any]:
    """Return a lesson's `details` with another trigger."""
    others = {name: value for name, value in details.items() if name != WHEN}
    return others if trigger == ALWAYS else others | {WHEN: str(trigger)}


def terms_of(text: str) -> set[str]:
    """Return the stems of a text's words. A pull request is there under both its names."""
    found, spelt_out = _stems(text), {"pull", "request"}
    return found | spelt_out | {"pr"} if "pr" in found or spelt_out <= found else found


def _stems(text: str) -> set[str]:
    # The stemmer makes "deploi" of "deploy", and "deploy" of "deployment".
    return {re.sub("y$", "i", term) for term in words.significant_terms(text)}


def _is_in(prompt: set[str], stem: str) -> bool:
    """Return whether a prompt has a word, perhaps with an ending that the English stemmer does not know."""
    start = stem if stem.isascii() else stem[:-1]
    return stem in prompt or (len(stem) >= _LONG_STEM and any(term.startswith(start) for term in prompt))


def _globs(value: str) -> list[str]:
    """Return each glob of a list such as `*.sql, src/*.{ts,tsx}`."""
    globs = []
    for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", value):
        braces = re.fullmatch(r"(.*)\{(.*)\}(.*)", glob)
        globs += [braces[1] + one + braces[3] for one in braces[2].split(",")] if braces else [glob]
    return globs


def _commands_in(line: str, *, is_nested: bool = False) -> Iterator[tuple[list[str], set[str]]]:
    """Yield the parts of each command of a shell line, with and without what leads in to it."""
    for command in shell.split(line):
        found = shell.words(command.text)
        for start, word in enumerate(found[:_MOST_LEAD_INS]):
            plain, options = _parts_of(found[start:])
            yield plain, options
            if plain[0] in _SHELLS and options and not is_nested:
                yield from _commands_in(found[-1], is_nested=True)
            if not (_LEAD_IN.fullmatch(plain[0]) or re.match(r"\w+=", word)):
                break


def _parts_of(command: list[str]) -> tuple[list[str], set[str]]:
    """Return a command's program and plain arguments, and its options."""
    plain, options = [PureWindowsPath(command[0]).name.removesuffix(".exe")], set()
    for previous, word in itertools.pairwise(command):
        if word.startswith("-"):
            options |= {word, word.partition("=")[0]}
        elif previous not in _OPTIONS_WITH_A_VALUE:
            plain.append(word)
    return plain, options
