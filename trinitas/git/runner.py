"""Run git."""

import subprocess
from pathlib import Path

from trinitas import environment
from trinitas.errors import InvalidInput

TIMEOUT_SECONDS = 120
QUICK_SECONDS = 2.0
"""The time limit for a question about a config or a ref, on which a hook may be waiting."""


class GitFailed(InvalidInput):
    """git is missing, too slow, or could not read the repository."""


def run(
    root: Path, *arguments: str, stdin: str = "", timeout: float = TIMEOUT_SECONDS, may_miss: bool = False
) -> str:
    """Return what git prints. With `may_miss`, exit status 1, by which git says "none" or "no", is fine."""
    command = ["git", "--no-optional-locks", "-c", "core.quotePath=false", *arguments]
    return run_program(command, root, stdin, timeout, may_miss)


def ask(git_folder: Path, *arguments: str, may_miss: bool = False) -> str:
    """Return git's answer to a quick question about a repository, which may be bare."""
    named = f"--git-dir={git_folder}"
    return run(git_folder, named, *arguments, timeout=QUICK_SECONDS, may_miss=may_miss).strip()


def is_partial_clone(root: Path) -> bool:
    """Return whether a clone was made with `--filter`, and so lacks old files. We never fetch them."""
    settings = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    return bool(run(root, "config", "--get-regexp", settings, timeout=QUICK_SECONDS, may_miss=True))


def run_program(
    command: list[str], folder: Path, stdin: str = "", timeout: float = QUICK_SECONDS, may_miss: bool = False
) -> str:
    """Run git, or the ssh that it uses, with the caller's variables. Return what it prints."""
    variables = {**environment.variables(), "GIT_NO_LAZY_FETCH": "1"}  # or a partial clone would download
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            input=stdin.encode(errors="replace"),
            capture_output=True,
            timeout=timeout,
            env=variables,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitFailed(f"{command[0]} could not be run: {error}") from None
    if done.returncode and not (may_miss and done.returncode == 1):
        raise GitFailed(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")
