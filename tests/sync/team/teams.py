"""What teammates do with their clones."""

from tests.repositories import git
from trinitas.sync.team.sync import Team


def root(memory):
    return memory.scope.project.root


def publish(memory):
    assert Team(memory).export().failures == []
    git(root(memory), "add", "-A")
    git(root(memory), "commit", "--allow-empty", "-m", "share")


def exchange(one, two):
    """A merge that needs a hand makes git fail."""
    for memory in (one, two):
        publish(memory)
    for memory, other in ((one, two), (two, one)):
        git(root(memory), "pull", "--no-rebase", "--no-edit", root(other), "main")
        assert Team(memory).import_().failures == []


def files(memory):
    return {path.name: path.read_text() for path in root(memory).glob(".trinitas/memories/*")}
