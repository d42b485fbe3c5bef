"""What all agents have in common: one headless run for each prompt, which it gets on standard input.

Prompts hold text that anyone may have written. So a run has no tools, hooks or MCP servers, and starts in a
folder of ours, where there is no project to read.
"""

import abc
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec

from trinitas.errors import InvalidInput
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.orchestrator.agents.processes import Processes
from trinitas.orchestrator.completions import AttemptFailed, Messages, Reply, StoppedEarly
from trinitas.settings import Settings

INSTRUCTIONS = (
    "You answer one request from Trinitas, a memory for coding agents. It comes as messages, each under its "
    "role in brackets. You have no tools. Reply to the last message, in exactly the form that is asked for."
)
ERROR_CHARACTERS = 250
_SESSION_VARIABLES = ("TRINITAS_", "CLAUDECODE", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID")
"""The starts of the variables that belong to the calling session, and that a run must not inherit."""

T = TypeVar("T")


class Run:
    """The programs that are started for one prompt. They share a time limit and a scratch folder."""

    def __init__(
        self, processes: Processes, program: str, folder: Path, scratch: Path, timeout: float
    ) -> None:
        self._processes = processes
        self.scratch = scratch
        self._program = program
        self._folder = folder
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout

    def start(
        self, arguments: Sequence[str], stdin: str = "", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run the agent's program to its end. Raise `AttemptFailed` if it cannot start, or is too slow."""
        variables = self._environment() | dict(env or {})
        with self._processes.start([self._program, *arguments], self._folder, variables) as process:
            try:
                output, errors = process.communicate(stdin.encode(), self._deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                cause = f"no answer in {self._timeout:g} s. TRINITAS_ORCHESTRATOR_TIMEOUT gives it longer."
                raise AttemptFailed(cause, retryable=False) from None
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def _environment(self) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_SESSION_VARIABLES)}
        # An administrator's hooks and servers run whatever the flags say, and may be ours.
        env |= {"TRINITAS_HOOKS": "off", "TRINITAS_PIPELINE": "noop", "PWD": str(self._folder)}
        # Agents write error reports that quote the prompt into the temporary folder.
        return env | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.scratch))


class Agent(abc.ABC):
    """A coding agent's program. It is safe to share between threads."""

    name: ClassVar[str]
    """The name of its program, and its value for the `orchestrator_agent` setting."""

    def __init__(self, settings: Settings, price: tuple[float, float]) -> None:
        """Raise `InvalidInput` if the program is not installed."""
        wanted = settings.orchestrator_agent_program or self.name
        program = shutil.which(str(Path(wanted).expanduser()))  # on Windows, Python 3.11 takes no Path
        if program is None:
            raise InvalidInput(
                f"The program {wanted} was not found. Install it, or put its path in "
                "TRINITAS_ORCHESTRATOR_AGENT_PROGRAM."
            )
        self._program = str(Path(program).absolute())
        self.chosen_model = settings.orchestrator_agent_model
        self.model = self.chosen_model or self.name
        self.per_minute = settings.orchestrator_rpm
        self.price = price
        self.folder = Path(settings.home, "agents", self.name)
        self.processes = Processes()

    def __str__(self) -> str:
        return f"{self.name} with {self.chosen_model}" if self.chosen_model else self.name

    def request(self, messages: Messages, timeout: float) -> Reply:
        """Return the agent's reply. Raise `AttemptFailed` if there is none within `timeout` seconds."""
        # Starting with a role, the text cannot be taken for one of the agent's slash commands.
        prompt = "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)
        try:
            make_folder(self.folder)
            self._write(".trinitas-no-hooks", "")  # so that `learn` skips any transcript that is left behind
            with tempfile.TemporaryDirectory(prefix="trinitas-", ignore_cleanup_errors=True) as scratch:
                return self._ask(
                    Run(self.processes, self._program, self.folder, Path(scratch), timeout), prompt
                )
        except OSError as error:
            raise AttemptFailed(str(error), retryable=False) from None

    @abc.abstractmethod
    def _ask(self, run: Run, prompt: str) -> Reply:
        """Run the agent on a prompt, and return its reply."""

    def _model_arguments(self) -> list[str]:
        return [f"--model={self.chosen_model}"] if self.chosen_model else []

    def _write(self, name: str, text: str) -> Path:
        """Make sure that a file in the working folder has this text, and return its path."""
        path = self.folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            with atomic_write(path) as file:
                file.write(text.encode())
        return path


def decode(done: subprocess.CompletedProcess[bytes], shape: type[T]) -> T:
    """Return a program's JSON output. If it has another shape, raise with what the program said."""
    try:
        return msgspec.json.decode(done.stdout, type=shape)
    except (msgspec.DecodeError, UnicodeError):
        raise failure(done) from None


def failure(done: subprocess.CompletedProcess[bytes], reason: str | None = None) -> AttemptFailed:
    """Return the error for a run that gave no answer. Agents retry by themselves, so it is final."""
    said = reason or (done.stderr or done.stdout).decode(errors="replace").strip()[-ERROR_CHARACTERS:]
    if "output token maximum" in said or "reason: max_output_tokens" in said:  # Claude Code's, and Codex's
        return StoppedEarly(f"the answer was cut off: {said}", retryable=False)
    return AttemptFailed(f"it gave no answer (exit code {done.returncode}): {said}", retryable=False)
