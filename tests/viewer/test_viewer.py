import uuid
from datetime import timedelta

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clients import PATIENCE
from tests.viewer.rights import assert_nothing_hidden_shows, changes_to, hide_something
from tests.viewer.shop import ORDERS, WEBHOOKS, record_session
from trinitas import Memory, Reviews, StoreError, times
from trinitas.access import Access
from trinitas.errors import Conflict
from trinitas.store import totals
from trinitas.viewer import views
from trinitas.viewer.views import sessions


def signed_in(viewer):
    client = httpx.Client(base_url=viewer.base, timeout=PATIENCE)
    assert "<title>Trinitas" in client.get(viewer.link).text
    return client


def test_nothing_is_served_without_the_token(view, listen, memory):
    viewer = view()
    for path in ("/", "/app.js", "/api/found", "/?token=wrong", "/mcp"):
        assert httpx.get(viewer.base + path).json() == {"error": "Unauthorized"}
    page = signed_in(viewer).get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert httpx.get(viewer.link, headers={"host": "evil.example"}).status_code == 403
    assert signed_in(viewer).get("/%2e%2e/views.py").status_code == 404
    assert listen().web(viewer.link.partition("=")[2]).post("/mcp", json={}).status_code == 401


def test_without_edit_nothing_can_change(view, memory):
    id = memory.capture("kept").id
    client = signed_in(view())
    for name, arguments in changes_to(id).items():
        assert client.post(f"/api/{name}", json=arguments).status_code == 403, name
    with Memory(use="viewing") as viewing, pytest.raises(StoreError, match="cannot be written"):
        viewing.capture("even if a check were missed")
    assert [one.content for one in memory.page()] == ["kept"]


def test_another_local_page_cannot_edit(view, memory):
    change = {"id": memory.capture("kept").id, "fields": {"pinned": True}}
    client = signed_in(view("--edit"))
    assert (
        client.post("/api/update", json=change, headers={"origin": "http://127.0.0.1:3000"}).status_code
        == 403
    )
    assert client.post("/api/update", json=change | {"fields": {"key": 1}}).status_code == 400
    assert client.post("/api/update", json=change).status_code == 200
    assert memory.get(change["id"]).pinned


def test_every_view_keeps_to_a_tokens_namespaces(view, memory):
    id = hide_something(memory)
    token = Access(memory).create("t", ["shop"], read_only=False)
    limited = httpx.Client(base_url=view().base, headers={"authorization": f"Bearer {token}"})
    for client in (limited, signed_in(view("--ns", "shop"))):
        assert_nothing_hidden_shows(client, id)


def test_the_routes_answer_over_http(view, memory):
    turn = memory.store_turn("s", "user", "Hello.", ns="one", created_at="2026-03-14T23:30:00Z")
    memory.store_turn("s", "user", "Elsewhere.", ns="two", created_at="2026-03-15T09:00:00Z")
    memory.link(memory.create_task("Open", ns="work").id, turn.id)
    memory.archive(memory.capture("Shelved.", ns="old").id)
    memory.handoff("Closed", "done", "All of it.", ns="work")
    Reviews(memory).begin("work", "A review")
    client = signed_in(view("--edit"))

    def get(name, **arguments):
        return client.get(f"/api/{name}", params=arguments).raise_for_status().json()

    overview = {"namespaces": ["old", "one", "two", "work"], "is_large": False, "can_edit": True}
    assert get("overview", ns="one").items() >= overview.items()
    assert get("facets", ns="one") == {"types": {"turn": 1}, "tags": {}}
    assert get("periods", ns="one", minutes=1440) == {"periods": [[20526, 1]]}
    assert [len(get("found", ns="old", state=state)["items"]) for state in ("current", "any")] == [0, 1]
    assert get("found", q="hello").keys() >= {"items", "mode", "query"}
    assert get("one", id=turn.id).keys() == {"item", "marked", "links"}
    assert [get("tasks", stage=stage)["total"] for stage in ("todo", "doing", "closed")] == [1, 0, 1]
    (review,) = get("reviews", finished=False)["items"]
    assert (review["task"], review["verdict"]) == ("A review", None)
    assert [len(get("graph")[part]) for part in ("nodes", "edges")] == [2, 1]
    assert client.post("/api/forget", json={"id": turn.id}).json()["matched"] == 1

    for name in ("found", "timeline"):
        for wrong in ({"cursor": "9" * 5000}, {"cursor": "²"}, {"since": "soon"}, {"ns": "\0"}):
            assert client.get(f"/api/{name}", params=wrong).status_code == 400, (name, wrong)
    assert client.get("/api/found", params={"cursor": "²", "q": "x"}).status_code == 400
    for name in views.READS:
        for wrong in ({"cursor": "9" * 5000}, {"since": "soon"}, {"ns": "\0"}):
            assert not client.get(f"/api/{name}", params=wrong).is_server_error, (name, wrong)


def test_a_digest_that_was_rewritten_under_the_same_version_is_not_overwritten(memory):
    record_session(memory, "s", ORDERS, times.now() - timedelta(hours=2))
    (seen,) = memory.page(types=["session"])
    record_session(memory, "s", WEBHOOKS, times.now() - timedelta(hours=1))
    assert memory.get(seen.id).version == seen.version
    with pytest.raises(Conflict):
        views.WRITES["update"](memory, seen.id, {"content": "Mine."}, {"content": seen.content})
    assert "payment gateway" in memory.get(seen.id).content


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([None, "x", "y"]), st.integers(1, 3))))
def test_the_timeline_lists_each_session_and_note_once_across_pages(memory, monkeypatch, steps):
    monkeypatch.setattr(sessions, "ENTRIES_PER_PAGE", 2)
    prefix, expected = uuid.uuid4().hex, set()
    memory = memory.scoped(allowed=[prefix + "a", prefix + "b"])
    for ns, session_id, day in steps:
        if session_id:
            memory.store_turn(session_id, "user", "Said.", ns=prefix + ns, created_at=f"2026-03-0{day}")
        expected.add((prefix + ns, session_id or memory.create("Noted.", ns=prefix + ns).id))
    pages = [sessions.timeline(memory)]
    while pages[-1]["cursor"]:
        pages.append(sessions.timeline(memory, cursor=pages[-1]["cursor"]))
    listed = [(one["ns"], one.get("session_id") or one["id"]) for page in pages for one in page["items"]]
    assert sorted(listed) == sorted(expected)


@pytest.mark.parametrize("typed", ["ap", "approva", "approval", "second appr"])
def test_a_word_is_found_while_it_is_typed(memory, typed):
    memory.capture("Refunds need a second approval. 🎉")
    (hit,) = views.found(memory, typed)["items"]
    assert ("approval", True) in hit["snippet"]


def test_a_read_only_viewer_searches_by_meaning(model, view, memory):
    memory.capture("Our dog is a beagle.")
    memory.search("warm up")
    answer = signed_in(view()).get("/api/found", params={"q": "which breed is the puppy?"}).json()
    assert (answer["mode"], len(answer["items"])) == ("hybrid", 1)


@pytest.mark.parametrize("few", [0, 100])
def test_the_filters_count_only_the_tags_in_sight(memory, monkeypatch, few):
    monkeypatch.setattr(totals, "_FEW_MEMORIES", few)
    for ns, tags in (("one", ["a", "b"]), ("one", ["b"]), ("two", ["b"]), ("secret", ["b", "c"])):
        memory.capture(f"A note on {tags}.", ns=ns, tags=tags)
    limited, facets = memory.scoped(allowed=("one", "two"), is_unlimited=False), views.READS["facets"]
    assert facets(memory)["tags"] == {"b": 4, "a": 1, "c": 1}
    assert list(facets(limited)["tags"].items()) == [("b", 3), ("a", 1)]
    assert facets(memory, "one")["tags"] == facets(limited, "one")["tags"] == {"b": 2, "a": 1}
