"""Who a memory is from, and how that is told to whoever asks. `docs/memory.md` describes the four authors.

`Record.author` says what kind of writer it had, and `Record.token_name` whose that writer was. Each door to
the store allows an author, and lowers any better one that a caller claims.
"""

from typing import Literal, Protocol, get_args

from trinitas import environment

Author = Literal["user", "agent", "tool", "repository"]
"""From the most trusted to the least."""

TEAM = "team"
"""The origin of what was read from a team's folder."""
REPOSITORY_ORIGINS = (TEAM, "repository", "git")
"""The origins of shared files, of learnt files and of learnt commits."""
FILE_ORIGINS = ("vault", "markdown")
"""The origins of notes that were read from files, which anybody may have written."""
OWNER = "owner"
"""The name of the owner's token. What was stored with no token is the owner's too."""
PERSON_PREFIX = "user:"
"""Starts a person's `token_name`, so that nobody can pass for the owner by choosing that as a name."""
COMMAND = "trinitas-cli"
"""The client of what a command stores."""
USERS_COMMAND = f"{COMMAND} (user)"
"""What a command that the user has typed calls itself, to a team's server."""

AGENT_VARIABLES = (
    *("AI_AGENT", "CLAUDECODE", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("CODEX_THREAD_ID", "COPILOT_AGENT", "COPILOT_CLI", "CURSOR_AGENT", "GEMINI_CLI", "OPENCODE"),
)
"""Hosts set one of these for the commands that their agents run."""


class Writer(Protocol):
    """A caller's scope, or a record: whatever says who writes."""

    @property
    def author(self) -> Author: ...

    @property
    def token_name(self) -> str | None: ...


def least(*authors: Author) -> Author:
    """Return the least trusted of some authors."""
    return max(authors, key=get_args(Author).index)


def of_this_process() -> Author:
    """Return who runs this command or program: the user, or an agent through its shell."""
    return "agent" if any(map(environment.get, AGENT_VARIABLES)) else "user"


def client_name(client: str | None, author: Author) -> str:
    """Return the name under which a client's request goes to a team's server. No host passes for the user."""
    if author == "user":
        return USERS_COMMAND
    return client if client and client != USERS_COMMAND else "mcp"


def person_of(writer: Writer) -> str:
    """Return the name of the person or token that a writer works for."""
    return writer.token_name or OWNER


def is_own(memory: Writer, reader: Writer) -> bool:
    """Return whether a memory is from the reader or their agents and tools, and not from other people."""
    return memory.author != "repository" and person_of(memory) == person_of(reader)
