"""Read shell commands: what is worth keeping of one, and whether two are the same run."""

import difflib
import re
import shlex

LONGEST_COMMAND = 700
SLIP_LIKENESS = 0.88
_READ_CHARACTERS = 20_000

# These only look around, so their failures need no fix and their successes fix nothing.
_LOOKING = frozenset(
    """[ awk cat cd cut diff du echo fd file find grep head jq less ls printf ps pwd rg sed sleep sort stat
    tail test tr tree true type uniq wc which xargs""".split()
)
_LOOKING_IN_GIT = frozenset("blame branch diff grep log ls-files ls-tree rev-parse show status".split())
_HERE_DOCUMENT = r"(?s)<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n(.*?)(?:\n\s*\2(?=\s|$)|\Z)"
_GIT_COMMIT = r"\bgit\s+(?:-[cC]\s+\S+\s+)*commit\b"
_IN_SCRATCH_REPOSITORY = r"\bmktemp\b|\bgit init\b"
_SEPARATORS = r"&&|\|\||[;\n]"
_NOISE = r"\s*\d?>&\d|\s*\d?>\s*/dev/null"


def without_file_contents(command: str) -> str:
    """Return a command without the bodies of its here-documents, which are mostly whole files."""
    return re.sub(_HERE_DOCUMENT, r"<<\2\3 …", command[:_READ_CHARACTERS]).strip()


def steps(command: str) -> list[str]:
    """Return the parts of a command line that do something, without pipes and redirections of output."""
    found = []
    for part in re.split(_SEPARATORS, command):
        step = " ".join(re.sub(_NOISE, "", part.partition("|")[0]).split())
        if step and not step.startswith("#") and not _only_looks(step):
            found.append(step)
    return found


def is_variant(failed: str, passed: str) -> bool:
    """Return whether one step is another with a few words added, a flag dropped or a slip mended."""
    before, after = set(failed.split()), set(passed.split())
    if before <= after:
        return len(after) <= len(before) + 4
    if after <= before:
        return all(word.startswith("-") for word in before - after)
    return difflib.SequenceMatcher(None, failed[:200], passed[:200]).ratio() >= SLIP_LIKENESS


def is_check(step: str) -> bool:
    """Return whether a step tests or builds. Such a step shows a fix, and is seldom the fix itself."""
    return re.search(r"\b(tests?|pytest|lint|vet|check|build|tsc)\b|--help", step) is not None


def commit_message(command: str) -> str | None:
    """Return the message that a command line gives to `git commit`, or None if it makes none here."""
    commit = re.search(_GIT_COMMIT, command[:_READ_CHARACTERS])
    if commit is None or re.search(_IN_SCRATCH_REPOSITORY, command[: commit.start()]):
        return None
    arguments = command[commit.end() : _READ_CHARACTERS]
    document = re.search(_HERE_DOCUMENT, arguments)
    if document and not re.search(_SEPARATORS, arguments[: document.start()]):
        return without_trailers(document[4]) or None
    return without_trailers("\n\n".join(_message_options(arguments))) or None


def without_trailers(message: str) -> str:
    """Return a commit's message without the signatures and other `Key: value` lines at its end."""
    subject, *body = message.strip().splitlines() or [""]
    while body and re.match(r"\s*$|\s*[A-Z]\w*(-\w+)+: |\W*Generated with ", body[-1]):
        body.pop()
    return "\n".join([subject, *body]).strip()


def _message_options(arguments: str) -> list[str]:
    lexer = shlex.shlex(arguments, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    messages, previous = [], ""
    try:
        for word in lexer:
            if re.fullmatch(r"-[a-z]*m|--message", previous):
                messages.append(word)
            elif word.startswith("--message="):
                messages.append(word.removeprefix("--message="))
            elif word in ("&&", "||", ";", "|"):
                break
            previous = word
    except ValueError:  # a quote that is never closed
        pass
    return messages


def _only_looks(step: str) -> bool:
    program, *arguments = re.sub(r"^(\w+=\S*\s+)+", "", step).split()
    if program == "git":
        return bool(_LOOKING_IN_GIT.intersection(arguments[:3]))
    return program in _LOOKING and "-i" not in arguments[:2] * (program == "sed") and ">" not in arguments
