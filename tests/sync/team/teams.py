"""What teammates do with their clones. A `Memory` stands for one person in one checkout."""

from msgspec.structs import replace

from tests.repositories import git
from trinitas.git import project
from trinitas.memory.lessons import listing
from trinitas.sync import fields
from trinitas.sync.team.files import SHARED_FIELDS
from trinitas.sync.team.sync import Team


def root(memory):
    return memory.scope.project.root


def read(memory):
    outcome = Team(memory).import_()
    assert outcome.failures == []
    return outcome


def publish(memory, *more_types):
    """Export and commit."""
    outcome = Team(memory).export(more_types)
    assert outcome.failures == []
    git(root(memory), "add", "-A")
    git(root(memory), "commit", "--allow-empty", "-m", "share")
    return outcome


def do(memory, *command):
    """Run git and read the files, as a server would. A merge that needs a hand makes git fail."""
    git(root(memory), *command)
    return read(memory)


def switch(memory, *arguments):
    return do(memory, "checkout", *arguments)


def pull(memory, other, branch="main"):
    return do(memory, "pull", "--no-rebase", "--no-edit", root(other), branch)


def exchange(one, two):
    for memory in (one, two):
        publish(memory)
    pull(one, two)
    pull(two, one)


def worktree(memory, name, *arguments):
    """The same person in a new working tree. `arguments` are those of `git worktree add` after its path."""
    folder = root(memory).with_name(name)
    git(root(memory), "worktree", "add", folder, *arguments)
    there = memory.in_project(project.around(str(folder)))
    read(there)
    return there


def current(memory):
    """The texts that a person is told in their checkout."""
    return {one.content for one in memory.page(limit=1000)}


def shared(memory):
    """By id, all that a team shares of each memory, to compare two people by."""
    listed = memory.page(limit=1000, include_superseded=True)
    unmarked = (replace(one, details=listing.without_marks(one.details)) for one in listed)
    return {
        one.id: fields.of(one, SHARED_FIELDS) for one in unmarked if one.type != "note" and not one.is_turn
    }


def files(memory):
    return {path.name: path.read_text() for path in root(memory).glob(".trinitas/memories/*")}
