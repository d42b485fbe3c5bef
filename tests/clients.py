"""Plain clients that show exactly what a server sends."""

import contextlib
import itertools
import json
import os
import queue
import subprocess
import sysconfig
import threading
import uuid
from pathlib import Path

PROGRAMS = Path(os.environ.get("TESTED_PROGRAMS") or sysconfig.get_path("scripts"))
TRINITAS = str(PROGRAMS / "trinitas")
PATIENCE = int(os.environ.get("TESTED_PATIENCE", 40))
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def run(*arguments, stdin=b"", env=None, cwd=None):
    done = subprocess.run(
        [TRINITAS, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=PATIENCE,
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method} | ({} if params is None else {"params": params})


def tool_call(name, id=1, **arguments):
    return request("tools/call", {"name": name, "arguments": arguments}, id)


class Client:
    """A JSON-RPC client. Subclasses implement `send_bytes`, and put incoming messages in `inbox`."""

    def __init__(self):
        self.inbox = queue.Queue()
        self.notifications = []
        self.ended = threading.Event()
        self._ids = itertools.count(1000)

    def send(self, message):
        self.send_bytes(json.dumps(message).encode())

    def receive(self, timeout=PATIENCE):
        return json.loads(self.inbox.get(timeout=timeout))

    def ask(self, method, params=None):
        self.send(message := request(method, params, next(self._ids)))
        while "method" in (reply := self.receive()):
            self.notifications.append(reply)
        assert reply["id"] == message["id"]
        return reply

    def call(self, name, /, **arguments):
        result = self.ask("tools/call", {"name": name, "arguments": arguments})["result"]
        assert not result.get("isError"), result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def refusal(self, name, /, **arguments):
        result = self.ask("tools/call", {"name": name, "arguments": arguments})["result"]
        assert result["isError"], result
        assert "structuredContent" not in result, result
        return result["content"][0]["text"]

    def found(self, query, **arguments):
        return [hit["content"] for hit in self.call("search", query=query, **arguments)["results"]]

    def read(self, uri):
        return json.loads(self.ask("resources/read", {"uri": uri})["result"]["contents"][0]["text"])

    def listen_to(self, messages):
        def pump():
            with contextlib.suppress(Exception):  # the connection was closed under it
                for message in messages:
                    self.inbox.put(message)
            self.ended.set()

        threading.Thread(target=pump, daemon=True).start()


class StdioClient(Client):
    def __init__(self, *arguments, command=(TRINITAS, "serve"), env=None, cwd=None):
        super().__init__()
        self._log = Path(f"server-{uuid.uuid4().hex}.log").absolute()
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log.open("wb"),
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        self.listen_to(self.process.stdout)

    def send_bytes(self, payload):
        self.process.stdin.write(payload + b"\n")
        self.process.stdin.flush()

    def log(self):
        return self._log.read_text(encoding="utf-8")

    def close(self):
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
