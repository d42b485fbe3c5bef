"""Find a project's instruction files that are near copies, so that its agents follow different rules."""

import contextlib
import difflib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from trinitas.files import markdown, text_files
from trinitas.git import runner
from trinitas.install.checks import Check
from trinitas.mirrors import places

LEAST_LIKENESS = 0.3
LEAST_SHARED = 3
MOST_BYTES = 2**20
_HOST_NAME = r"\b(claude|gemini|codex|(github )?copilot|cursor|opencode|agents)( code| cli)?\b"
_END_OF_SENTENCE = r"(?<=[.!?:])\s|[。！？]|\n(?![ \t]*[^\W\d])|(?m:^#.*)"
_FIX = (
    "Merge what should hold for all into one file, such as AGENTS.md. Make the others links to it, or have "
    "CLAUDE.md and GEMINI.md import it with the line `@AGENTS.md`."
)


def check(root: Path) -> Iterator[Check]:
    """Yield a warning for each folder whose instruction files have drifted apart."""
    for _, files in itertools.groupby(sorted(_files_in(root), key=_place_of), lambda one: _place_of(one)[0]):
        texts = {file: _text_of(root / file) for file in files}
        sentences = {file: _sentences_in(text) for file, text in texts.items()}
        findings = []
        for one, other in itertools.combinations(texts, 2):
            ours, theirs = sentences[one], sentences[other]
            shared = len(ours & theirs)
            if shared < LEAST_SHARED or ours == theirs or _belong_together(one, other, texts):
                continue
            # Unlike `ratio`, this takes linear time, and a moved section is no difference to it.
            if difflib.SequenceMatcher(None, list(ours), list(theirs)).quick_ratio() >= LEAST_LIKENESS:
                findings.append(
                    f"{one} and {other} share {shared:,} sentences, but the first has "
                    f"{len(ours) - shared:,} of its own and the second {len(theirs) - shared:,}."
                )
        if findings:
            yield Check("instructions", "warning", " ".join(["Copies have drifted apart.", *findings]), _FIX)


def _files_in(root: Path) -> set[str]:
    """Return the project's own instruction files, also those that git ignores in the usual places."""
    files = places.in_known_places(root, [])
    with contextlib.suppress(runner.GitFailed):
        files += runner.run(root, "ls-files", "-z", "*.md", "*.mdc", "*.cursorrules").split("\0")
    return set(filter(places.Ownership(root).is_own, filter(places.is_instructions, files)))


def _place_of(file: str) -> tuple[str, str]:
    """Return the folder that a file gives instructions for, and then the file, to sort by."""
    return places.parent_of(file).removesuffix(".claude").rstrip("/"), file


def _text_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return markdown.split(text_files.decode(file.read(MOST_BYTES), "replace"))[1]
    return ""


def _sentences_in(text: str) -> set[str]:
    """Return the words of each sentence, item or line of code. Headings and hosts' names may differ."""
    parts = re.split(_END_OF_SENTENCE, re.sub(_HOST_NAME, "host", text.casefold()))
    return {" ".join(re.findall(r"\w+", part or "")) for part in parts} - {""}


def _belong_together(one: str, other: str, texts: dict[str, str]) -> bool:
    """Return whether a host reads both files: they are in its folder of rules, or one imports the other."""
    if "/rules/" in one and one.partition("/rules/")[0] == other.partition("/rules/")[0]:
        return True
    pairs = ((one, other), (other, one))
    return any(re.search(rf"(?<!\S)@(\S*/)?{re.escape(Path(b).name)}\b", texts[a]) for a, b in pairs)
