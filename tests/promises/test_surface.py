"""A program that was written against a release keeps working in every later one."""

import pytest

from tests.promises import surface

PROBES = ("/health", "/ready")
MCP_PATHS = ("/mcp", "/rpc", "/")


def broken(promised, offered):
    """What went missing or became required, and what is both new and required."""
    faults = []
    for name, parts in promised.items():
        now = offered.get(name, set())
        faults += [
            f"{name}: {part}" for part in parts if not {part, f"{part}?"} & now and (part != "-" or not now)
        ]
        takes_arguments = name.startswith(("tool ", "prompt ", "command ", "python "))
        faults += [
            f"{name}: new {part}" for part in now - parts if takes_arguments and not part.endswith("?")
        ]
    return faults


def test_nothing_that_was_promised_is_missing():
    assert broken(surface.recorded(), surface.current()) == []


def test_what_is_new_is_recorded():
    recorded = surface.recorded()
    unrecorded = [name for name, parts in surface.current().items() if not parts <= recorded.get(name, set())]
    assert unrecorded == [], "run .venv/bin/python -m tests.promises.surface"


@pytest.mark.parametrize(
    "offered", [{}, {"tool t": {"a"}}, {"tool t": {"a", "b"}}, {"tool t": {"a", "b?", "c"}}]
)
def test_a_break_is_noticed(offered):
    assert broken({"tool t": {"a", "b?"}}, offered)
    assert not broken({"tool t": {"a"}}, {"tool t": {"a?", "b?"}})


def test_every_route_answers(listen):
    site = listen()
    assert [site.web("").get(path).status_code for path in PROBES] == [200] * len(PROBES)
    for path in MCP_PATHS:
        assert (
            site.web().post(path, json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).json()["result"] == {}
        )
    for transport in ("sse", "ws", "ws-port", "tcp"):  # /sse with /messages, and /ws on both ports
        assert site.connect(transport).call("ping_mcp")["ok"]
