"""Tell a script from a person in the sessions of Claude Code's TypeScript SDK, which both of them use.

A program may mark a prompt as a person's, but many editors do not. So there is a second sign: Claude Code
offers the tools that ask the user only if the program can answer them, and it writes its tools down.
"""

from trinitas.files.json_fields import object_in, objects_in, string_in
from trinitas.results.budget import Json

ENTRYPOINT = "sdk-ts"
_ASKING_TOOLS = ("AskUserQuestion", "ExitPlanMode")


class SdkRuns:
    """Finds the entries of the runs in which nobody could be asked."""

    def __init__(self) -> None:
        self._run = ["", ""]
        """The session and the entry point of the last entry that named them."""
        self._can_ask: bool | None = None
        """None until the transcript shows it, which those of older versions never do."""
        self._has_a_persons_prompt = False
        self._undecided: list[str] = []
        self._scripted: set[str] = set()

    def add(self, entry: Json, location: str) -> None:
        """Take in a transcript's next entry."""
        if entry.get("isSidechain"):
            return
        run = [string_in(entry, "sessionId"), string_in(entry, "entrypoint")]
        if run[1] and run != self._run:
            self._decide()
            self._run, self._has_a_persons_prompt = run, False
        if self._run[1] == ENTRYPOINT:
            self._undecided.append(location)
            self._has_a_persons_prompt |= object_in(entry, "origin").get("kind") == "human"
        attachment = object_in(entry, "attachment")
        if attachment.get("type") == "deferred_tools_delta":
            self._note_deferred_tools(attachment)
        elif attachment.get("type") == "prompt_snapshot" or entry.get("type") == "api-request-shape":
            self._note_tools(attachment or object_in(entry, "shape"))

    def take_scripted(self) -> set[str]:
        """Return the locations of a script's entries since the last call. A run's tools follow its prompt."""
        self._decide()
        scripted, self._scripted = self._scripted, set()
        return scripted

    def checkpoint(self) -> Json:
        return {"run": self._run, "can_ask": self._can_ask, "has_a_person": self._has_a_persons_prompt}

    def resume(self, checkpoint: Json) -> None:
        self._run, self._can_ask = checkpoint.get("run", self._run), checkpoint.get("can_ask")
        self._has_a_persons_prompt = checkpoint.get("has_a_person") is True

    def _decide(self) -> None:
        if self._can_ask is False and not self._has_a_persons_prompt:
            self._scripted.update(self._undecided)
        self._undecided = []

    def _note_deferred_tools(self, change: Json) -> None:
        added, removed = (
            names if isinstance(names := change.get(key), list) else []
            for key in ("addedNames", "removedNames")
        )
        if any(name in added for name in _ASKING_TOOLS):
            self._can_ask = True
        elif "ExitPlanMode" in removed or "EnterWorktree" in added:  # a list of MCP tools alone shows nothing
            self._can_ask = False

    def _note_tools(self, request: Json) -> None:
        names = [tool.get("name") for tool in objects_in(request.get("tools"))]
        if any(name in names for name in _ASKING_TOOLS):
            self._can_ask = True
        # `ToolSearch` stands for tools that are not listed. A later request may be for a title or the like.
        elif "tools" in request and "ToolSearch" not in names and self._can_ask is None:
            self._can_ask = False
