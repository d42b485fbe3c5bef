"""Every change in the viewer that is not an erasure can be undone, and no undo loses another's work."""

import msgspec
import pytest

from tests.viewer.shop import ORDERS, record_session
from trinitas import times
from trinitas.errors import Conflict, Forbidden, InvalidInput
from trinitas.store import pairs
from trinitas.viewer import api


def call(memory, name, **values):
    return msgspec.json.decode(api.call(memory, api.Request(name, values)))


def undo(memory, answer):
    call(memory, answer["undo"]["name"], **answer["undo"]["values"])


def state(memory):
    """All that is current, with its links, pairs and marks."""
    with memory.store.read() as tx:
        judged = [pairs.of(tx, one.key) for one in memory.page()]
    return judged + [
        (msgspec.structs.replace(memory.check(one.id), version=0, updated_at=None), memory.links(one.id))
        for one in memory.page()
    ]


def correct(memory, later, earlier):
    with memory.store.write() as tx:
        pairs.put(tx, memory.get(later).key, memory.get(earlier).key, pairs.CORRECTS)


@pytest.mark.parametrize(
    ("name", "of", "values"),
    [
        ("update", "note", {"fields": {"content": "We deploy at night.", "tags": []}}),
        ("update", "note", {"fields": {"title": None}}),
        ("update", "note", {"fields": {"pinned": False}}),
        ("update", "note", {"fields": {"archived": True}}),
        ("update", "handoff", {"fields": {"content": "Nothing is done."}}),
        ("set_status", "task", {"status": "done"}),
        ("set_status", "handoff", {"status": "done"}),
        ("confirm", "note", {}),
        ("replace", "note", {"content": "We deploy at night."}),
        ("replace", "note", {"by": "later"}),
    ],
)
def test_an_undo_puts_everything_back(memory, name, of, values):
    agent = memory.scoped(author="agent")
    ids = {
        "note": agent.create("We deploy on Tuesdays.", title="Deploys", tags=["ops"], pinned=True).id,
        "later": agent.create("We deploy on Fridays.").id,
        "task": agent.create_task("Add an index").id,
        "handoff": agent.handoff("Port refunds", "blocked", "Waiting for keys.").id,
    }
    agent.link(agent.create("Deploys are weekly.", "atom").id, ids["note"], "derived_from")
    correct(memory, ids["later"], ids["note"])
    before = state(memory)
    values = values | ({"by": ids["later"]} if "by" in values else {})
    answer = call(memory.scoped(author="user"), name, id=ids[of], **values)
    assert state(memory) != before
    undo(memory.scoped(author="user"), answer)
    assert state(memory) == before


@pytest.mark.parametrize(
    "fields", [{"archived": True}, {"content": "The page is fast now, through a cache."}]
)
def test_a_sessions_digest_follows_an_undo(memory, fields):
    record_session(memory, "s", ORDERS, times.now())

    def digests():
        return [one.content for one in memory.page(types=["session"])]

    before = digests()
    answer = call(memory, "update", id=memory.recent_turns("s")[-1].id, fields=fields)
    assert digests() != before
    undo(memory, answer)
    assert digests() == before


def test_an_undo_keeps_what_was_changed_since(memory):
    id = memory.capture("We deploy on Tuesdays.").id
    pinning = call(memory, "update", id=id, fields={"pinned": True})
    editing = call(memory, "update", id=id, fields={"content": "We deploy on Mondays."})
    memory.update(id, content="We deploy on Fridays.")
    undo(memory, pinning)
    with pytest.raises(Conflict):
        undo(memory, editing)
    assert (memory.get(id).pinned, memory.get(id).content) == (False, "We deploy on Fridays.")


def test_a_replacement_keeps_the_title_and_stays_once_another_has_worked_on_it(memory):
    id = memory.capture("We deploy on Tuesdays.", title="Deploys").id
    answer = call(memory, "replace", id=id, content="We deploy on Mondays.")
    assert memory.get(answer["id"]).title == answer["about"] == "Deploys"
    memory.update(answer["id"], content="We deploy on Mondays, at noon.")
    with pytest.raises(Conflict):
        undo(memory, answer)
    assert [one.id for one in memory.page()] == [answer["id"]]
    untitled = call(memory, "replace", id=answer["id"], content="We deploy daily.", untitled=True)
    assert memory.get(untitled["id"]).title is None


def test_a_replaced_memory_can_be_made_current_again_at_any_time(memory):
    id = memory.capture("We deploy on Tuesdays.").id
    new = call(memory, "replace", id=id, content="We deploy on Mondays.")["id"]
    replaced = state(memory)
    answer = call(memory, "update", id=id, fields={"superseded_by": None})
    assert ({one.id for one in memory.page()}, memory.links(id)) == ({id, new}, [])
    undo(memory, answer)
    assert state(memory) == replaced


def test_an_undo_puts_nobodys_name_on_anothers_words(memory):
    ada, ben = (memory.scoped(token_name=name, author="user") for name in ("user:ada", "user:ben"))
    id = ada.capture("We deploy on Tuesdays.").id
    answer = call(ben, "update", id=id, fields={"content": "We deploy on Mondays."})
    ben.update(id, title="Ben's title")
    undo(ben, answer)
    assert (memory.get(id).content, memory.get(id).token_name) == ("We deploy on Tuesdays.", "user:ben")

    rule = ada.capture("Always run the tests.", "rule").id
    with pytest.raises(Forbidden):
        undo(ben, call(ada, "update", id=rule, fields={"archived": True}))


@pytest.mark.parametrize(
    "receipt", [{"edits": 1}, {"edits": [{"id": "ID", "version": 1, "fields": ["key"], "checksum": 0}]}]
)
def test_a_made_up_receipt_is_refused(memory, receipt):
    text = msgspec.json.encode(receipt).decode().replace("ID", memory.capture("A note.").id)
    with pytest.raises(InvalidInput):
        call(memory, "undo", receipt=msgspec.json.decode(text))
