"""The base class of every host. Its defaults are what most hosts do."""

import contextlib
import shutil
import sys
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from trinitas import environment
from trinitas.events.readers.base import TranscriptReader
from trinitas.files import commented_json, compressed, json_values, text_files
from trinitas.files.json_fields import object_in
from trinitas.hosts.hook_protocol import HookProtocol
from trinitas.results.budget import Json


class Paths(msgspec.Struct, frozen=True):
    """Where a host keeps its config. A path is None if we install nothing of that kind there."""

    servers: Path | str | None = None
    hooks: Path | str | None = None
    skills: Path | str | None = None


class PastSession(msgspec.Struct, frozen=True):
    """A session in a host's history."""

    path: Path
    folder: str | None = None
    """Where the agent worked, if the transcript itself does not say."""
    id: str | None = None
    """Set if its entries come from `Host.entries_of`, as those in a database do."""
    started: str | None = None
    """When it began, if that is known unread. It is then read only for the project that it began in."""
    results: Path | None = None
    """A second file, which has its tools' results."""
    is_scripted: bool = False
    """Whether the files around it show that it is a one-shot run."""
    problem: str | None = None
    """Why `learn` must skip it."""

    @classmethod
    def of_chat(cls, path: Path, folder: str | None, id: str, **fields: Any) -> "PastSession":
        """Return a chat whose entries do not name its folder. Without one, no opt-out can be checked."""
        if folder and "\0" not in folder and Path(folder).is_absolute():
            return cls(path, folder, id, **fields)
        return cls(path, None, id, problem=f"Nothing shows which project chat {id} belongs to.", **fields)


class Host:
    """A program that agents run in. A subclass overrides what differs from these defaults."""

    name = "Unknown host"
    aliases: tuple[str, ...] = ()
    """Other names that the command line accepts for it."""
    program: str | None = None
    """Its executable, which is looked for on the PATH."""
    project_paths = Paths()
    """Relative to a project's root."""

    json_extras: tuple[str, ...] = ()
    """Those of `commented_json.EXTRAS` that its JSON files may have."""
    servers_key = "mcpServers"
    """The key under which its config lists MCP servers."""
    server_fields: Mapping[str, Any] = {}
    """Extra fields that our server's entry needs."""
    server_env: Mapping[str, str] = {}
    """Extra environment variables that our server needs."""

    hook_protocol = HookProtocol()
    has_plugin = False
    """Whether its hooks file is a script of ours, instead of entries in its config."""
    runs_hooks_of: tuple[str, ...] = ()
    """The other hosts whose hooks it runs too, the best fit first."""
    looks_for_config_in_root = False
    """Whether it finds a project's config when it is started in one of the project's subfolders."""
    transcript_reader: type[TranscriptReader] | None = None
    """None if we cannot read its transcripts. Hooks then record what their own input carries."""
    chat_reader: type[TranscriptReader] | None = None
    """The reader of a history that hooks and import cannot use, since it is spread over several files."""
    loaded_instructions: tuple[str, ...] = ()
    """The instruction files and folders that it gives its model by itself, which hooks need not repeat."""

    def __init__(self, id: str, project: Path | None = None) -> None:
        """With `project`, the config files are that project's instead of the user's."""
        self.id = id
        self._project = project

    def loads(self, path: str, root: Path) -> bool:
        """Return whether it reads an instruction file by itself. The path is from a project's root."""
        if any(path.startswith(name) or path.endswith(f"/{name}") for name in self.loaded_instructions):
            return True
        for name in self.loaded_instructions:  # one file may include another, or be a link to it
            with contextlib.suppress(OSError):
                file = root / name
                if f"@{path}".encode() in file.read_bytes() or file.samefile(root / path):
                    return True
        return False

    def has_instructions(self, root: Path) -> bool:
        """Return whether a project has an instruction file that it reads by itself."""
        in_a_folder = ("rules", "CLAUDE.md", "copilot-instructions.md")
        return any(
            (root / name / file).exists()
            for name in self.loaded_instructions
            for file in (in_a_folder if name.endswith("/") else ("",))
        )

    @property
    def history_reader(self) -> type[TranscriptReader] | None:
        """The reader of its past sessions."""
        return self.transcript_reader or self.chat_reader

    def past_sessions(self) -> Iterator[PastSession]:
        """Yield the sessions that it has kept, without those of subagents where the path tells."""
        return iter(())

    def entries_of(self, session: PastSession) -> Iterator[Json | json_values.Problem]:
        """Yield the entries of a past session that has an `id`."""
        return iter(())

    def numbered_entries(self, session: PastSession) -> Generator[json_values.Value, None, None]:
        """Yield the entries of a past session, from its file or its database, each with its place."""
        if session.id:
            yield from json_values.numbered(self.entries_of(session))
            return
        with session.path.open("rb") as file:
            text = text_files.reader(compressed.unpacked(session.path.name, file))
            yield from json_values.values(text, named_as_lines=".jsonl" in session.path.suffixes)

    def our_server(self) -> Json | None:
        """Return our server's entry as its config has it, or None if that has none or cannot be read."""
        with contextlib.suppress(OSError, ValueError):
            if file := self.servers_file:
                text = text_files.decode(file.read_bytes(), "replace")
                config = _toml(text) if file.suffix == ".toml" else commented_json.loads(text)
                servers = object_in(config, self.servers_key)
                return object_in(servers, "trinitas") if "trinitas" in servers else None
        return None

    def written_entry(self, entry: Json) -> Json:
        """Return a server's entry in the form that its config has. The usual is `command`, `args`, `env`."""
        return entry

    def usual_entry(self, written: Json) -> Json:
        """Return a server's entry from its config in the usual form."""
        return written

    def user_paths(self) -> Paths:
        """Return the absolute paths of the user's own config."""
        return Paths()

    def install_markers(self) -> list[Path]:
        """Return the paths whose existence shows that the host is installed."""
        return []

    def hook_arguments(self) -> list[str]:
        """Return the arguments that tell `trinitas hook` which host is calling."""
        return ["--host", self.id]

    def is_installed(self) -> bool:
        """Return whether the host is on this machine."""
        if any(path.exists() for path in self.install_markers()):
            return True
        return self.program is not None and shutil.which(self.program) is not None

    @property
    def servers_file(self) -> Path | None:
        return self._absolute(self._paths().servers)

    @property
    def hooks_file(self) -> Path | None:
        return self._absolute(self._paths().hooks)

    @property
    def skills_folder(self) -> Path | None:
        return self._absolute(self._paths().skills)

    def _paths(self) -> Paths:
        return self.project_paths if self._project else self.user_paths()

    def _absolute(self, path: Path | str | None) -> Path | None:
        if path is None:
            return None
        return self._project / path if self._project else Path(path)


def _toml(text: str) -> Json:
    import tomllib  # every hook imports this module, and few need that one

    return tomllib.loads(text)


def app_config_folder() -> Path:
    """Return the folder where desktop applications keep their settings on this system."""
    system = sys.platform  # through a variable, so that mypy checks every branch
    if system == "darwin":
        return environment.home() / "Library/Application Support"
    if system == "win32":
        return Path(environment.get("APPDATA") or environment.home() / "AppData/Roaming")
    return Path(environment.get("XDG_CONFIG_HOME") or environment.home() / ".config")
