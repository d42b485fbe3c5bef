"""The plugin, the extension and the bundle, in their makers' programs. Run `scripts/suite plugins`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from scripts.manifests import ROOT
from tests.clients import PROGRAMS, run
from tests.endpoints import reply
from tests.interop import model_replies
from tests.interop.signed_in import sign_in
from tests.repositories import git, repository
from trinitas import Memory

RULE = "Never use floats for money."
ADDRESS = "https://example.invalid/trinitas.git"


def output_of(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def checkout(tmp_path):
    """A repository with the working tree's files. git finds it at `ADDRESS`."""
    folder = repository(tmp_path / "the repository")
    for name in output_of("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1]:
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Add the files")
    git(folder, "config", "--global", f"url.{folder.as_uri()}.insteadOf", ADDRESS)
    return folder


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A project with one rule in its memory, as the working folder."""
    monkeypatch.chdir(repository(tmp_path / "shop"))
    run("remember", RULE, "--type", "preference")


@pytest.fixture
def session(endpoint, monkeypatch):
    """Signs in to an agent. The function that it returns runs a session, and gives the model's request."""

    def begin(agent, stream):
        model = endpoint(lambda request: stream(["Done, the rate is lower."]) if request.body else reply(404))
        sign_in(agent, model.url, monkeypatch)

        def ask(prompt, *flags):
            output_of(agent, *flags, "-p", prompt)
            return json.dumps([one.body for one in model.requests if one.body and one.body.get("tools")][-1])

        return ask

    return begin


def times_stored(text):
    with Memory() as memory:
        return [turn.content for turn in memory.page(types=["turn"])].count(text)


def test_claude_code_installs_the_plugin_from_the_marketplace(checkout, shop, session, tmp_path, monkeypatch):
    ask = session("claude", model_replies.anthropic_messages)
    monkeypatch.setenv("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "30000")  # or a busy machine starts without tools
    output_of("claude", "plugin", "validate", checkout)  # it warns of Gemini CLI's hooks, which it never runs
    output_of("claude", "plugin", "validate", "--strict", checkout / "plugin")
    output_of("claude", "plugin", "marketplace", "add", ADDRESS)
    output_of("claude", "plugin", "install", "trinitas@trinitas")
    # With no `trinitas` on the PATH, the launcher uses the marketplace's clone. This spares it the set-up.
    shutil.rmtree(checkout)
    clone = tmp_path / ".claude/plugins/marketplaces/trinitas"
    (clone / ".venv").symlink_to(PROGRAMS.parent)
    (clone / "scripts/run").write_text(f'exec "{PROGRAMS}/trinitas" "$@"\n')

    heard = ask("Lower the tax on books")
    assert heard.count(RULE) == 1
    assert "mcp__plugin_trinitas_trinitas__search" in heard
    assert "trinitas-memory" in heard
    assert times_stored("Lower the tax on books") == 1

    assert run("install", "claude-code").returncode == 0
    heard = ask("Raise the tax on wine")
    assert heard.count(RULE) == 1
    assert "mcp__trinitas__search" in heard
    assert "mcp__plugin_trinitas" not in heard
    assert times_stored("Raise the tax on wine") == 1


def test_gemini_installs_the_extension(checkout, shop, session, monkeypatch):
    ask = session("gemini", model_replies.gemini_content)
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    output_of("gemini", "extensions", "validate", checkout)
    output_of("gemini", "extensions", "install", "--consent", ADDRESS)

    def check(prompt):
        heard = ask(prompt, "--allowed-mcp-server-names", "trinitas")
        assert heard.count('"name": "mcp_trinitas_search"') == 1
        assert heard.count(RULE) == 1
        assert times_stored(prompt) == 1

    check("Lower the tax on books")
    assert run("install", "gemini").returncode == 0
    check("Raise the tax on wine")


def test_the_desktop_bundle_is_valid_and_starts_with_uv(start, tmp_path, memory):
    folder = tmp_path / "Claude Extensions"
    output_of(ROOT / "scripts/bundle", "--output", "out")
    (bundle,) = (tmp_path / "out").glob("*.mcpb")
    output_of("mcpb", "unpack", bundle, folder)
    output_of("mcpb", "validate", folder / "manifest.json")

    # The maker's library fills in the manifest's variables, as Claude Desktop does.
    script = """
        const [library, extensionPath] = process.argv.slice(1);
        const manifest = require(`${extensionPath}/manifest.json`);
        const options = {manifest, extensionPath, systemDirs: {}, userConfig: {}, pathSeparator: "/"};
        import(library)
            .then((mcpb) => mcpb.getMcpConfigForManifest(options))
            .then(JSON.stringify)
            .then(console.log);
    """
    library = ROOT / ".node/node_modules/@anthropic-ai/mcpb/dist/index.js"
    config = json.loads(output_of("node", "-e", script, library, folder))
    env = config["env"] | {"UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    subprocess.run(["uv", "sync", "--quiet", "--directory", folder], env=os.environ | env, check=True)
    server = start(command=[config["command"], *config["args"]], env=env)
    assert memory.get(server.call("capture", content=RULE)["id"]).ns == "default"
    assert server.found("floats") == [RULE]
