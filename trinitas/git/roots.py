"""Find the project among the folders that an MCP client has open, which the protocol calls its roots."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from trinitas import environment
from trinitas.git import folders, project
from trinitas.git.project import Project


def are_needed(here: Project | None) -> bool:
    """Return whether only the client can say which project this process serves.

    `here` is the project around the working folder. VS Code starts a user's servers in the home folder,
    which is not the project even if the user keeps it in git.
    """
    if environment.absolute(environment.get("CLAUDE_PROJECT_DIR") or os.devnull).is_dir():
        return False
    return here is None or here.git_folder is None or here.root == folders.home()


def project_in(uris: Iterable[str]) -> Project | None:
    """Return the project of the first root on this machine, or of the first that has git if any has."""
    local = local_folders(uris)
    local.sort(key=lambda folder: project.root_around(folder) is None)
    return next(filter(None, map(project.around, local)), None)


def local_folders(uris: Iterable[str]) -> list[str]:
    """Return the folders of the roots that are on this machine."""
    return [path for path in map(path_of, uris) if path and os.path.exists(path)]  # noqa: PTH110


def path_of(uri: str) -> str | None:
    """Return the path that a `file:` URI names on this machine, whether or not anything is there."""
    from urllib.request import url2pathname  # slow to import

    try:
        parts = urlsplit(uri)
        # VS Code escapes a drive's colon, and before 3.13 Python then sees no drive.
        path = Path(url2pathname(re.sub(r"(?i)^(/[a-z])%3A", r"\1:", parts.path)))
        is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
        return str(path) if is_local and path.is_absolute() else None
    except (ValueError, OSError):
        return None
