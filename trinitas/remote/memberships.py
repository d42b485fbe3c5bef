"""Which projects have joined a team's server. Only `of_project` says which one a project uses.

The choice is in a file of the data folder, by the project's name on this machine. So it holds in every clone
and after a move, no repository can supply it, and restoring a database does not change it.
"""

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.events import spool
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.git.project import Project
from trinitas.remote.credentials import LOCK_SECONDS, Credentials
from trinitas.settings import Settings

FOR_THE_AGENT = "Tell the user that no project uses their team's server now. {}"
"""What a briefing says before the step that `advice_on` gives."""


class Membership(msgspec.Struct, frozen=True, omit_defaults=True):
    """A project's place on a team's server."""

    url: str
    ns: str | None = None
    """The namespace there, if the user set one. Otherwise the project's remote names it."""
    shared_name: str = ""
    """What other machines called the project when it joined."""
    folder: str = ""
    """Where it was then. This is only shown."""
    former_urls: tuple[str, ...] = ()
    """The addresses that it used before. What hooks kept from those is noted under them."""
    is_by_hand: bool = False
    """Whether it comes from a hand-written `--url`, and holds for one process alone."""


def file(settings: Settings) -> Path:
    """Return the file that lists the projects that have joined."""
    return Path(settings.home, "team-projects.json")


def of_project(settings: Settings, project: Project | None, flag: str | None = None) -> Membership | None:
    """Return the team's server that a project uses, or None if its memories stay on this machine.

    `flag` is the `--url` with which a server or a hook was started in that project.
    """
    found = None
    with contextlib.suppress(InvalidInput):  # the doctor reports it, and nothing is sent meanwhile
        joined = every(settings)
        found = joined.get(project.name) if project else None
        if settings.ns and not (found and settings.ns in (found.ns, found.shared_name)):
            named = joined.get(settings.ns)  # the user has said that this work belongs elsewhere
            found = named and msgspec.structs.replace(named, ns=named.ns or named.shared_name)
    if flag and found is None and _is_written_by_hand(flag, settings):
        return Membership(flag, settings.ns, is_by_hand=True)
    return found


def every(settings: Settings) -> dict[str, Membership]:
    """Return the projects that have joined a server, by their names on this machine."""
    try:
        return msgspec.json.decode(file(settings).read_bytes(), type=dict[str, Membership])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, msgspec.DecodeError) as error:
        raise InvalidInput(f"{file(settings)} cannot be read ({error}). Delete it, and join again.") from None


def join(settings: Settings, url: str, projects: list[Project], urls: Collection[str] = ()) -> None:
    """Let these projects use a server from now on, in place of any other.

    What they have waiting for that other, or for `urls` as in `leave`, is stored on this machine.
    """
    with _changing(settings, url, *urls) as joined:
        for project in projects:
            old = joined.get(project.name)
            former_urls = tuple(sorted({old.url, *old.former_urls} - {url})) if old else ()
            root = str(project.main_root)
            joined[project.name] = Membership(url, settings.ns, project.shared_name, root, former_urls)


def leave(
    settings: Settings, names: Collection[str] | None, urls: Collection[str] = ()
) -> dict[str, Membership]:
    """Let some projects, or with None all, use this machine's store again. Return those that had joined.

    `urls` are servers that an earlier release may have kept turns for.
    """
    with _changing(settings, *urls) as joined:
        return {name: joined.pop(name) for name in list(joined) if names is None or name in names}


def advice_on(flag: str, settings: Settings) -> str | None:
    """Return the step to take if a host's `--url` names a server that no project has joined."""
    if _has_members(flag, settings) or _is_written_by_hand(flag, settings):
        return None
    return (
        f"Run `trinitas install --url {flag}` in each project that belongs to the team, "
        "or `trinitas install --local` if none does."
    )


def _has_members(url: str, settings: Settings) -> bool:
    with contextlib.suppress(InvalidInput):
        return any(one.url == url for one in every(settings).values())
    return False


def _is_written_by_hand(url: str, settings: Settings) -> bool:
    """Return whether a `--url` was meant for the place where it is used, as in CI or a project's own config.

    Up to version 0.2, `install` saved a token and wrote the flag where it held for every folder.
    """
    if not settings.ns and (_has_members(url, settings) or Credentials(url, settings).read() is not None):
        return False
    flag = re.compile(rb"--url\W+" + re.escape(url.encode(errors="replace")))
    for host in hosts.every():
        for config in filter(None, (host.servers_file, host.hooks_file)):
            with contextlib.suppress(OSError):
                if flag.search(config.read_bytes().replace(b"\0", b"")):  # without them, UTF-16 is ASCII
                    return False
    return True


@contextlib.contextmanager
def _changing(settings: Settings, *urls: str) -> Iterator[dict[str, Membership]]:
    """Yield the memberships, and save them. Turns that may no longer go to their server stay here."""
    from filelock import FileLock

    make_folder(Path(settings.home))
    with FileLock(f"{file(settings)}.lock", timeout=LOCK_SECONDS, mode=0o600):
        joined = every(settings)
        servers = {*urls, *(one.url for one in joined.values())}
        yield joined
        if joined:
            with atomic_write(file(settings)) as saved:
                saved.write(msgspec.json.encode(joined))
        else:
            file(settings).unlink(missing_ok=True)
    for url in servers:
        members = {ns for name, one in joined.items() if one.url == url for ns in (name, one.ns or name)}
        spool.keep_here(settings, url, spool.waiting_for(settings, url) - members)
