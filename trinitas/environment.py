"""The variables and the working folder of whoever the code is working for.

That is normally this process. While the leading server handles a hook's event, it is that hook, which may
run in another project and with other settings. So code that an event can reach asks here, and never `os`.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path

_variables: ContextVar[Mapping[str, str]] = ContextVar("variables", default=os.environ)
_folder: ContextVar[str | None] = ContextVar("folder", default=None)


def install_command(packages: str) -> str:
    """Return the command that adds packages to the environment that Trinitas runs in."""
    from importlib.util import find_spec  # only an error needs it

    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if find_spec("pip"):  # uv's environments have none
        return f"{python} -m pip install {packages}"
    return f"uv pip install --python {python} {packages}"


@contextlib.contextmanager
def use(new_variables: Mapping[str, str], new_folder: str) -> Iterator[None]:
    """Work for a caller with these variables and this folder, in this thread alone.

    A thread that is started for that caller must run in `contextvars.copy_context()`.
    """
    old_variables, old_folder = _variables.set(new_variables), _folder.set(new_folder)
    try:
        yield
    finally:
        _variables.reset(old_variables)
        _folder.reset(old_folder)


def variables() -> Mapping[str, str]:
    """Return all variables, as a program that is started for the caller should get them."""
    return _variables.get()


def get(name: str) -> str | None:
    """Return a variable, or None if it is unset or empty."""
    return variables().get(name) or None


def folder() -> Path:
    """Return the working folder."""
    return Path(_folder.get() or os.curdir).absolute()


def home() -> Path:
    """Return the user's home folder."""
    return Path(get("USERPROFILE" if sys.platform == "win32" else "HOME") or Path.home())


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a path that may start with `~`, or be relative to the working folder, as an absolute one."""
    given = Path(path)
    expanded = home().joinpath(*given.parts[1:]) if given.parts[:1] == ("~",) else given.expanduser()
    return expanded if expanded.is_absolute() else folder() / expanded


def our_paths() -> tuple[Path, Path]:
    """Return the folder for Trinitas's data, and the path of its config file."""
    named = get("TRINITAS_HOME")
    if named and os.path.isabs(named) and not get("TRINITAS_CONFIG"):  # noqa: PTH117
        return _paths_in(named)
    if named:
        data = config = absolute(named)
    else:
        import platformdirs  # slow to import, and the installer names the folders for each hook

        folders = platformdirs.PlatformDirs("trinitas", appauthor=False)
        data, config = folders.user_data_path, folders.user_config_path
    return data, absolute(get("TRINITAS_CONFIG") or config / "config.json")


@functools.lru_cache(maxsize=8)
def _paths_in(data: str) -> tuple[Path, Path]:
    """Return `our_paths` for the usual case. One hook asks dozens of times, and paths are slow to make."""
    return Path(data), Path(data, "config.json")
