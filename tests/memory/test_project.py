"""A project's name, with real git and ssh."""

import hashlib
import os
import shutil
import subprocess

import pytest

from tests.clients import run
from tests.repositories import git, repository
from trinitas import Memory, environment
from trinitas.git import project

URL = "https://example.invalid/team/api"


def name_in(folder):
    return project.around(str(folder)).shared_name


def name_for(address):
    """The name that every release gives to this address."""
    return f"api-{hashlib.sha256(address.encode()).hexdigest()[:8]}"


NAME, FORMER_NAME = name_for("example.invalid/team/api"), name_for("work/team/api")


@pytest.fixture
def aliased(tmp_path):
    """A clone whose remote is spelled with `insteadOf`."""
    (tmp_path / ".gitconfig").write_text('[url "https://example.invalid/"]\n\tinsteadOf = work:\n')
    return repository(tmp_path / "aliased", "work:team/api")


def found_in(folder, monkeypatch, **settings):
    monkeypatch.chdir(folder)
    with Memory(**settings) as memory:
        return {hit.content for hit in memory.search("rule")}


@pytest.mark.parametrize(
    ("address", "spellings"),
    [
        ("github.com/team/api", ["ssh://git@ssh.github.com:443/team/api.git"]),
        (
            "dev.azure.com/org/shop/_git/api",
            [
                "https://org@dev.azure.com/org/shop/_git/api",
                "git@ssh.dev.azure.com:v3/org/shop/api",
                "https://org.visualstudio.com/DefaultCollection/shop/_git/api",
                "org@vs-ssh.visualstudio.com:v3/org/shop/api",
            ],
        ),
        ("dev.azure.com/org/api/_git/api", ["https://org.visualstudio.com/_git/api"]),
        (
            "git.invalid/shop/api",
            ["https://git.invalid/scm/shop/api.git", "ssh://git.invalid:7999/shop/api.git"],
        ),
        ("git.invalid/scm/api", ["https://git.invalid/scm/api"]),
    ],
)
def test_a_service_s_spellings_are_one_project(tmp_path, address, spellings):
    folder = repository(tmp_path / "clone", URL)
    for url in spellings:
        git(folder, "remote", "set-url", "origin", url)
        assert name_in(folder) == name_for(address)


@pytest.mark.parametrize(
    "config",
    [
        f'[remote "origin"]\n\turl = {URL} # the main one\n',
        f'[remote "origin"]\n\turl = {URL};comment\n',
        "[include]\n\tpath = more\n",
    ],
)
def test_the_config_is_read_as_git_reads_it(tmp_path, config):
    folder = repository(tmp_path / "clone")
    (folder / ".git/more").write_text(f'[remote "origin"]\n\turl = {URL}\n')
    with (folder / ".git/config").open("a") as file:
        file.write(config)
    assert name_in(folder) == NAME


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
def test_an_ssh_alias_is_resolved_and_a_tunnel_is_not(tmp_path):
    (tmp_path / ".ssh").mkdir()
    config = "Host work\n  HostName example.invalid\nHost example.invalid\n  HostName 127.0.0.1\n"
    (tmp_path / ".ssh/config").write_text(config)
    for host in ("work", "example.invalid"):
        assert name_in(repository(tmp_path / host, f"git@{host}:team/api.git")) == NAME


def test_git_s_answer_is_kept_until_a_config_changes(aliased, tmp_path, monkeypatch):
    assert name_in(aliased) == NAME
    (tmp_path / ".gitconfig").write_text(
        '[url "https://me:a-password@other.invalid/"]\n\tinsteadOf = work:\n'
    )
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", "")
        assert name_in(aliased) == NAME
    assert name_in(aliased) == name_for("other.invalid/team/api")
    monkeypatch.setattr(subprocess, "run", None)
    assert name_in(aliased) == name_for("other.invalid/team/api")


def test_a_process_that_cannot_run_git_keeps_the_project_s_name(aliased, tmp_path, home):
    git(aliased, "config", "http.extraHeader", "a-password")
    assert name_in(aliased) == NAME
    assert NAME in run("call", "ping_mcp", cwd=aliased, env={"PATH": str(tmp_path)}).stdout
    assert "a-password" not in next((home / "remotes").iterdir()).read_text()


def test_each_caller_s_own_config_names_the_project(aliased, tmp_path):
    other_home = {**os.environ, "HOME": str(tmp_path / "other"), "USERPROFILE": str(tmp_path / "other")}
    rule = {"GIT_CONFIG_KEY_0": "url.https://other.invalid/.insteadOf", "GIT_CONFIG_VALUE_0": "work:"}
    names = []
    for variables in (os.environ, other_home, other_home | rule | {"GIT_CONFIG_COUNT": "1"}, os.environ):
        with environment.use(variables, str(aliased)):
            names.append(project.current().shared_name)
    assert names == [NAME, name_for("work/team/api"), name_for("other.invalid/team/api"), NAME]


def test_a_change_in_an_included_config_is_noticed(tmp_path):
    folder = repository(tmp_path / "clone")
    git(folder, "config", "include.path", "more")
    git(folder, "config", "--file", ".git/more", "remote.origin.url", "https://other.invalid/team/api")
    assert name_in(folder) == name_for("other.invalid/team/api")
    git(folder, "config", "--file", ".git/more", "remote.origin.url", URL)
    assert name_in(folder) == NAME


def test_memories_under_the_former_name_are_found_from_every_clone(aliased, memory, tmp_path, monkeypatch):
    memory.capture("old rule", ns=FORMER_NAME)
    assert found_in(aliased, monkeypatch) == {"old rule"}
    assert found_in(repository(tmp_path / "plain", URL), monkeypatch) == {"old rule"}


def test_a_read_only_store_finds_the_former_name_too(aliased, memory, monkeypatch):
    memory.capture("old rule", ns=FORMER_NAME)
    assert found_in(aliased, monkeypatch, read_only=True) == {"old rule"}


def test_memories_under_both_names_are_joined(aliased, memory, monkeypatch):
    memory.capture("old rule", ns=FORMER_NAME)
    memory.capture("new rule", ns=NAME)
    assert found_in(aliased, monkeypatch) == {"old rule", "new rule"}


def test_the_user_s_own_merge_stands(aliased, memory, monkeypatch):
    memory.capture("old rule", ns=FORMER_NAME)
    assert run("ns", "merge", FORMER_NAME, "everything").returncode == 0
    assert found_in(aliased, monkeypatch) == {"old rule"}
    assert memory.namespaces() == {"everything": 1}


@pytest.mark.slow
@pytest.mark.parametrize("names", [[FORMER_NAME], [FORMER_NAME, NAME]])
def test_a_team_s_server_finds_them_too(aliased, memory, listen, start, monkeypatch, names):
    for name in names:
        memory.capture(f"rule of {name}", ns=name)
    site = listen()
    monkeypatch.chdir(aliased)
    teammate = start("--url", site.url("http"), env={"TRINITAS_TOKEN": site.token})
    assert set(teammate.found("rule")) == {f"rule of {name}" for name in names}


def test_the_placeholder_of_reftable_is_no_branch(tmp_path):
    folder = repository(tmp_path / "clone")
    (folder / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")
    assert project.around(str(folder)).branch is None


def test_the_branch_is_read_from_a_reftable(tmp_path):
    try:
        git(tmp_path, "init", "--ref-format=reftable", "-b", "main", "clone")
    except subprocess.CalledProcessError:
        pytest.skip("needs git 2.45")
    folder = tmp_path / "clone"
    git(folder, "commit", "--allow-empty", "-m", "first")
    git(folder, "worktree", "add", tmp_path / "side")
    git(tmp_path, "clone", "--ref-format=reftable", folder, "copy")
    found = project.around(str(folder))
    assert (found.branch, project.around(str(tmp_path / "side")).branch) == ("main", "side")
    assert project.around(str(tmp_path / "copy")).default_branch == "main"
    git(folder, "switch", "-c", "feature")
    assert found.branch == "feature"
    git(folder, "switch", "--detach")
    assert found.branch is None
