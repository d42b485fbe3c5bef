"""What the viewer says of who sees a memory, held against what machines, teammates and tokens really get."""

import json
import shutil

import pytest

from tests.lessons.talk import learnt
from tests.repositories import git
from tests.sync.machines.conftest import desktop, laptop, machine  # noqa: F401
from tests.sync.machines.driver import settle
from tests.sync.team import teams
from tests.sync.team.conftest import clones  # noqa: F401
from tests.viewer.test_team import viewer_of
from tests.viewer.test_viewer import signed_in
from trinitas import Memory
from trinitas.access import Access
from trinitas.memory import writing
from trinitas.memory.lessons import choices
from trinitas.sync.machines import exclusions, setup
from trinitas.viewer import api

# ruff: noqa: F811


def ask(memory, name, **arguments):
    return json.loads(api.call(memory, api.Request(name, arguments)))


def cards(memory, **arguments):
    return {one["id"]: one for one in ask(memory, "found", **arguments)["items"]}


@pytest.mark.sqlite_only
def test_the_other_machine_gets_just_what_was_said_to_wait(laptop, desktop):
    memory = laptop.memory
    note, diary = memory.capture("A note.").id, memory.capture("Dear diary.", ns="diary").id
    copy = memory.store.draft(None, type="note", content="From a file.", origin="repository")
    with memory.store.write() as tx:
        exclusions.exclude(tx, "diary")
        copy = writing.insert(tx, copy).id

    def said():
        return [ask(memory, "audience", id=id)["machines"] for id in (note, diary, copy)]

    assert said() == ["waits", "left_out", "stays"]
    before = ask(memory, "machines")["status"]
    assert (before["to_send"], before["last_run"], before["left_out"]) == (1, None, ["diary"])
    assert laptop.sync().sent == ask(desktop.memory, "machines")["status"]["to_read"] == 1
    for one in (desktop, laptop):
        one.sync()
    assert (said(), [one.id for one in desktop.records()]) == (["sent", "left_out", "stays"], [note])
    after = ask(memory, "machines")["status"]
    assert (after["to_send"], after["to_read"], bool(after["last_run"])) == (0, 0, True)
    assert [one["name"] for one in after["machines"] if not one["is_this"]] == ["desktop"]
    assert "shared" not in cards(memory)[note]

    doomed = memory.capture("Soon gone.").id
    laptop.sync()
    memory.forget(doomed, confirm=True)
    assert ask(memory, "machines")["status"]["to_send"] == laptop.sync().sent == 1

    (laptop.files()[0].parent / "half.age").write_bytes(b"half")
    assert "half.age" in ask(memory, "machines")["status"]["problems"][0]["finding"]
    shutil.rmtree(laptop.setup.folder)
    assert "is not there" in ask(memory, "machines")["status"]["fault"]
    setup.stop(memory.settings)
    assert said() == ["sent_earlier", "off", "off"]


def test_a_teammate_gets_just_what_was_said_to_wait(clones):
    ann, bob = clones
    git(teams.root(ann), "config", "user.name", "Ann")
    first = ann.capture("Use Redis.", "decision").id
    assert (ask(ann, "audience", id=first)["team"], ask(ann, "team_folders")["items"]) == ("off", [])
    teams.exchange(ann, bob)
    ann.update(first, content="Use Valkey.")
    ids = [
        ann.capture(f"A {type}.", type).id for type in ("decision", "learning", "note", "preference", "rule")
    ]
    choices.change(ann.store, ids[-1], choices.Change(shared=True))
    ids += [ann.store_turn("s", "user", "Hello").id, ann.capture("Mine.", "decision", ns="global").id]

    written = teams.files(ann)
    waiting = {id for id in ids if ask(ann, "audience", id=id)["team"] == "waits"}
    (folder,) = ask(ann, "team_folders")["items"]
    assert (teams.files(ann), folder["memories"], len(waiting)) == (written, 1, 3)
    outcome = teams.publish(ann)
    assert (folder["to_add"], folder["to_update"]) == (outcome.added, outcome.updated) == (3, 1)
    teams.pull(bob, ann)
    assert cards(bob).keys() == waiting | {first} == {id for id, one in cards(ann).items() if "shared" in one}
    assert {ask(ann, "audience", id=id)["team"] for id in waiting} == {"shared"}
    assert {one["whose"] for one in cards(bob).values()} == {"Ann"}
    assert (len(cards(bob, whose="repository")), cards(bob, whose="you")) == (4, {})

    git(teams.root(ann), "rm", "-r", ".trinitas")
    teams.read(ann)
    assert ask(ann, "audience", id=first)["team"] == "shared_earlier"


def test_cards_say_whose_words_they_are(memory):
    writers = {
        "you": {},
        "your agent": {"author": "agent"},
        "bob": {"token_name": "user:bob"},
        "bob's agent": {"token_name": "bob", "author": "agent"},
        'a teammate called "You"': {"token_name": "You"},
    }
    ids = {name: memory.scoped(**scope).create(f"A note of {name}.").id for name, scope in writers.items()}
    for name, origin in (("a file", "markdown"), ("an import", "mem0"), ("a commit", "git")):
        draft = memory.store.draft(
            None, type="note", content=f"A note of {name}.", origin=origin, author="agent"
        )
        with memory.store.write() as tx:
            ids[name] = writing.insert(tx, draft).id
    assert {one["whose"]: id for id, one in cards(memory).items()} == ids
    for query in ("", "note"):
        groups = ("you", "agents", "teammates", "repository")
        found = [{one["whose"] for one in cards(memory, q=query, whose=whose).values()} for whose in groups]
        assert found == [{"you"}, {"your agent", "a file", "an import"}, {*list(writers)[2:]}, {"a commit"}]


def test_a_learnt_lesson_is_filed_under_whose_its_card_says(memory):
    id = learnt(memory, "Squash before merging.", "always squash before merging")
    noted = memory.scoped(author="agent").capture("Use tabs before merging.", "rule").id
    for query in ("", "merging"):
        found = [set(cards(memory, q=query, type="rule", whose=whose)) for whose in ("you", "agents")]
        assert found == [{id}, {noted}]


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, '{"web": ["shop*"], "leads": ["*"]}'])
def test_those_who_are_named_can_read_it_and_no_others(memory, listen, view, provider, groups):
    server = listen("--http", "0", env=provider.settings(**({"oauth_groups": groups} if groups else {})))
    granted = {"ci": ["shop"], "all": []}
    secrets = {
        name: Access(memory).create(name, allowed, read_only=False) for name, allowed in granted.items()
    }
    tokens = {name: viewer_of(server, secret) for name, secret in secrets.items()}
    tokens["the owner"] = viewer_of(server, None)
    people = {
        name: viewer_of(server, provider.token(name, groups=[name])) for name in ("web", "leads", "none")
    }
    ann = viewer_of(server, provider.token("ann", groups=["leads"]))
    own = ann.get("api/overview").json()["own_ns"]
    for ns in ("shop", "shop-two", "blog", "global", own):
        id = memory.capture(f"In {ns}.", ns=ns).id
        said = ann.get(f"api/audience?id={id}").json()["readers"]
        can_read = {name for name, one in (tokens | people).items() if one.get(f"api/one?id={id}").is_success}
        assert {*said["tokens"], *(people if said["everyone"] else said["groups"])} == can_read, ns
        (card,) = (one for one in ann.get("api/found").json()["items"] if one["id"] == id)
        assert ("shared" in card) == bool(can_read) == (ns != own)
    local = signed_in(view())
    as_a_token = {"authorization": f"Bearer {secrets['all']}"}
    assert local.get(f"/api/one?id={id}", headers=as_a_token).status_code == 404


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize("flags", [(), ("--no-auth",)])
def test_a_teams_viewer_shows_nothing_of_the_servers_own_sync(
    laptop, desktop, clones, listen, tmp_path, flags
):
    id = laptop.memory.capture("Use Redis.", "decision").id
    settle(laptop, desktop)
    for one in (laptop, desktop):
        one.memory.update(id, content=f"Use {len(one.db.parent.name)} shards.")
    settle(laptop, desktop)
    with Memory(laptop.db, ns="shop") as in_a_clone:
        teams.publish(in_a_clone)
        assert (
            len(ask(in_a_clone, "team_folders")["items"]) == ask(in_a_clone, "sync_conflicts")["total"] == 1
        )

    client = viewer_of(listen("--http", "0", "--db", str(laptop.db), *flags), "" if flags else None)
    for call in (
        "machines",
        "team_folders",
        "sync_conflicts",
        f"audience?id={id}",
        "concerns?ns=shop",
        "found",
    ):
        answer = client.get(f"api/{call}")
        assert answer.is_success
        assert not any(word in answer.text for word in (tmp_path.name, "laptop", "desktop", "folder")), call
    assert client.get(f"api/audience?id={id}").json()["readers"]["anybody"] == bool(flags)
    assert client.post("api/settle", json={"id": id, "expected": "x", "field": "text"}).status_code == 403
