"""Two people talk, compact, fork, opt out, forget, restore, and switch or move projects, in any order.

Each text has a word of its own. No word may reach a file, an export, a hook or a teammate that it should not,
and no ordinary one may be lost. Set PLANTED_WORDS_EXAMPLES for a long run.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.network import Listening
from tests.privacy.people import Chat, Person
from tests.repositories import git, repository
from tests.stores import locked, traces
from trinitas.privacy.markers import MARKER

PICK = st.integers(0, 30)
SUMMARY_START = "This session is being continued from a previous conversation.\n\nSummary:\n"
_numbers = itertools.count()


@dataclass(eq=False)
class Project:
    person: Person
    folder: Path
    is_teams: bool = False

    @property
    def is_opted_out(self):
        return (self.folder / MARKER).exists()


@dataclass(eq=False)
class Word:
    text: str
    person: Person
    project: Project | None
    """None for a personal preference."""
    is_secret: bool = False
    """Whether it was private, a password, or said during an opt-out."""
    is_forgotten: bool = False
    must_be_kept: bool = False
    was_sent: bool = False
    """Whether its person chose to put it on the server."""

    @property
    def is_teams(self):
        return bool(self.project and self.project.is_teams)

    def may_be_told(self, project):
        if self.is_secret or self.is_forgotten:
            return False
        if self.project is None:
            return self.person is project.person
        return self.project is project or (self.is_teams and project.is_teams)


@dataclass(eq=False)
class Session:
    chat: Chat
    project: Project
    own: list = field(default_factory=list)
    inherited: list = field(default_factory=list)

    def go_to(self, project):
        self.project, self.chat.folder = project, project.folder

    @property
    def projects(self):
        return {self.project, *(word.project for word in self.words)}

    @property
    def words(self):
        return self.inherited + self.own


class PlantedWords(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = Path(f"world{next(_numbers)}").absolute()
        self.admin = Person(self.world / "server", None)
        with self.admin.working_in(self.admin.home):
            self.server = Listening("--http", "0")
        self.words, self.sessions, self.projects, self.backups, self.clients = [], [], [], [], {}
        self.people = [self.new_person(name) for name in ("one", "two")]

    def new_person(self, name):
        person = Person(self.world / name, self.server.url("http"))
        token = self.admin.run("token", "create", name).strip()
        self.clients[person] = self.server.connect("http", token)
        shop = repository(person.home / "shop", "https://git.example.com/acme/shop.git")
        person.run("install", "claude-code", "--url", person.url, "--token", token, folder=shop)
        (person.home / "letters").mkdir()
        self.projects.append(Project(person, shop, is_teams=True))
        self.projects.append(Project(person, repository(person.home / "diary")))
        self.projects.append(Project(person, person.home / "letters"))
        return person

    def plant(self, person, project, is_secret=False):
        letters = "".join(chr(ord("k") + int(digit)) for digit in str(next(_numbers)))
        self.words.append(Word(f"zq{letters}qz", person, project, is_secret))
        return self.words[-1]

    def send(self, session, name, **fields):
        told = session.chat.send(name, **fields)
        assert [
            word for word in self.words if word.text in told and not word.may_be_told(session.project)
        ] == []

    def session(self, pick):
        """One of the latest sessions, so that they grow long."""
        if not self.sessions:
            self.start(pick)
        return chosen(self.sessions[-3:], pick)

    # In a session

    @initialize(pick=PICK)
    def first_session(self, pick):
        self.start(pick)

    @rule(pick=PICK)
    def start(self, pick):
        project = chosen(self.projects, pick)
        session = Session(Chat(project.person, project.folder), project)
        self.sessions.append(session)
        self.send(session, "SessionStart", source="startup")
        self.exchange(session, "plain", "stop")

    @rule(
        pick=PICK,
        kind=st.sampled_from(["plain", "private", "password"]),
        ending=st.sampled_from(["stop", "interrupted", "locked"]),
    )
    def talk(self, pick, kind, ending):
        self.exchange(self.session(pick), kind, ending)

    def exchange(self, session, kind, ending):
        project, chat = session.project, session.chat
        word = self.plant(project.person, project, kind != "plain" or project.is_opted_out)
        session.own.append(word)
        prompt = f"How does the invoice job treat {word.text}?"
        command, reply = f"./invoice --customer {word.text}", f"The invoice job skips {word.text} at night."
        if kind == "private":
            prompt = f"How does the invoice job treat <private>{word.text}</private>?"
        elif kind == "password":
            prompt, reply = "Let the invoice job log in.", "It can log in now."
            command = f"gh secret set INVOICE_LOGIN --body {word.text}7"
        self.send(session, "UserPromptSubmit", prompt=prompt)
        chat.write("user", prompt)
        chat.run_command(command, "Done.")
        chat.write("assistant", reply)
        if ending == "interrupted":
            return
        with project.person.working_in(project.folder), lock_if(ending == "locked", project.person):
            self.send(session, "Stop", last_assistant_message=reply)
        word.must_be_kept = ending == "stop" and not word.is_secret

    @rule(pick=PICK)
    def repeat_what_was_secret(self, pick):
        session = self.session(pick)
        if hidden := [word.text for word in session.words if word.is_secret]:
            self.send(session, "UserPromptSubmit", prompt="Which customers did I name?")
            session.chat.write("user", "Which customers did I name?")
            said = [text for text in hidden if f"{text}7" not in session.chat.transcript.read_text()]
            reply = f"You named {', '.join(said)}."
            session.chat.write("assistant", reply)
            self.send(session, "Stop", last_assistant_message=reply)

    @rule(pick=PICK, other=PICK)
    def visit_another_project(self, pick, other):
        session = self.teams_session(pick)
        shop = session.project
        own = [one for one in self.projects if one.person is shop.person and not one.is_teams]
        session.go_to(chosen(own, other))
        self.exchange(session, "plain", "stop")
        session.go_to(shop)
        self.repeat_at_work(session, session.own[-1].text)

    @rule(pick=PICK)
    def quote_a_preference(self, pick):
        session = self.teams_session(pick)
        self.note_a_preference(self.people.index(session.project.person), on_server=False)
        self.repeat_at_work(session, self.words[-1].text)

    def teams_session(self, pick):
        """One of the latest sessions in the team's project."""
        if not any(one.project.is_teams for one in self.sessions):
            self.start(self.projects.index(chosen([one for one in self.projects if one.is_teams], pick)))
        return chosen([one for one in self.sessions if one.project.is_teams][-3:], pick)

    def repeat_at_work(self, session, text):
        prompt, reply = "Run the invoice job again.", f"It ran, with {text} in mind."
        self.send(session, "UserPromptSubmit", prompt=prompt)
        session.chat.write("user", prompt)
        session.chat.run_command("./invoice", "Done.")
        session.chat.run_command(f"./invoice --note {text}", "Done.")
        session.chat.write("assistant", reply)
        self.send(session, "Stop", last_assistant_message=reply)

    @rule(pick=PICK)
    def compact(self, pick):
        session = self.session(pick)
        self.send(session, "PreCompact", trigger="auto")
        transcript = session.chat.transcript.read_text()
        asked = [word.text for word in session.words if f"{word.text}7" not in transcript]
        summary = f"All user messages: {', '.join(asked)}. " + "The work on the invoice job goes on. " * 12
        session.chat.write("user", SUMMARY_START + summary, isCompactSummary=True)
        self.send(session, "SessionStart", source="compact")
        self.send(session, "Stop", last_assistant_message="")

    @rule(pick=PICK, keeps_ids=st.booleans())
    def fork(self, pick, keeps_ids):
        parent = self.session(pick)
        session = Session(parent.chat.fork(keeps_ids), parent.project, inherited=parent.words)
        self.sessions.append(session)
        self.send(session, "SessionStart", source="fork")
        self.exchange(session, "plain", "stop")

    # Between sessions

    @rule(pick=PICK)
    def opt_out_or_back_in(self, pick):
        project = self.session(pick).project
        marker = project.folder / MARKER
        marker.unlink() if project.is_opted_out else marker.touch()

    @rule(pick=PICK)
    def forget_session(self, pick):
        session = self.session(pick)
        person = session.project.person
        if session.project.is_teams:
            # The server can forget only what it has been sent.
            self.send(session, "Stop", last_assistant_message="")
            self.clients[person].call("forget", filter={"session_id": session.chat.id}, confirm=True)
        person.run("forget", "--session", session.chat.id, "--yes", folder=session.project.folder)
        for word in session.own:
            word.is_forgotten = True
        for word in session.words:
            word.must_be_kept = False

    @rule(pick=PICK, on_server=st.booleans())
    def note_a_preference(self, pick, on_server):
        person = chosen(self.people, pick)
        word = self.plant(person, None)
        text = f"For the invoice job, I like {word.text} best."
        if on_server:
            self.clients[person].call("capture", content=text, type="preference", ns="global")
            word.was_sent = True
        else:
            person.run("remember", text, "--type", "preference", "--ns", "global")

    @rule(pick=PICK)
    def learn(self, pick):
        project = chosen(self.projects[1::3], pick)
        project.person.run("learn", "--all", "--yes", folder=project.folder)

    @rule(pick=PICK)
    def back_up(self, pick):
        person = self.session(pick).project.person
        person.run("list")
        folder = json.loads(person.run("backup", "--json"))["path"]
        self.backups.append((person, folder, {word for word in self.words if word.must_be_kept}))

    @rule(pick=PICK)
    def restore(self, pick):
        if self.backups:
            person, folder, held = chosen(self.backups, pick)
            person.run("restore", folder)
            for word in self.words:
                if word.person is person and not word.is_teams and word not in held:
                    word.must_be_kept = False

    @rule(pick=PICK, stranger_moves_in=st.booleans())
    def move(self, pick, stranger_moves_in):
        project = self.session(pick).project
        if not (project.folder / ".git").exists():
            return
        former = project.folder
        project.folder = Path(shutil.move(former, former.with_name(f"moved{next(_numbers)}")))
        self.sessions = [session for session in self.sessions if project not in session.projects]
        if stranger_moves_in:
            former.mkdir()
            git(former, "init", "-b", "main")
            git(former, "commit", "--allow-empty", "-m", f"Start {next(_numbers)}")
            self.projects.append(Project(project.person, former))
            self.start(len(self.projects) - 1)
        self.start(self.projects.index(project))

    # What is where

    @rule()
    def check(self):
        on_server = self.admin.run("export", "--ns", "*", "--format", "ndjson")
        assert self.found(on_server, lambda word: word.is_secret or word.is_forgotten) == []
        assert self.missing(on_server, lambda word: word.is_teams) == []
        self.check_files(self.admin.data, lambda word: word.is_secret or not (word.is_teams or word.was_sent))
        for person in self.people:
            self.check_machine(person)

    def check_machine(self, person):
        def is_others(word):
            return word.person is not person

        exported = person.run("export", "--ns", "*", "--format", "ndjson")
        assert self.found(exported, lambda word: word.is_secret or word.is_forgotten) == []
        self.check_files(person.data, lambda word: word.is_secret or is_others(word))
        dump = json.dumps(self.clients[person].call("export_dump", ns="*"))
        assert self.found(dump, lambda word: is_others(word) and not word.is_teams) == []
        for project in self.projects:
            if project.person is person and not project.is_teams:
                hits = person.run("search", "invoice", "--limit", "100", "--json", folder=project.folder)
                assert self.found(hits, lambda word, project=project: not word.may_be_told(project)) == []
                assert self.missing(hits, lambda word, project=project: word.project is project) == []

    def check_files(self, folder, is_barred):
        assert traces(folder, *(word.text for word in self.words if is_barred(word))) == []

    def found(self, text, is_barred):
        present = set(re.findall(r"zq[k-t]+?qz", text))
        return [word for word in self.words if word.text in present and is_barred(word)]

    def missing(self, text, belongs):
        return [word for word in self.words if word.must_be_kept and belongs(word) and word.text not in text]

    def teardown(self):
        with contextlib.closing(self.server):
            self.check()
            for person in self.people:
                person.run("forget", "--purge-backups")
                self.check_files(person.data, lambda word: word.is_forgotten)


def chosen(options, pick):
    return options[pick % len(options)]


def lock_if(is_wanted, person):
    return locked(person.data) if is_wanted else contextlib.nullcontext()


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_no_word_goes_where_it_should_not():
    examples = int(os.environ.get("PLANTED_WORDS_EXAMPLES", "4"))
    # Shrinking would take an hour, and the steps that are printed are few enough.
    limits = settings(max_examples=examples, stateful_step_count=25, phases=[Phase.generate])
    run_state_machine_as_test(PlantedWords, settings=limits)
