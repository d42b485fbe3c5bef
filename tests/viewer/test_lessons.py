"""The views of lessons, of promoting one, and of whether they pay."""

import json

import pytest

from tests.lessons.talk import learnt, read, talk
from tests.lessons.test_commands import cli
from tests.viewer.shop_lessons import DRAFTS, NOTED, log_lessons, teach
from tests.viewer.test_team import viewer_of
from tests.viewer.test_viewer import signed_in
from trinitas import Memory, times
from trinitas.access import Access
from trinitas.errors import Conflict, Forbidden, InvalidInput
from trinitas.orchestrator import pipeline
from trinitas.store import memories, meta
from trinitas.viewer import api

CHANGES = {
    "edit": {"content": "Other words."},
    "move": {"ns": "elsewhere"},
    "generalise": {"ns": "global"},
    "remove": {"removed": True},
    "restore": {"removed": False},
    "enforce": {"enforced": True},
    "share": {"shared": True},
}


@pytest.fixture
def user(shop):
    return shop.scoped(author="user", client="viewer")


@pytest.fixture
def ids(user):
    return teach(user)


def call(memory, name, **arguments):
    return json.loads(api.call(memory, api.Request(name, arguments)))


def listed(memory):
    return {one["id"]: one for one in call(memory, "lesson_list", ns=memory.ns)["items"]}


def change(memory, id, **wanted):
    seen = call(memory, "preview_lesson", id=id, change=wanted)["seen"]
    return call(memory, "change_lesson", id=id, change=wanted, seen=seen)


def promote(memory, id):
    return call(memory, "promote", id=id, seen=call(memory, "promote", id=id)["seen"])


def undo(memory, answer):
    call(memory, answer["undo"]["name"], **answer["undo"]["values"])


def state(memory, id):
    record = memory.get(id)
    return listed(memory)[id] | {"version": None, "author": record.author, "details": record.details}


def test_the_figures_are_those_of_the_command(user, ids):
    report, printed = call(user, "payoff", ns=user.ns)["report"], json.loads(cli("report", "--json"))
    assert report.items() <= printed.items()
    assert (report["said_again"], sum(one["said_again"] for one in report["by_session"])) == (3, 3)
    drafts = listed(user)[ids.drafts]
    assert (drafts["sessions"], drafts["told"], drafts["said_again"]) == (3, 17, 2)


def test_a_quotation_has_its_place_while_the_message_is_stored(user, ids):
    (quotation,) = listed(user)[ids.migrations]["quotations"]
    message = user.get(quotation["message_id"])
    assert message.session_id == quotation["session_id"]
    assert quotation["content"] in message.content
    with user.store.write() as tx:  # as when it grows old
        memories.delete(tx, message.key)
    assert listed(user)[ids.migrations]["quotations"] == [quotation | {"message_id": None}]


def test_how_a_lesson_is_told_is_what_the_hooks_know(user, ids):
    change(user, ids.linter, removed=True)
    telling = {id: one["telling"] for id, one in listed(user).items()}
    assert telling[ids.linter] is None
    assert [telling[id]["as_wish"] for id in (ids.brief, ids.noted)] == [True, False]
    assert [telling[id]["has_moment"] for id in (ids.brief, ids.drafts)] == [False, True]


def test_all_that_is_offered_is_accepted(user, ids, project):
    theirs = user.scoped(token_name="user:bob").capture("Squash before merging.", "rule").id
    assert "share" not in listed(user)[ids.drafts]["can"]
    (project / ".trinitas").mkdir()
    change(user, ids.linter, removed=True)
    found, changes = listed(user), CHANGES | {"narrow": {"ns": user.ns, "part": ".trinitas"}}
    for id, lesson in found.items():
        for name in set(lesson["can"]) - {"promote"}:
            call(user, "preview_lesson", id=id, change=changes[name])
    assert listed(user) == found  # a preview changes nothing
    assert set(found[ids.drafts]["can"]) == {*changes, "promote"} - {"restore"}
    assert found[ids.linter]["can"] == ["restore"]
    assert {"share", "enforce"}.isdisjoint(found[ids.brief]["can"])
    assert listed(user.scoped(token_name="user:ann", project=None))[theirs]["can"] == []
    assert [one["can"] for one in listed(user.scoped(read_only=True)).values()] == [[]] * len(found)


def test_a_lesson_is_narrowed_only_to_a_folder_of_the_checkout(user, ids, project):
    (project / "web").mkdir()
    answer = change(user, ids.brief, ns=user.ns, part="./web/")
    assert listed(user)[ids.brief].items() >= {"ns": user.ns, "part": "web"}.items()
    undo(user, answer)
    assert listed(user)[ids.brief]["is_personal"]
    for ns, part in ((user.ns, "wbe"), (user.ns, ".."), ("elsewhere", "web"), ("global", "web")):
        with pytest.raises(InvalidInput, match="is not a folder of this project"):
            change(user, ids.drafts, ns=ns, part=part)


def test_the_report_says_when_background_learning_has_stopped(user, monkeypatch):
    monkeypatch.setenv("TRINITAS_PIPELINE", "lesson")
    with Memory(user.settings.db) as learning:
        assert not call(learning, "payoff", ns=user.ns)["background_stopped"]
        with learning.store.write() as tx:
            meta.put(tx, pipeline._FAILURES, pipeline.MOST_FAILURES)
        assert call(learning, "payoff", ns=user.ns)["background_stopped"]


def test_a_preview_shows_the_side_effects(user, ids):
    change(user, ids.drafts, enforced=True)
    shown = call(user, "preview_lesson", id=ids.drafts, change={"when": "always"})
    assert (shown["before"]["enforced"], shown["after"]["enforced"]) == (True, False)
    shown = call(user, "preview_lesson", id=ids.noted, change={"when": "always"})
    assert (shown["before"]["by"], shown["after"]["by"]) == ("agent", None)
    for wrong in ({"when": "soon"}, {"author": "user"}, {"ns": "a", "part": "../b"}):
        with pytest.raises(InvalidInput):
            call(user, "preview_lesson", id=ids.drafts, change=wrong)


def test_a_change_is_refused_if_the_lesson_changed_since_its_diff(user, ids):
    seen = call(user, "preview_lesson", id=ids.drafts, change={"removed": True})["seen"]
    cli("lessons", "edit", ids.drafts, "--when", "finish")
    with pytest.raises(Conflict):
        call(user, "change_lesson", id=ids.drafts, change={"removed": True}, seen=seen)
    assert not user.get(ids.drafts).archived


def test_every_change_can_be_undone(user, ids):
    changes = [(ids.drafts, wanted) for name, wanted in CHANGES.items() if name not in ("restore", "move")]
    for id, wanted in [*changes, (ids.noted, {"when": "always"}), (ids.noted, {"content": "Tabs."})]:
        before = state(user, id)
        answer = change(user, id, **wanted)
        assert state(user, id) != before, wanted
        undo(user, answer)
        assert state(user, id) == before, wanted


@pytest.mark.parametrize("text", [None, b"", b"# Shop\r\n\r\n## Lessons\r\n\r\n- Old.\r\n\r\nNo line end"])
def test_undoing_a_promotion_leaves_the_file_as_it_was(user, ids, project, text):
    file, before = project / "AGENTS.md", state(user, ids.drafts)
    if text is not None:
        file.write_bytes(text)
    assert f"+- When running `gh pr create`: {DRAFTS}" in call(user, "promote", id=ids.drafts)["diff"]
    answer = promote(user, ids.drafts)
    assert DRAFTS in file.read_text()
    assert listed(user)[ids.drafts]["promoted"] == "AGENTS.md"
    undo(user, answer)
    assert (file.read_bytes() if file.exists() else None) == text
    assert state(user, ids.drafts) == before


def test_a_file_that_has_changed_is_left_alone(user, ids, project):
    file = project / "AGENTS.md"
    seen = call(user, "promote", id=ids.drafts)["seen"]
    file.write_text("Mine.\n")
    with pytest.raises(Conflict):
        call(user, "promote", id=ids.drafts, seen=seen)
    answer = promote(user, ids.drafts)
    file.write_text(text := file.read_text() + "More of mine.\n")
    with pytest.raises(Conflict):
        undo(user, answer)
    assert file.read_text() == text
    assert listed(user)[ids.drafts]["promoted"]


def test_only_a_lesson_of_this_checkout_is_promoted_and_only_by_a_writer(user, ids, project):
    other = user.capture("Of the blog.", "rule", ns="blog").id
    assert "promote" not in call(user, "lesson_list", ns="blog")["items"][0]["can"]
    seen = call(user, "promote", id=ids.drafts)["seen"]
    for memory, id in ((user, other), (user.scoped(project=None), ids.drafts)):
        with pytest.raises(InvalidInput, match="project's folder"):
            call(memory, "promote", id=id, seen=seen)
    with pytest.raises(Forbidden):
        call(user.scoped(read_only=True), "promote", id=ids.drafts, seen=seen)
    assert not (project / "AGENTS.md").exists()
    (project / "AGENTS.md").mkdir()
    with pytest.raises(InvalidInput, match=r"AGENTS\.md cannot be used"):
        call(user, "promote", id=ids.drafts)


@pytest.mark.slow
def test_a_teams_server_shows_neither_its_log_nor_its_checkout(user, ids, listen, project):
    client = viewer_of(listen("--http", "0"), None)
    items = client.get("api/lesson_list", params={"ns": user.ns}).json()["items"]
    assert {one["content"] for one in items} >= {DRAFTS, NOTED}
    assert not any("told" in one or {"promote", "share", "move"} & set(one["can"]) for one in items)
    assert "report" not in client.get("api/payoff", params={"ns": user.ns}).json()
    assert client.post("api/promote", json={"id": ids.drafts}).status_code == 400


@pytest.mark.slow
def test_a_local_viewer_joins_the_teams_lessons_with_this_machines(
    memory, listen, view, project, tmp_path, monkeypatch
):
    team = tmp_path / "team"
    server = listen("--http", "0", env={"TRINITAS_HOME": str(team), "TRINITAS_DB": str(team / "memory.db")})
    monkeypatch.setenv("TRINITAS_NS", "shop")
    with Memory(team / "memory.db") as theirs:
        token = Access(theirs).create("ann", ["shop"], read_only=False)
        id = learnt(theirs.scoped(token_name="ann"), DRAFTS, "open pull requests as drafts")
    personal = memory.capture("Keep answers short.", "rule", ns="global").id
    log_lessons(memory.scoped(home="shop"), "s", times.now(), [id, personal])
    flags, login = ("--url", server.url("http")), {"TRINITAS_TOKEN": token}
    client = signed_in(view(*flags, "--edit", env=login))

    found = {one["id"]: one for one in client.get("/api/lesson_list?ns=shop").json()["items"]}
    assert [(found[one]["told"], "promote" in found[one]["can"]) for one in (id, personal)] == [
        (1, True),
        (1, False),
    ]
    assert set(client.get("/api/lesson_ids?ns=shop").json()["ids"]) == {id, personal}
    assert client.get("/api/payoff?ns=shop").json()["report"].items() >= {"lessons": 2, "tellings": 2}.items()

    approved = {"id": id, "seen": client.post("/api/promote", json={"id": id}).json()["seen"]}
    read_only = signed_in(view(*flags, env=login))
    assert read_only.post("/api/promote", json=approved).status_code == 403
    assert [one["can"] for one in read_only.get("/api/lesson_list?ns=shop").json()["items"]] == [[], []]
    answer = client.post("/api/promote", json=approved).json()
    assert DRAFTS in (project / "AGENTS.md").read_text()
    assert client.post("/api/unpromote", json=answer["undo"]["values"]).is_success
    assert not (project / "AGENTS.md").exists()
    assert not any(one["promoted"] for one in client.get("/api/lesson_list?ns=shop").json()["items"])


def test_a_quotation_is_neither_a_step_nor_something_that_was_archived(user, ids):
    assert {one["type"] for one in call(user, "steps", session_id="day-21")["items"]} == {"turn", "session"}
    assert call(user, "found", state="archived")["items"] == []


def test_learnt_decisions_are_listed_with_the_recorded_ones(user):
    message, _ = talk(user, "s", "Keep the cache in Redis, which listens on port 6379.", "Done.")
    texts = {"decision": "The cache is kept in Redis.", "fact": "The cache listens on port 6379."}
    read(
        user, items=[{"kind": kind, "content": text, "sources": [message.id]} for kind, text in texts.items()]
    )
    user.capture("The cache is emptied nightly.", "decision")
    for query in ("", "cache"):
        found = call(user, "found", q=query, only_decisions=True)["items"]
        assert {user.get(one["id"]).content for one in found} == {
            texts["decision"],
            "The cache is emptied nightly.",
        }
