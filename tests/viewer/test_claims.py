"""What the viewer says of a memory is what the code that tells, settles or refuses then does."""

import pytest

from tests.repositories import git
from tests.viewer.test_undo import call, correct, undo
from trinitas import Reviews
from trinitas.errors import TrinitasError
from trinitas.minds.library import Minds


def minds_file(memory, folder):
    (folder / "vault").mkdir()
    (folder / "vault/soup.md").write_text("# Soup\n\nIt needs salt.\n")
    Minds(memory).add("recipes", folder / "vault")
    Minds(memory).sync("recipes")
    return memory.page(ns="recipes")[0]


def test_what_is_marked_as_briefed_is_what_a_hook_tells(shop, send, project):
    def pin(name, type="note", **more):
        return shop.create(f"Remember {name}. " + "It matters a lot. " * 8, type, pinned=True, **more).id

    ids = {f"rule{n}x": pin(f"rule{n}x", "rule") for n in range(30)}
    ids |= {f"task{n}x": shop.create_task(f"task{n}x " + "and so on " * 12).id for n in range(30)}
    ids |= {name: pin(name) for name in ("plain", "archived", "replaced")}
    ids |= {"lapsed": pin("lapsed", expires_at="2020-01-01"), "everywhere": pin("everywhere", ns="global")}
    ids["instruction"] = pin("instruction", "instruction")
    shop.archive(ids["archived"])
    shop.replace(ids["replaced"], "Something else.")

    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(project), "source": "startup"}
    told = send("claude-code", event)["hookSpecificOutput"]["additionalContext"]
    shown = call(shop, "briefing", ns=shop.ns)["shown"]
    marked = {name for name, id in ids.items() if id in shown}
    assert marked == {name for name in ids if f"Remember {name}." in told or f"{name} and so on" in told}
    assert {"plain", "everywhere"} <= marked
    assert not marked & {"archived", "replaced", "lapsed", "instruction", "task0x"}
    listed = call(shop, "found", ns=shop.ns, state="pinned")["items"]
    assert ids["everywhere"] in [item["id"] for item in listed]


@pytest.mark.parametrize("kind", ["stale", "conflicting", "duplicate"])
def test_confirming_one_card_leaves_the_others_of_its_note(shop, project, kind):
    (project / "rates.py").write_text("RATE = 19\n")
    git(project, "add", ".")
    git(project, "commit", "-m", "Add the rates")
    id = shop.create("The rates are in rates.py.").id
    shop.create("The rates are in rates.py!")
    correct(shop, shop.create("The rates come from a service.").id, id)
    revision = call(shop, "revision")
    git(project, "rm", "rates.py")
    git(project, "commit", "-m", "Drop the rates")
    assert call(shop, "revision") != revision

    def cards():
        return {one["kind"]: one for one in call(shop, "concerns", ns=shop.ns)["items"] if one["id"] == id}

    before = cards()
    assert before.keys() == {"stale", "conflicting", "duplicate"}
    answer = call(shop, "confirm", id=id, kind=kind, later=(before[kind]["later"] or {}).get("id"))
    assert cards().keys() == before.keys() - {kind}
    undo(shop, answer)
    assert cards().keys() == before.keys()


def test_a_change_is_offered_only_if_it_would_be_made(memory, tmp_path):
    ada, ben = (memory.scoped(token_name=name, author="user") for name in ("user:ada", "user:ben"))
    replaced = ben.handoff("Port refunds", "blocked", "Waiting for keys.").id
    current = ben.handoff("Port refunds", "in_progress", "The keys came.").id
    frozen = memory.create_task("Frozen", ns="frozen").id
    Minds(memory).add("frozen", read_only=True)
    rule, file = ada.capture("Always run the tests.", "rule").id, minds_file(memory, tmp_path).id
    changes = {
        "no_status": ("set_status", {"status": "done"}),
        "no_change": ("update", {"fields": {"pinned": True}}),
        "no_erasure": ("forget", {"confirm": True}),
    }
    refused = set()
    for id in (replaced, current, frozen, rule, file):
        item = call(ben, "one", id=id)["item"]
        for reason, (name, values) in changes.items():
            try:
                call(ben, name, id=id, **values)
            except TrinitasError:
                refused.add((id, reason))
            assert (reason in item) == ((id, reason) in refused), (item, reason)
    assert {(replaced, "no_status"), (file, "no_change"), (rule, "no_erasure")} <= refused


@pytest.mark.parametrize("name", ["update", "replace"])
@pytest.mark.parametrize(
    ("text", "cut", "masked"),
    [
        ("Use password=Tr0ub4dor3xyz here.", False, True),
        ("Ask. <private>password=Tr0ub4dor3xyz</private>", True, False),
        ("It was [REDACTED:password] before.", False, False),
    ],
)
def test_saving_says_what_it_kept_out(memory, name, text, cut, masked):
    values = {"content": text} if name == "replace" else {"fields": {"content": text}}
    answer = call(memory, name, id=memory.capture("A note.").id, **values)
    assert (answer["cut"], answer["masked"]) == (cut, masked)


def test_an_archived_review_is_marked_and_no_longer_listed_for_agents(memory):
    reviews = Reviews(memory)
    review = reviews.begin("x = 1", "A change")
    for name in review.pending:
        id = reviews.submit(review.id, name, []).memory_id
    memory.archive(id)
    (item,) = call(memory, "reviews", finished=True)["items"]
    assert item["archived"]
    assert "content" not in item
    assert reviews.find() == []
    memory.update(id, content="It is fine.")
    assert call(memory, "reviews", finished=True)["items"][0]["content"] == "It is fine."
