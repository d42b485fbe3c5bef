"""Two people capture, edit, forget, import, switch branches and sync, and a model says what each holds.

Set TWO_STORES_EXAMPLES for a long run.
"""

import contextlib
import itertools
import os
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.repositories import git, repository
from tests.stores import traces
from trinitas import Memory
from trinitas.exchange.exporter import Exporter
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.sync.team.sync import Team

LIVE, SUPERSEDED, FORGOTTEN = range(3)
WHO = st.integers(0, 1)
PICK = st.integers(0, 20)
_numbers = itertools.count()


class Shared(NamedTuple):
    """A decision as a branch has it. When branches are merged, the greater one wins."""

    state: int
    number: int
    text: str


class Person:
    def __init__(self, folder, origin):
        folder.mkdir()
        git(folder, "clone", origin, "clone")
        self.data, self.root = folder / "data", folder / "clone"
        with contextlib.chdir(self.root):
            self.memory = Memory(self.data / "memory.db", use="brief")
        self.branch = "main"
        self.decisions, self.notes = {}, {}
        self.forgotten = set()
        self.own = {}
        """Their own current decisions as they last wrote them, which a branch without the files shows."""


class TwoStores(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(f"world{next(_numbers)}").absolute()
        self.origin = repository(self.folder / "origin")
        git(self.origin, "branch", "side")
        git(self.origin, "checkout", "--detach")
        self.people = [Person(self.folder / name, self.origin) for name in ("one", "two")]
        self.branches = {"main": {}, "side": {}}
        self.exports = []
        self.words = {}

    def new_text(self):
        time.sleep(0.002)  # so that no two edits share a millisecond
        number = next(_numbers)
        return (
            number,
            f"Fact {number} is about zq{''.join(chr(ord('k') + int(digit)) for digit in str(number))}qz",
        )

    def said(self, id, text):
        self.words.setdefault(id, []).append(text.split()[-1])

    def pull(self, person):
        git(person.root, "pull", "--no-rebase", "--no-edit", "origin", person.branch)
        assert Team(person.memory).import_().failures == []
        files = self.branches[person.branch]
        live = {id: one.text for id, one in files.items() if one.state == LIVE}
        live |= {id: text for id, text in person.own.items() if id not in files}
        person.decisions = {id: text for id, text in live.items() if id not in person.forgotten}

    def publish(self, person):
        assert Team(person.memory).export().failures == []
        git(person.root, "add", "-A")
        git(person.root, "commit", "--allow-empty", "-m", "share")
        git(person.root, "push", "origin", person.branch)
        files = self.branches[person.branch]
        files |= {id: Shared(FORGOTTEN, 0, "") for id in person.forgotten & files.keys()}

    def merge(self, source, target):
        git(self.origin, "checkout", target)
        git(self.origin, "merge", "--no-edit", source)
        git(self.origin, "checkout", "--detach")
        files = self.branches[target]
        files |= {id: max(one, files.get(id, one)) for id, one in self.branches[source].items()}

    @rule(who=WHO, action=st.sampled_from(["add", "add", "edit", "supersede", "forget", "pin"]), pick=PICK)
    def change_a_decision(self, who, action, pick):
        person = self.people[who]
        self.pull(person)
        files, (number, text) = self.branches[person.branch], self.new_text()
        id = chosen({id: text for id, text in person.decisions.items() if id in files}, pick)
        if id is None or action in ("add", "supersede"):
            old = id if action == "supersede" else None
            id = person.memory.capture(text, "decision", supersedes=old).id
            if old:
                files[old] = Shared(SUPERSEDED, number, "")
                person.own.pop(old, None)
            files[id], person.own[id] = Shared(LIVE, number, text), text
            self.said(id, text)
        elif action == "edit":
            person.memory.update(id, content=text)
            person.own |= {id: text} if id in person.own else {}
            files[id] = Shared(LIVE, number, text)
            self.said(id, text)
        elif action == "forget":
            assert person.memory.forget(id, confirm=True).erased
            person.forgotten.add(id)
        else:
            person.memory.pin(id)
        self.publish(person)
        self.pull(person)

    @rule(who=WHO)
    def sync(self, who):
        self.pull(self.people[who])
        self.publish(self.people[who])

    @rule(who=WHO)
    def switch_branch(self, who):
        person = self.people[who]
        person.branch = "side" if person.branch == "main" else "main"
        if person.branch == "side":
            self.merge("main", "side")
        git(person.root, "checkout", person.branch)
        self.pull(person)

    @rule()
    def merge_the_side_branch(self):
        self.merge("side", "main")

    @rule(who=WHO, action=st.sampled_from(["add", "turn", "edit", "forget"]), pick=PICK)
    def change_a_note(self, who, action, pick):
        person, (_, text) = self.people[who], self.new_text()
        id = chosen(person.notes, pick)
        if id and action == "forget":
            assert person.memory.forget(id, confirm=True).erased
            person.forgotten.add(id)
            del person.notes[id]
            return
        if id and action == "edit":
            person.memory.update(id, content=text)
        elif action == "turn":
            id = person.memory.store_turn(f"talk{pick % 2}", "user", text).id
        else:
            id = person.memory.capture(text).id
        person.notes[id] = text
        self.said(id, text)

    @rule(who=WHO, form=st.sampled_from(["json", "ndjson", "markdown"]))
    def export_the_notes(self, who, form):
        path = self.folder / f"{next(_numbers)}.{form}"
        with path.open("wb") as file:
            getattr(Exporter(self.people[who].memory.store, types=["note", "turn"]), f"write_{form}")(file)
        self.exports.append((path, dict(self.people[who].notes)))

    @rule(who=WHO, pick=PICK, revive=st.sampled_from([False, False, True]))
    def import_an_export(self, who, pick, revive):
        path, notes = self.exports[pick % len(self.exports)] if self.exports else (None, {})
        if not notes:
            return
        person = self.people[who]
        assert Importer(person.memory.store, revive=revive).run(InputFiles(path).items()).failures == []
        if revive:
            person.forgotten -= notes.keys()
        person.notes = {id: text for id, text in notes.items() if id not in person.forgotten} | person.notes

    @invariant()
    def each_store_holds_what_the_model_says(self):
        for person in self.people:
            held = {one.id: one.content for one in person.memory.page(limit=1000)}
            assert held == person.decisions | person.notes

    def teardown(self):
        for person in self.people:
            person.memory.close()
            words = [word for id in person.forgotten for word in self.words[id]]
            assert traces(person.data, *words) == []


def chosen(memories, pick):
    """One of these ids, by the order of their texts, since ids are random."""
    ids = sorted(memories, key=lambda id: int(memories[id].split()[1]))
    return ids[pick % len(ids)] if ids else None


@pytest.mark.slow
def test_two_stores_follow_the_model():
    examples = int(os.environ.get("TWO_STORES_EXAMPLES", "4"))
    run_state_machine_as_test(TwoStores, settings=settings(max_examples=examples, stateful_step_count=30))
