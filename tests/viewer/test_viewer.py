import httpx
import pytest

from tests.clients import PATIENCE, run
from trinitas import Memory, StoreError
from trinitas.viewer import views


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
    assert client.post("/api/update", json={"id": id, "fields": {"content": "x"}}).status_code == 403
    assert client.post("/api/forget", json={"id": id, "confirm": True}).status_code == 403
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
    assert client.post("/api/update", json=change).status_code == 200 and memory.get(change["id"]).pinned


def test_every_view_keeps_to_a_tokens_namespaces(view, memory):
    turn = memory.store_turn("s", "user", "hidden", ns="secret")
    memory.link(memory.create_task("hidden", ns="secret").id, turn.id)
    memory.create("hidden", tags=["hidden"], ns="global")
    token = run("token", "create", "t", "--ns", "shop").stdout.strip()
    limited = httpx.Client(base_url=view().base, headers={"authorization": f"Bearer {token}"})
    needed = {"one": {"id": turn.id}, "transcript": {"session_id": "s"}, "found": {"q": "hidde"}}
    for client in (limited, signed_in(view("--ns", "shop"))):
        for name in views.READS:
            answer = client.get(f"/api/{name}", params=needed.get(name))
            assert answer.status_code == (404 if name == "one" else 200)
            assert "hidden" not in answer.text and "secret" not in answer.text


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
