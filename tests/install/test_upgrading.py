"""What `install` and `doctor` tell a user who has upgraded, or whose team's server has not."""

import json

import pytest

from tests.clients import run
from tests.endpoints import reply
from tests.install.test_setup import findings, install, read, write
from tests.promises.test_stores import HERE, unpack
from trinitas import __version__, hosts
from trinitas.errors import StoreError
from trinitas.install import doctor, handshake, host_checks
from trinitas.install.installer import Installer
from trinitas.remote.remote import Remote
from trinitas.settings import Settings


@pytest.fixture
def said_of(monkeypatch):
    """Returns what the doctor says under a name. It starts no server."""
    monkeypatch.setattr(handshake, "count_tools", lambda entry: 12)

    def said(name):
        checks = doctor.run_checks(Settings.load())
        return [f"{one.state} {one.finding} {one.fix}" for one in checks if one.name == name]

    return said


def server_of(endpoint, version):
    return endpoint(lambda request: reply(body={"result": {"structuredContent": {"version": version}}}))


def test_the_doctor_says_that_the_store_was_migrated_while_its_copy_is_there(said_of, home):
    copy = unpack(HERE / "format2", home).with_name("memory.db.format2.bak")
    _, note = said_of("database")
    assert str(copy) in note
    assert "Restart the agents" in note
    copy.unlink()
    assert len(said_of("database")) == 1


def test_the_doctor_names_an_outdated_skill_and_leaves_it(said_of):
    host = hosts.get("claude-code")
    assert said_of("skill") == []
    Installer(Settings.load()).apply(host, "skill")
    assert said_of("skill") == []
    (skill,) = host.skills_folder.glob("*/SKILL.md")
    skill.write_text("An earlier text")
    (note,) = said_of("skill")
    assert str(skill) in note
    assert skill.read_text() == "An earlier text"


def test_a_host_that_starts_another_installation_gets_a_warning(tmp_path):
    host, other = install("claude-code"), tmp_path / "earlier/trinitas-mcp"
    config = read(host.servers_file)
    ours = config["mcpServers"]["trinitas"]["command"]
    config["mcpServers"]["trinitas"]["command"] = str(other)
    write(host.servers_file, config)
    other.parent.mkdir()
    other.touch()
    assert findings(host)[0].startswith(f"warning It starts {other}, which is another installation")
    other.unlink()
    other.symlink_to(ours)  # as pipx and uv make
    assert findings(host)[0].startswith("ok")


@pytest.mark.slow
def test_install_says_that_a_teams_projects_have_to_join(endpoint, project):
    url = server_of(endpoint, __version__).url
    earlier = {"command": "trinitas-mcp", "args": ["--url", url]}
    write(hosts.get("claude-code").servers_file, {"mcpServers": {"trinitas": earlier}})
    step = json.loads(run("install", "claude-code", "--json").stdout)["steps"][0]
    assert step["is_needed"]
    assert f"trinitas install --url {url}" in step["action"]
    joined = run("install", "claude-code", "--url", url)
    assert (joined.returncode, joined.stderr) == (0, "")
    assert "no project has joined" not in joined.stdout


@pytest.mark.slow
def test_install_and_the_doctor_name_an_older_server(endpoint, project, said_of):
    joined = run("install", "claude-code", "--url", server_of(endpoint, "0.1.0").url)
    assert joined.returncode == 0
    assert "runs Trinitas 0.1.0" in joined.stderr
    assert any(line.startswith("warning") and "runs Trinitas 0.1.0" in line for line in said_of("team"))


@pytest.mark.parametrize("version", [__version__, "0.100.0", "12.0.0rc1", None])
def test_no_other_server_is_called_older(endpoint, version):
    assert Remote(server_of(endpoint, version).url, Settings.load()).ping(None, 30) is None


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": -32602, "message": "Unknown tool command_known."}},
        {"result": {"isError": True, "content": [{"text": "Unknown argument turns[0].type. Try another."}]}},
    ],
)
def test_a_call_that_a_server_does_not_know_says_to_upgrade_it(endpoint, body):
    remote = Remote(endpoint(lambda request: reply(body=body)).url, Settings.load())
    with pytest.raises(StoreError, match=r"too old for this \(Unknown \w+ \S+[ne]\)\. Ask its owner"):
        remote.call("command_known", {}, None, 30)


def test_the_doctors_fix_reaches_a_projects_own_config(project, tmp_path):
    host = install("claude-code")
    write(project / ".mcp.json", {"mcpServers": {"trinitas": {"command": str(tmp_path / "trinitas-mcp")}}})
    checks, _ = host_checks.check(host, Settings.load())
    assert checks[0].fix == "Run `trinitas install claude-code --project`."
