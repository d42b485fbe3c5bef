"""Find where a repository's remote is, as git and ssh would.

Most configs say so plainly. Where one has `insteadOf`, an include or an SSH alias, git and ssh are asked.
That is too slow for every hook, so the answer is kept in a file until a config changes.
"""

import contextlib
import hashlib
import os
import re
import time
from pathlib import Path

import msgspec

from trinitas import settings
from trinitas.files.private_files import atomic_write
from trinitas.git import git_files, remote_addresses

CACHE_SECONDS = 3600
"""ssh does not say which files its config includes, so a change in those is noticed only by age."""
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE)


class Remote(msgspec.Struct, frozen=True):
    """A remote on the network, or in a local folder. With neither field, there is no remote."""

    address: str | None = None
    """As `host/path`, without credentials."""
    folder: str | None = None
    """A path or a `file:` URL."""


class _Cached(msgspec.Struct):
    remote: Remote
    made_at: float
    variables: str
    """A digest of the environment variables that change git's config."""
    modified: dict[str, int]
    """When each config file was last changed, or 0 if it does not exist."""

    def is_current(self) -> bool:
        is_young = 0 <= time.time() - self.made_at < CACHE_SECONDS
        is_unchanged = all(_modified(Path(name)) == when for name, when in self.modified.items())
        return is_young and is_unchanged and self.variables == _variables_digest()


def as_written(repository: Path) -> Remote:
    """Return the remote `origin`, or else the first, going by the text of the repository's own config."""
    return _from_url(_written_url(repository))


def resolved(repository: Path) -> Remote:
    """Return the remote `origin`, or else the first, as git and ssh understand it."""
    remote = as_written(repository) if _is_plain(repository) else _cached_or_asked(repository)
    return Remote(remote_addresses.usual_spelling(remote.address)) if remote.address else remote


def _from_url(url: str) -> Remote:
    address = remote_addresses.parse(url)
    return Remote(address) if address else Remote(folder=url or None)


def _written_url(repository: Path) -> str:
    urls: dict[str, str] = dict(_REMOTE.findall(git_files.read(repository / "config")))
    url = urls.get("origin") or next(iter(urls.values()), "")
    return url.strip().replace("\\\\", "/")


def _is_plain(repository: Path) -> bool:
    """Return whether nothing could make the remote differ from what the repository's config spells out."""
    url = _written_url(repository)
    if "#" in url or ";" in url or _git_variables():
        return False
    if remote_addresses.ssh_host(url) and _ssh_config().exists():
        return False
    configs = " ".join(git_files.read(path) for path in _git_configs(repository)).lower()
    return "insteadof" not in configs and "[include" not in configs


def _cached_or_asked(repository: Path) -> Remote:
    name = hashlib.sha256(os.fsencode(repository)).hexdigest()[:16]
    file = settings.data_folder() / "remotes" / f"{name}.json"
    try:
        old = msgspec.json.decode(git_files.read(file), type=_Cached)
    except msgspec.DecodeError:
        old = None
    if old and old.is_current():
        return old.remote
    new = _ask(repository)
    if new is None:  # a program that fails once must not rename the project
        return old.remote if old else as_written(repository)
    with contextlib.suppress(OSError, UnicodeError):
        content = msgspec.json.encode(new)
        with atomic_write(file) as opened:
            opened.write(content)
    return new.remote


def _ask(repository: Path) -> _Cached | None:
    """Return what git and ssh say of the remote, or None if one of them fails."""
    modified = {str(path): _modified(path) for path in [*_git_configs(repository), _ssh_config()]}
    listing = git_files.ask_git(repository, "config", "--list", "--show-origin", "--name-only", "--null")
    if listing is None:
        return None
    words = listing.split("\0")
    origins, keys = words[::2], words[1::2]
    files = {origin.removeprefix("file:") for origin in origins if origin.startswith("file:")}
    modified = {name: _modified(Path(name)) for name in files} | modified

    names = [key[len("remote.") : -len(".url")] for key in keys if re.fullmatch(r"remote\..+\.url", key)]
    remote: Remote | None = Remote()
    if names:
        name = "origin" if "origin" in names else names[0]
        url = git_files.ask_git(repository, "ls-remote", "--get-url", "--", name)
        remote = None if url is None else _without_alias(url)
    return None if remote is None else _Cached(remote, time.time(), _variables_digest(), modified)


def _without_alias(url: str) -> Remote | None:
    """Return a URL's remote with the host that ssh would connect to, or None if ssh fails."""
    remote, alias = _from_url(url), remote_addresses.ssh_host(url)
    # The name comes from a repository's files, and ssh may put it into a command.
    if not (remote.address and alias and re.fullmatch(r"\w[\w.-]*", alias) and _ssh_config().exists()):
        return remote
    # -G only prints the settings. Without canonicalising, it looks up no name either.
    printed = git_files.output_of("ssh", "-G", "-F", _ssh_config(), "-o", "CanonicalizeHostname=no", alias)
    found = re.search(r"^hostname (\S+)", printed or "", re.MULTILINE)
    if found is None:
        return None
    host = found[1].lower()
    is_only_a_route = "." in alias and re.fullmatch(r"[\d.]+|.*:.*|localhost", host)
    if is_only_a_route:  # such as a tunnel to the server that other clones know by its name
        return remote
    return Remote(f"{host}/{remote.address.partition('/')[2]}")


def _git_configs(repository: Path) -> list[Path]:
    """Return the config files that git reads by itself."""
    home = _home()
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return [repository / "config", home / ".gitconfig", config_home / "git/config", Path("/etc/gitconfig")]


def _ssh_config() -> Path:
    return _home() / ".ssh/config"


def _home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111  # `Path.home` raises for an account without one


def _git_variables() -> list[tuple[str, str]]:
    return sorted((name, os.environ[name]) for name in os.environ if name.startswith("GIT_CONFIG"))


def _variables_digest() -> str:
    return hashlib.sha256(ascii([_home(), _git_variables()]).encode()).hexdigest()[:16]


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
