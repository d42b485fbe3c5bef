"""What the user docs have shown keeps working.

If users gain from breaking a name, take it out of `surface.txt` and put the step in the changelog.
"""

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
        takes_arguments = name.startswith(("tool ", "prompt ", "command "))
        faults += [
            f"{name}: new {part}" for part in now - parts if takes_arguments and not part.endswith("?")
        ]
    return faults


def test_nothing_that_was_promised_is_missing():
    assert broken(surface.recorded(), surface.offered()) == []


def test_what_the_docs_show_is_recorded():
    recorded = surface.recorded()
    unrecorded = [
        name for name, parts in surface.documented().items() if not parts <= recorded.get(name, set())
    ]
    assert unrecorded == [], "run .venv/bin/python -m tests.promises.surface"


@pytest.mark.parametrize(
    "offered", [{}, {"tool t": {"a"}}, {"tool t": {"a", "b"}}, {"tool t": {"a", "b?", "c"}}]
)
def test_a_break_is_noticed(offered):
    assert broken({"tool t": {"a", "b?"}}, offered)


def test_an_optional_argument_is_no_break():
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
