"""Find where a repository's remote is, as git and ssh would.

Most configs say so plainly. Where one has `insteadOf`, an include or an SSH alias, git and ssh are asked.
The answer is kept in RAM until a config changes. The last one is also saved, for a process in which git or
ssh fails: that must not rename the project.
"""

import contextlib
import json
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from trinitas import environment
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.git import git_files, remote_addresses, runner

CACHE_SECONDS = 3600
"""ssh does not say which files its config includes, so a change in those is noticed only by age."""
MOST_CACHED = 256
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE)


class Remote(NamedTuple):
    """A remote on the network, or in a local folder. With neither field, there is no remote."""

    address: str | None = None
    """As `host/path`, without credentials."""
    folder: str | None = None
    """A path or a `file:` URL."""


class _Answer(NamedTuple):
    """A repository's remote, and the versions of the config files that it follows from."""

    remote: Remote
    versions: dict[Path, git_files.Version]
    expires_at: float

    def is_current(self) -> bool:
        is_unchanged = all(git_files.version_of(file) == seen for file, seen in self.versions.items())
        return is_unchanged and time.time() < self.expires_at


_answers: dict[tuple[Path, tuple[str, ...]], _Answer] = {}
"""By the repository and the caller's variables."""


def as_written(repository: Path) -> Remote:
    """Return the remote `origin`, or else the first, going by the text of the repository's own config."""
    return _from_url(_written_url(repository))


def resolved(repository: Path) -> Remote:
    """Return the remote `origin`, or else the first, as git and ssh understand it."""
    key = (repository, _config_variables())
    answer = _answers.get(key)
    if answer and answer.is_current():
        return answer.remote
    try:
        answer = _find(repository)
    except runner.GitFailed:
        return _last_known(repository) or _in_usual_spelling(as_written(repository))
    if len(_answers) >= MOST_CACHED:
        _answers.clear()
    _answers[key] = answer
    return answer.remote


def _config_variables() -> tuple[str, ...]:
    """Return the caller's variables that decide which config git and ssh read."""
    variables = environment.variables()
    homes = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME")
    names = [name for name in variables if name in homes or name.startswith("GIT_")]
    return tuple(f"{name}={variables[name]}" for name in sorted(names))


def _find(repository: Path) -> _Answer:
    """Work out the remote afresh. Raise `GitFailed` if git or ssh is needed, and fails."""
    versions = {file: git_files.version_of(file) for file in [*_git_configs(repository), _ssh_config()]}
    if _is_plain(repository):
        remote = as_written(repository)
    else:
        words = runner.ask(repository, "config", "--list", "--show-origin", "--name-only", "-z").split("\0")
        origins, keys = words[::2], words[1::2]
        files = {repository / name.removeprefix("file:") for name in origins if name.startswith("file:")}
        versions = {file: git_files.version_of(file) for file in files} | versions
        remote = _without_alias(_url_from_git(repository, keys))
        _save(repository, _in_usual_spelling(remote))
    return _Answer(_in_usual_spelling(remote), versions, time.time() + CACHE_SECONDS)


def _last_known(repository: Path) -> Remote | None:
    try:
        return Remote(*json.loads(_saved_file(repository).read_bytes())["remote"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _save(repository: Path, remote: Remote) -> None:
    if remote != _last_known(repository):
        with contextlib.suppress(OSError), atomic_write(_saved_file(repository)) as file:
            file.write(json.dumps({"remote": remote}).encode())


def _saved_file(repository: Path) -> Path:
    home, _ = environment.our_paths()
    return home / "remotes" / f"{path_digest(repository, 16)}.json"


def _from_url(url: str) -> Remote:
    address = remote_addresses.parse(url)
    return Remote(address) if address else Remote(folder=url or None)


def _in_usual_spelling(remote: Remote) -> Remote:
    return Remote(remote_addresses.usual_spelling(remote.address)) if remote.address else remote


def _written_url(repository: Path) -> str:
    urls: dict[str, str] = dict(_REMOTE.findall(git_files.read(repository, "config")))
    url = urls.get("origin") or next(iter(urls.values()), "")
    return url.strip().replace("\\\\", "/")


def _is_plain(repository: Path) -> bool:
    """Return whether nothing could make the remote differ from what the repository's config spells out."""
    url = _written_url(repository)
    if "#" in url or ";" in url or any(name.startswith("GIT_CONFIG") for name in environment.variables()):
        return False
    if remote_addresses.ssh_host(url) and _ssh_config().exists():
        return False
    configs = " ".join(git_files.read(file.parent, file.name) for file in _git_configs(repository)).lower()
    return "insteadof" not in configs and "[include" not in configs


def _url_from_git(repository: Path, config_keys: list[str]) -> str:
    """Return the remote's URL after `insteadOf`, or "" if the config names no remote."""
    names = [found[1] for key in config_keys if (found := re.fullmatch(r"remote\.(.+)\.url", key))]
    if not names:
        return ""
    return runner.ask(repository, "ls-remote", "--get-url", "--", "origin" if "origin" in names else names[0])


def _without_alias(url: str) -> Remote:
    """Return a URL's remote with the host that ssh would connect to."""
    remote, alias, config = _from_url(url), remote_addresses.ssh_host(url), _ssh_config()
    # The name comes from a repository's files, and ssh may put it into a command.
    if not (remote.address and alias and re.fullmatch(r"\w[\w.-]*", alias)):
        return remote
    if not _may_have_aliases(config):
        return remote
    # -G only prints the settings. Without canonicalising, it looks up no name either.
    command = ["ssh", "-G", "-F", str(config), "-o", "CanonicalizeHostname=no", alias]
    found = re.search(r"^hostname (\S+)", runner.run_program(command, config.parent), re.MULTILINE)
    if found is None:
        raise runner.GitFailed("ssh named no host.")
    host = found[1].lower()
    is_only_a_route = "." in alias and re.fullmatch(r"[\d.]+|.*:.*|localhost", host)
    if is_only_a_route:  # such as a tunnel to the server that other clones know by its name
        return remote
    return Remote(f"{host}/{remote.address.partition('/')[2]}")


def _may_have_aliases(ssh_config: Path) -> bool:
    try:
        return bool(re.search(b"(?i)hostname|include", ssh_config.read_bytes()))
    except OSError:
        return False


def _git_configs(repository: Path) -> list[Path]:
    """Return the config files that git reads by itself."""
    home = _home()
    config_home = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    usual = [repository / "config", home / ".gitconfig", config_home / "git/config", Path("/etc/gitconfig")]
    named = [environment.get("GIT_CONFIG_GLOBAL"), environment.get("GIT_CONFIG_SYSTEM")]
    return usual + [repository / name for name in named if name]


def _ssh_config() -> Path:
    return _home() / ".ssh/config"


def _home() -> Path:
    try:
        return environment.home()
    except RuntimeError:  # an account without a home folder has no config there
        return Path(os.devnull)
