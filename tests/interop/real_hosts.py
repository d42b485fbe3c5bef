"""Run one session of a real host against a mock model, and make the calls of that host's tools."""

import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

from tests.endpoints import Endpoint, reply
from tests.interop import model_replies
from tests.interop.model_replies import Call
from tests.interop.terminals import Terminal

PASSED_VARIABLES = ("PATH", "HOME", "LANG", "TMPDIR", "TRINITAS_", "HF_HUB_CACHE")


class RealHost:
    """A subclass says how to start its host, and what its tools are called."""

    other_reply = "Shop"

    def prepare(self):
        """Write the settings that a user of this host would have before Trinitas is installed."""

    def follow_steps(self, steps):
        """Do what `install` has left to the user. Return the flags that it says to add."""
        actions = [step["action"] for step in steps if step["action"].startswith("For headless runs")]
        return [word for action in actions for word in shlex.split(action.partition("add: ")[2])]

    def delegation(self, task, report):
        """Return the replies in which a subagent is given a task and reports."""
        return [[self.delegate(task)], [report]]

    def request_of_subagent(self, heard):
        return heard[1]

    def capture(self, text):
        return self.call("capture", content=text)

    def asks_for_work(self, request):
        """Whether a request is the agent's next step, and not one for a title or the like."""
        return bool(request.body.get("tools"))

    def session(self, prompt, *replies, flags=()):
        """Run a session whose model gives these replies. Return the text of each request to the model."""
        with self._model(replies) as (model, waiting):
            done = subprocess.run(
                self.command(prompt, model.url, flags),
                env=_environment(model) | self.environment(model.url),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=240,
            )
        assert (done.returncode, waiting) == (0, []), done.stdout + done.stderr
        self.printed = done.stdout
        return self.heard

    @contextlib.contextmanager
    def window(self, prompt, *replies, flags=()):
        """Start a person's session, and yield its terminal. `heard` grows as the model is asked."""
        with self._model(replies) as (model, _):
            command = self.interactive_command(prompt, model.url, flags)
            env = _environment(model) | self.environment(model.url)
            with contextlib.closing(Terminal(command, env)) as terminal:
                yield terminal

    @contextlib.contextmanager
    def _model(self, replies):
        """Yield the mock, and the replies that are left. A function makes its reply from the request."""
        waiting = list(replies)
        self.heard, self.other_requests = [], []

        def answer(request):
            if not request.body:
                return reply(404)
            if not self.asks_for_work(request):
                self.other_requests.append(json.dumps(request.body))
                return self.stream([self.other_reply])
            self.heard.append(json.dumps(request.body, ensure_ascii=False))
            parts = waiting.pop(0) if waiting else ["Nothing more."]
            return self.stream(parts(self.heard[-1]) if callable(parts) else parts)

        with contextlib.closing(Endpoint(answer)) as model:
            yield model, waiting


class ClaudeCode(RealHost):
    id = "claude-code"
    stream = staticmethod(model_replies.anthropic_messages)

    def prepare(self):
        (Path.home() / ".claude").mkdir()
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["mock"]},
            "projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}},
        }
        (Path.home() / ".claude.json").write_text(json.dumps(answers))

    def command(self, prompt, url, flags):
        return ["claude", "-p", prompt, "--allowedTools", "Bash,Read,Edit,Agent", *flags]

    def interactive_command(self, prompt, url, flags):
        flags = ["--permission-mode", "default", *flags]  # its auto mode needs Anthropic's own server
        return [word for word in self.command(prompt, url, flags) if word != "-p"]

    def environment(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "mock",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def read(self, file):
        return Call("Read", {"file_path": str(file)})

    def edit(self, file, old, new):
        return Call("Edit", {"file_path": str(file), "old_string": old, "new_string": new})

    def run(self, command):
        return Call("Bash", {"command": command})

    def delegate(self, task):
        arguments = {"description": "Look into it", "prompt": task, "run_in_background": False}
        return Call("Agent", arguments | {"subagent_type": "general-purpose"})

    def call(self, tool, **arguments):
        return Call(f"mcp__trinitas__{tool}", arguments)


class Codex(RealHost):
    id = "codex"
    stream = staticmethod(model_replies.openai_responses)

    def prepare(self):
        (Path.home() / ".codex").mkdir()
        settings = 'sandbox_mode = "danger-full-access"\ncheck_for_update_on_startup = false\n'
        settings += "[analytics]\nenabled = false\n[features]\nplugins = false\n"
        settings += f'[projects."{Path.cwd()}"]\ntrust_level = "trusted"\n'
        (Path.home() / ".codex/config.toml").write_text(settings)

    def follow_steps(self, steps):
        """Trust every hook as /hooks does, by noting the digest that Codex itself gives for it."""
        with (Path.home() / ".codex/config.toml").open("a") as config:
            for hook in self._list_hooks():
                print(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"', file=config)
        return []

    def _list_hooks(self):
        requests = [
            {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 1, "method": "hooks/list", "params": {"cwds": [str(Path.cwd())]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with (
            contextlib.closing(Endpoint(lambda request: reply(404))) as proxy,
            subprocess.Popen(["codex", "app-server"], env=_environment(proxy), text=True, **pipes) as server,
        ):
            for request in requests:
                print(json.dumps(request), file=server.stdin, flush=True)
                answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == request["id"])
        return answer["result"]["data"][0]["hooks"]

    def asks_for_work(self, request):
        is_for_a_title = "format" in request.body.get("text", {})
        return not (is_for_a_title or "x-openai-subagent" in request.headers)  # that runs beside its parent

    def delegation(self, task, report):
        self.other_reply = report
        arguments = {"task_name": "look", "message": task, "fork_turns": "none"}
        return [
            [Call("collaboration.spawn_agent", arguments)],
            [Call("collaboration.wait_agent", {"timeout_ms": 60_000})],
        ]

    def request_of_subagent(self, heard):
        return self.other_requests[0]

    def command(self, prompt, url, flags):
        provider = f'model_providers.mock={{name="mock", base_url="{url}", wire_api="responses"}}'
        return ["codex", "exec", "--trust", "-c", "model_provider=mock", "-c", provider, *flags, prompt]

    def interactive_command(self, prompt, url, flags):
        return [word for word in self.command(prompt, url, flags) if word not in ("exec", "--trust")]

    def environment(self, url):
        return {}

    def read(self, file):
        return self.run(f"sed -n 1,200p {file.name}")

    def edit(self, file, old, new):
        patch = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self._script("apply_patch", patch)

    def run(self, command):
        return self._script("exec_command", {"cmd": command, "login": False})

    def call(self, tool, **arguments):
        return self._script(f"mcp__trinitas__{tool}", arguments)

    def _script(self, tool, argument):
        return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")


class Gemini(RealHost):
    id = "gemini"
    stream = staticmethod(model_replies.gemini_content)

    def prepare(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"useRipgrep": False, "allowed": ["run_shell_command", "replace", "invoke_agent"]},
        }
        (Path.home() / ".gemini").mkdir()
        (Path.home() / ".gemini/settings.json").write_text(json.dumps(settings))
        (Path.home() / ".gemini/trustedFolders.json").write_text(
            json.dumps({str(Path.cwd()): "TRUST_FOLDER"})
        )

    def follow_steps(self, steps):
        (action,) = [step["action"] for step in steps if "[[rule]]" in step["action"]]
        path, _, policy = action.partition("save this as ")[2].partition(":\n")
        Path(path).parent.mkdir()
        Path(path).write_text(policy)
        return []

    def command(self, prompt, url, flags):
        return ["gemini", "-m", "gemini-2.5-flash", *flags, "-p", prompt]

    def interactive_command(self, prompt, url, flags):
        return ["-i" if word == "-p" else word for word in self.command(prompt, url, flags)]

    def environment(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def read(self, file):
        return Call("read_file", {"file_path": file.name})

    def edit(self, file, old, new):
        arguments = {"file_path": file.name, "old_string": old, "new_string": new}
        return Call("replace", arguments | {"instruction": "Change it"})

    def run(self, command):
        return Call("run_shell_command", {"command": command})

    def delegation(self, task, report):
        return [
            [Call("invoke_agent", {"agent_name": "generalist", "prompt": task})],
            [Call("complete_task", {"result": {"response": report}})],
        ]

    def call(self, tool, **arguments):
        return Call(f"mcp_trinitas_{tool}", arguments)


class OpenCode(RealHost):
    id = "opencode"
    stream = staticmethod(model_replies.openai_chat)

    def prepare(self):
        (Path.home() / ".config/opencode").mkdir(parents=True)

    def command(self, prompt, url, flags):
        return ["opencode", "run", *flags, prompt]

    def environment(self, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"m": {}}}
        config = {"model": "mock/m", "provider": {"mock": provider}, "autoupdate": False, "lsp": False}
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }

    def read(self, file):
        return Call("read", {"filePath": str(file)})

    def edit(self, file, old, new):
        return Call("edit", {"filePath": str(file), "oldString": old, "newString": new})

    def run(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def delegate(self, task):
        return Call("task", {"description": "Look into it", "prompt": task, "subagent_type": "general"})

    def call(self, tool, **arguments):
        return Call(f"trinitas_{tool}", arguments)


class Copilot(RealHost):
    id = "copilot"
    stream = staticmethod(model_replies.openai_chat)

    def prepare(self):
        (Path.home() / ".copilot/session-state").mkdir(parents=True)

    def command(self, prompt, url, flags):
        allowed = ["--allow-tool", "shell", "--allow-tool", "write"]
        return ["copilot", "-p", prompt, "--no-auto-update", *allowed, *flags]

    def environment(self, url):
        return {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": "mock", "COPILOT_OFFLINE": "true"}

    def read(self, file):
        return Call("view", {"path": str(file)})

    def edit(self, file, old, new):
        return Call("edit", {"path": str(file), "old_str": old, "new_str": new})

    def run(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def delegate(self, task):
        arguments = {"description": "Look into it", "prompt": task, "name": "look", "mode": "sync"}
        return Call("task", arguments | {"agent_type": "explore"})

    def call(self, tool, **arguments):
        return Call(f"trinitas-{tool}", arguments)


def _environment(mock):
    """Return a bare environment, in which any other request goes to the mock too, and is refused."""
    env = {name: value for name, value in os.environ.items() if name.startswith(PASSED_VARIABLES)}
    proxy = {"HTTPS_PROXY": mock.url, "HTTP_PROXY": mock.url, "NO_PROXY": "127.0.0.1,localhost"}
    return env | proxy | {"PWD": str(Path.cwd())}
