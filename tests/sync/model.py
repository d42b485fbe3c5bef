"""A seeded model of Ann's three machines and her two teammates.

Everybody has a store, a clone and a wrong clock. Each of Ann's machines has its own copy of the synced
folder, and files cross late, twice, half written or as conflict copies. At the end every branch is merged and
every file arrives. All must then agree, with nothing lost and nothing revived.
"""

import contextlib
import itertools
import os
import random
import string
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from tests.repositories import git, repository
from tests.sync.machines.driver import Machine
from tests.sync.team import teams
from trinitas import times
from trinitas.memory import conflicts
from trinitas.sync import settling

DAY_MS = 86_400_000
START_SECONDS = 1_773_000_000


class Person:
    """A store, with a clone and a clock."""

    def __init__(self, place: Path, origin: Path, ticks: Iterator[int], skew_ms: int):
        self.name, self.ticks, self.skew_ms, self.clone = place.name, ticks, skew_ms, place / "shop"
        place.mkdir()
        git(place, "clone", origin, self.clone)
        git(self.clone, "remote", "set-url", "origin", "https://example.com/team/shop.git")
        with contextlib.chdir(self.clone):
            self.machine = Machine(place / f"{self.name}-data", place / "folder", joins=False, ns=None)
        self.memory = self.machine.memory
        self.branch, self.side_branches = "main", []
        self.has_forgotten = set()

    @contextlib.contextmanager
    def acting(self):
        now_ms = next(self.ticks) + self.skew_ms
        with mock.patch.object(times, "now_ms", lambda: now_ms), contextlib.chdir(self.clone):
            yield

    def sees(self) -> dict:
        return {one.id: one for one in self.memory.page(limit=1000)}


def texts_of(record) -> set[str]:
    return {record.content, *filter(None, map(conflicts.text_of, conflicts.rivals(record)))}


def titles_of(record) -> set[str]:
    rivals = (rival.value for rival in conflicts.rivals(record) if rival.field == "title")
    return {record.title, *rivals} - {None}


def play(folder: Path, seed: int, steps: int) -> "Model":
    """Run a model. The seed also decides the ids, the files' names and the times, so that a run replays."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{START_SECONDS} +0000")
    with (
        mock.patch.object(os, "urandom", random.Random(f"names {seed}").randbytes),
        mock.patch.object(times, "now_ms", lambda: START_SECONDS * 1000),
        mock.patch.dict(os.environ, dates),
    ):
        model = Model(folder, seed)
        model.run(steps)
    return model


class Model:
    """Does random things, and keeps its own account of what must come of them."""

    def __init__(self, folder: Path, seed: int):
        self.random, self.log = random.Random(seed), []
        self.origin = folder / "origin.git"
        git(folder, "clone", "--bare", repository(folder / "first"), self.origin)
        names = ("laptop", "desktop", "tablet", "bob", "cy")
        skews = [self.random.randint(-3 * DAY_MS, 3 * DAY_MS) for _ in names]
        ticks = itertools.count(times.now_ms(), 1000)
        self.people = [
            Person(folder / name, self.origin, ticks, skew) for name, skew in zip(names, skews, strict=True)
        ]
        self.anns = self.people[:3]
        key = None
        for one in self.anns:
            with one.acting():
                if key:
                    (one.machine.folder / "trinitas-sync").mkdir(parents=True)
                    for file in self.anns[0].machine.files():
                        (one.machine.folder / "trinitas-sync" / file.name).write_bytes(file.read_bytes())
                one.machine.join(key)
                one.machine.sync()
                key = one.machine.setup.key
        self.owners, self.written, self.replaced, self.tags = {}, {}, set(), {}
        self.titles = {}
        self.forgotten, self.forgotten_by_ann = set(), set()

    def run(self, steps: int) -> None:
        for_all = [self.capture] * 2 + [self.reword] * 3 + [self.tag] * 2 + [self.exchange] * 4
        for_all += [self.retitle] * 2 + [self.switch, self.merge, self.resolve, self.forget]
        try:
            for _ in range(steps):
                one = self.random.choice(self.people)
                action = self.random.choice(for_all + ([self.sync] * 9 if one in self.anns else []))
                with one.acting():
                    self.log.append(f"{one.name} on {one.branch}: {action.__name__} {action(one) or ''}")
                    assert not one.has_forgotten & one.sees().keys(), f"revived for {one.name}"
            self.deliver_everything()
            self.check()
        except AssertionError as error:
            error.add_note("\n".join(self.log))
            raise
        finally:
            for one in self.people:
                one.memory.close()

    # What people do.

    def capture(self, one):
        text, is_shared = self._words(), self.random.random() < 0.6
        id = one.memory.create(text, type="decision" if is_shared else "note").id
        self.owners[id] = self.people if is_shared else self.anns if one in self.anns else [one]
        self.written[id], self.titles[id], self.tags[id] = {text}, set(), set()
        return id, is_shared, text

    def reword(self, one):
        if record := self._some_memory(one):
            text = self._words()
            one.memory.update(record.id, content=text)
            self.replaced |= texts_of(record)
            self.written[record.id].add(text)
            return record.id, sorted(texts_of(record)), text
        return None

    def retitle(self, one):
        if record := self._some_memory(one):
            title = self._words()
            one.memory.update(record.id, title=title)
            self.replaced |= titles_of(record)
            self.titles[record.id].add(title)
            return record.id, sorted(titles_of(record)), title
        return None

    def tag(self, one):
        if record := self._some_memory(one):
            tag = self._words().split()[0]
            one.memory.update(record.id, tags=[*record.tags, tag])
            self.tags[record.id].add(tag)
            return record.id, tag
        return None

    def resolve(self, one):
        for record in filter(conflicts.rivals, one.sees().values()):
            chosen = self.random.choice([None, 0])
            kept = settling.settle(one.memory.store, record.id, chosen)
            dropped = (texts_of(record) | titles_of(record)) - texts_of(kept) - titles_of(kept)
            self.replaced |= dropped
            return record.id, sorted(dropped)
        return None

    def forget(self, one):
        if record := self._some_memory(one):
            one.memory.forget(record.id, confirm=True)
            one.has_forgotten.add(record.id)
            self.forgotten.add(record.id)
            self.forgotten_by_ann.update([record.id] if one in self.anns else [])
            return record.id
        return None

    def exchange(self, one):
        teams.publish(one.memory)
        if one.branch == "main":
            origin = os.path.relpath(self.origin, one.clone)  # a merge commit's message has it
            teams.do(one.memory, "pull", "--no-rebase", "--no-edit", origin, "main")
            git(one.clone, "push", self.origin, "main")

    def switch(self, one):
        teams.publish(one.memory)
        unused = [name for name in ("master", "trial") if name not in one.side_branches]
        one.branch = self.random.choice(["main", *one.side_branches, *unused[:1]])
        is_new = one.branch in unused
        one.side_branches += [one.branch] if is_new else []
        teams.switch(one.memory, *(["-b"] if is_new else []), one.branch)
        return one.branch

    def merge(self, one):
        teams.publish(one.memory)
        one.branch = "main"
        teams.switch(one.memory, "main")
        while one.side_branches:
            name = one.side_branches.pop()
            teams.do(one.memory, "merge", "--no-edit", name)
            git(one.clone, "branch", "-d", name)

    def sync(self, one):
        other = self.random.choice([ann for ann in self.anns if ann is not one])
        for file in other.machine.files():
            data, target = file.read_bytes(), Path(one.machine.setup.folder) / file.name
            fate = self.random.choices(["whole", "late", "half", "copy"], [12, 4, 1, 1])[0]
            if fate == "whole" or (fate == "half" and not target.exists()):
                self._put(target, data if fate == "whole" else data[: len(data) // 2])
            elif fate == "copy" and "conflict" not in file.name:
                self._put(target.with_stem(f"{target.stem}.sync-conflict-20260314"), data)
        one.machine.sync()
        return f"from {other.name}"

    # The end.

    def deliver_everything(self) -> None:
        before = None
        for _ in range(10):
            for one in self.people:
                with one.acting():
                    self.merge(one)
                    self.exchange(one)
                    if one in self.anns:
                        self._sync_as_dropbox_would(one)
            now = [teams.files(one.memory) for one in self.people], [one.machine.state() for one in self.anns]
            if now == before:
                return
            before = now
        raise AssertionError("They keep sending.")

    def check(self) -> None:
        views = {one: one.sees() for one in self.people}
        for id, owners in self.owners.items():
            having = [one.name for one in self.people if id in views[one]]
            expected = [] if id in self.forgotten else [one.name for one in owners]
            assert having == expected, (id, having)
            if expected:
                self._check_memory(id, {one: views[one][id] for one in owners})
        in_git = " ".join(teams.files(self.people[0].memory).values())
        in_folders = " ".join(one.machine.folder_text() for one in self.anns)
        for id in self.forgotten:
            assert not any(text in in_git for text in self.written[id] | self.titles[id]), (id, "it is left")
        for id in self.forgotten_by_ann:
            left = [text for text in self.written[id] | self.titles[id] if text in in_folders]
            assert not left, (id, "it is left")

    def _check_memory(self, id: str, seen: dict) -> None:
        """All use one text and title, and have every tag. Only Ann sees what her machines disagree about."""
        said = {
            one.name: (record.content, record.title, sorted(texts_of(record) | titles_of(record)))
            for one, record in seen.items()
        }
        assert len({(record.content, record.title) for record in seen.values()}) == 1, (id, said)
        for group in (self.anns, self.people[3:]):
            assert len({repr(said[one.name]) for one in group if one in seen}) <= 1, (id, said)
        kept = {text for record in seen.values() for text in texts_of(record) | titles_of(record)}
        assert (self.written[id] | self.titles[id]) - self.replaced <= kept, (id, said)
        assert all(set(record.tags) == self.tags[id] for record in seen.values()), (id, "a tag is lost")

    def _sync_as_dropbox_would(self, one) -> None:
        """Give a machine the largest copy of every file, and mirror its folder to the others afterwards."""
        files = sorted(
            (file for ann in self.anns for file in ann.machine.files()), key=lambda f: f.stat().st_size
        )
        whole = {file.name: file.read_bytes() for file in files}
        for name, data in whole.items():
            self._put(Path(one.machine.setup.folder) / name, data)
        problems = " ".join(one.machine.sync().problems)
        # The user deletes a piece whose original has gone, as the error says.
        for file in one.machine.files():
            if file.name in problems:
                file.unlink()
        kept = {file.name: file.read_bytes() for file in one.machine.files()}
        for ann in self.anns:
            for file in ann.machine.files():
                if file.name not in kept:
                    file.unlink()
            for name, data in kept.items():
                self._put(Path(ann.machine.setup.folder) / name, data)

    def _put(self, file: Path, data: bytes) -> None:
        if not file.exists() or file.read_bytes() != data:
            file.write_bytes(data)

    def _some_memory(self, one):
        seen = one.sees()
        known = [seen[id] for id in self.owners if id in seen]
        return self.random.choice(known[-4:]) if known else None

    def _words(self) -> str:
        return " ".join("".join(self.random.choices(string.ascii_lowercase, k=6)) for _ in range(2))
