"""Read shell commands: what is worth keeping of one, and what it does."""

import itertools
import re

from trinitas.text import shell

LONGEST_COMMAND = 700

# These only look around, so their failures need no fix and their successes fix nothing.
_LOOKING = frozenset(
    """[ awk cat cd cut diff du echo fd file find grep head jq less ls printf ps pwd rg sed sleep sort stat
    tail test tr tree true type uniq wc which xargs""".split()
)
# These only steer the script, or print.
_STEERING = frozenset(
    """: ! [[ { } done esac exit false fi for popd pushd set wait
    Get-ChildItem Get-Content Select-String Set-Location Write-Host Write-Output""".split()
)
_KEYWORDS = r"^(?:(?:if|then|elif|else|while|until|do|!|\{) )+"
_PREPARING = r"(export|unset|source|\.|mkdir) |\$?[\w:]+ ?= ?[^\s(`]*$|\d?>"
_LOOKING_IN_GIT = frozenset("blame branch diff grep log ls-files ls-tree rev-parse show status".split())
_ASKING_A_SERVER = r"(gh|glab) (api|search|\w+ (view|list|diff|checks|status))\b|curl "
_SENDING = r" (-[XfFdT]|--(method|request|(raw-)?field|input|data|form|json [\"'{@]|upload))"
_PRINTING = (
    r"(?s)\b(?P<program>echo|printf) "
    r"""(?P<text>(?:'[^']*'?|"(?:[^"\\]|\\.)*"?|[^'"\n;&|>])*)"""
    r"(?P<into_file>>(?!&)|\|\s*(?:sudo )?tee\b)?"
)
_GIT_COMMIT = r"\bgit\s+(?:-[cC]\s+\S+\s+){0,8}commit(?![\w-])"
_IN_SCRATCH_REPOSITORY = r"\bmktemp\b|\bgit init\b"
_GIT_SWITCH = r"git (?:switch(?: -[qcC])*|checkout(?: -q)? -[bB](?: -q)?) ([\w./][\w./-]*)(?: \S+)?"
_BRANCH_IN_OUTPUT = (
    r"(?m)^Switched to (?:a new |and reset )?branch '(\S+)'"
    r"|^\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,40}\] "
)
_CHECKING = r"\b(tests?|(py|vi|unit)test|jest|mocha|rspec|\w*lint|mypy|vet|check|build|tsc)\b|--help"
_NOISE = r"\\\n|\s?\d?>&\d|\s?\d?>\s*/dev/null"
_OTHERS_THAT_COMPLAIN = ("bash", "sh", "zsh", "(eval)", "error", "fatal", "usage")


def without_file_contents(command: str) -> str:
    """Return a command without its here-documents' bodies, or the lines that it prints into a file."""
    return re.sub(_PRINTING, _without_printed_lines, shell.without_documents(command)).strip()


def complaints(output: str) -> str:
    """Return the error messages of commands that only look around. The rest is what they looked at."""
    speakers = _LOOKING.union(_OTHERS_THAT_COMPLAIN)
    lines = output.splitlines()
    return "\n".join(line for line in lines if line.partition(":")[0].rpartition("/")[2] in speakers)


def steps(command: str) -> list[str]:
    """Return the parts of a command line that do something, without pipes and redirections of output."""
    return list(filter(None, map(step_of, shell.split(command))))


def step_of(part: shell.Command) -> str:
    """Return what one command of a line does, or "" if it only looks around or reads a pipe."""
    step = re.sub(_KEYWORDS, "", " ".join(re.sub(_NOISE, "", part.text).split()))
    return step if step and not part.is_piped and not _only_looks(step) else ""


def only_looks(command: str) -> bool:
    """Return whether a command line changes nothing and checks nothing, here or on a server."""
    return all(re.match(_ASKING_A_SERVER, step) and not re.search(_SENDING, step) for step in steps(command))


def only_prepares(step: str) -> bool:
    """Return whether a step only sets a variable or writes a file, so that its own status does not matter."""
    return re.match(_PREPARING, step) is not None or step.partition(" ")[0] in _LOOKING


def is_check(step: str) -> bool:
    """Return whether a step tests or builds. Such a step shows a fix, and is seldom the fix itself."""
    return re.search(_CHECKING, step) is not None and not step.startswith(("git ", "gh "))


def commit_message(command: str) -> str | None:
    """Return the message that a command line gives to `git commit`, or None if it makes none here."""
    for part in shell.split(command) if "commit" in command else ():
        commit = re.search(_GIT_COMMIT, part.text)
        if re.search(_IN_SCRATCH_REPOSITORY, part.text[: commit.start() if commit else None]):
            return None
        if commit and not part.text.startswith(("echo ", "printf ", "grep ", "rg ")):
            if "--dry-run" in shell.words(part.text):
                continue
            messages = part.documents[-1:] or _message_options(part.text[commit.end() :])
            return without_trailers("\n\n".join(messages)) or None
    return None


def is_commit(step: str) -> bool:
    """Return whether a step runs `git commit`."""
    return re.search(_GIT_COMMIT, step) is not None


def branch_after(command: str, output: str, folder: str | None, *, failed: bool) -> str | None:
    """Return the branch that a command left checked out in `folder`, or None if it does not show that."""
    script = shell.without_documents(command) if "git " in command else ""
    if not re.search(r"\bgit (checkout|switch|commit)\b", script):
        return None
    visited = re.findall(r"""\b(?:cd|pushd|git -C) +["']?([^"';&|\n]+)""", script)
    if re.search(_IN_SCRATCH_REPOSITORY, script) or any(path.strip() != folder for path in visited):
        return None
    reported = ["".join(groups) for groups in re.findall(_BRANCH_IN_OUTPUT, output[: shell.READ_CHARACTERS])]
    if reported or failed:
        return reported[-1] if reported else None
    switches = [step for step in steps(script) if step.startswith(("git switch ", "git checkout "))]
    quiet_switch = re.fullmatch(_GIT_SWITCH, switches[-1]) if switches else None
    return quiet_switch[1] if quiet_switch else None


def without_trailers(message: str) -> str:
    """Return a commit's message without the signatures and other `Key: value` lines at its end."""
    subject, *body = message.strip().splitlines() or [""]
    while body and re.match(r"\s*$|\s*[A-Z]\w*(-\w+)+: |\W*Generated with ", body[-1]):
        body.pop()
    return "\n".join([subject, *body]).strip()


def _without_printed_lines(printing: re.Match[str]) -> str:
    has_several_lines = re.search(r"(\n|\\n)[^'\"]", printing["text"])
    if printing["into_file"] and has_several_lines:
        return f"{printing['program']} … {printing['into_file']}"
    return printing[0]


def _message_options(arguments: str) -> list[str]:
    """Return the values of `-m`. More commands follow the arguments if the commit is inside a quote."""
    messages, previous = [], ""
    for word in shell.words(shell.split(f"commit{arguments}")[0].text):
        if re.fullmatch(r"-[a-z]*m|--message", previous):
            messages.append(word)
        elif word.startswith("--message="):
            messages.append(word.removeprefix("--message="))
        previous = word
    return messages


def _only_looks(step: str) -> bool:
    words = itertools.dropwhile(lambda word: re.match(r"\w+=", word), shell.words(step))
    program, *arguments = list(words) or [""]
    if program == "git":
        return bool(_LOOKING_IN_GIT.intersection(arguments[:3]))
    edits_in_place = program == "sed" and any(word.startswith("-i") for word in arguments[:2])
    return (
        (program in _LOOKING or program in _STEERING)
        and not edits_in_place
        and {">", ">>"}.isdisjoint(arguments)
    )
