"""Checks of every view against a caller's rights, for each of the ways to serve the viewer."""

import inspect

from tests.viewer.shop import changed, log_injection, record_session, said
from trinitas import Reviews, times
from trinitas.viewer import views


def changes_to(id):
    """Arguments for each view that writes."""
    changes = {
        "update": {"fields": {"content": "x"}},
        "set_status": {"status": "done"},
        "confirm": {},
        "replace": {"content": "x"},
        "forget": {"confirm": True},
        "preview_lesson": {"change": {"removed": True}},
        "change_lesson": {"change": {"removed": True}, "seen": "x"},
        "promote": {},
        "settle": {"expected": "x", "field": "text"},
        "reopen": {"expected": "x", "version": 1},
    }
    changes = {name: arguments | {"id": id} for name, arguments in changes.items()}
    changes["undo"] = {"receipt": {"edits": [{"id": id, "version": 0, "fields": [], "checksum": 0}]}}
    changes["unpromote"] = {"ticket": "x"}
    assert changes.keys() == views.WRITES.keys()
    return changes


def hide_something(memory):
    """Put something for every view outside the namespace `shop`, and return the id of one memory."""
    secret = memory.scoped(home="secret")
    record_session(secret, "s", [said("user", "hidden"), changed("hidden/a.py")], times.now())
    id = secret.create("hidden", "decision", pinned=True).id
    secret.link(secret.create_task("hidden").id, id)
    secret.create("hidden", "rule")
    secret.create("hidden", "rule", ns="global")
    Reviews(secret).begin("work", "hidden")
    log_injection(secret, "s", times.now(), "PostToolUse", 5, [(id, "file hidden/a.py")], "secret")
    memory.create("hidden", tags=["hidden"], ns="global")
    return id


def assert_nothing_hidden_shows(client, id):
    """`client` may see only the namespace `shop`."""
    by_name = dict.fromkeys(("one", "versions", "forgetting", "audience"), {"id": id})  # noqa: RUF024
    by_name |= dict.fromkeys(("session", "steps"), {"session_id": "s"})  # noqa: RUF024
    by_name["picture"] = {"id": id, "name": "a.png"}
    others = {
        "cards": {"ids": id},
        "tasks": {"stage": "todo"},
        "reviews": {"finished": False},
        "found": {"q": "hidde"},
        "file": {"path": "a.py"},
        "briefing": {"ns": "shop"},
        "payoff": {"ns": "shop"},
        "concerns": {"ns": "shop"},
    }
    for name in views.READS:
        arguments = (by_name | others).get(name, {})
        answer = client.get(f"api/{name}", params=arguments)
        assert answer.status_code == (404 if name in by_name else 200), name
        assert "hidden" not in answer.text, name
        assert "secret" not in answer.text, name
        for ns in ("secret", "global"):
            asked = client.get(f"api/{name}", params=arguments | {"ns": ns})
            takes_ns = "ns" in inspect.signature(views.READS[name]).parameters
            assert asked.status_code == (403 if takes_ns else 400), name
