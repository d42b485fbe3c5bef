"""Real servers that share a store, and ways to see which of them leads."""

import shlex
import sys
from pathlib import Path

from tests.clients import TRINITAS
from tests.hosts.events import Session
from tests.network import eventually
from trinitas.leader import client

TRACED_HOOK = shlex.join([sys.executable, "-X", "importtime", TRINITAS, "hook"])


def offers(home):
    return [offer for file in client.offer_files(str(home)) if (offer := client.read_offer(file))]


def leaders_pid(home):
    """The process that answers at the only offer, or None."""
    try:
        (offer,) = offers(home)
        return client.ask(offer, "pid", None, 1, 1)
    except (ValueError, client.NoAnswer):
        return None


def leader_among(home, servers):
    """Wait until one of these servers leads, and return it."""
    by_pid = {server.process.pid: server for server in servers}
    return eventually(lambda: by_pid.get(leaders_pid(home)))


def has_loaded_model(server):
    return "onnxruntime" in Path(f"/proc/{server.process.pid}/maps").read_text()


class TracedSession(Session):
    """A session that can tell what its last hook imported."""

    def __init__(self, folder, id, *arguments, env=None):
        super().__init__(folder, id, shlex.join([*shlex.split(TRACED_HOOK), *arguments]), env)

    @property
    def imported(self):
        return {line.split("|")[-1].strip() for line in self.complaint.splitlines()}

    @property
    def was_forwarded(self):
        return "trinitas.hooks.handler" not in self.imported
