"""Every tool, resource and prompt in the registry, under a token that is limited or read-only."""

import itertools
import json

import pytest

from protocol.registry import Effect
from tests.clients import run
from trinitas import Distiller, Minds, Reasoner, Reviews
from trinitas.minds.descriptions import describe_some
from trinitas.tools.prompts import PROMPTS
from trinitas.tools.resources import RESOURCES
from trinitas.tools.server import TOOLSETS

pytestmark = pytest.mark.slow

TOOLS = [tool for toolset in TOOLSETS.values() for tool in toolset.tools]
CANARY = "canary"
ANSWER = json.dumps({"findings": [], "hypothesis": "h", "items": ["fact"]})
# A refusal for any other reason would mean that the call never reached the data.
REASONS = (
    "names no",
    "outside this token",
    "read-only",
    "cannot be used with this token",
    "is for reading",
    "belongs to dialog",
    "since changed",
)


def furnish(memory, folder, word):
    """Every kind of record, and the values by which a caller could name each."""
    folder.mkdir()
    (folder / "a.md").write_text(f"shared {word}")
    minds = Minds(memory)
    minds.add(memory.ns, folder)
    minds.sync(memory.ns)
    note = memory.create(
        f"shared {word}", "decision", tags=[word], pinned=True, agent_id=word, expires_at=2e9
    )
    memory.create(f"expired {word}", expires_at=1e9)
    task, session = memory.create_task(f"shared {word}"), f"talk-{len(word)}"
    memory.handoff(f"shared {word}", "blocked", word)
    memory.store_turn(session, "user", f"shared {word}")
    review = Reviews(memory).begin(word, f"shared {word}", session_id=session)
    return {
        **dict.fromkeys(("id", "from_id", "supersedes", "superseded_by"), task.id),
        "to_id": note.id,
        "source_ids": [note.id, task.id],
        "ns": memory.ns,
        "mind_id": memory.ns,
        "session_id": session,
        "run": Reasoner(memory).start(f"shared {word}").session_id,
        "review_id": review.id,
        "perspective": review.pending[0],
        "job_id": Distiller(memory).extract().id,
        "ndjson": json.dumps({"id": note.id, "content": "overwritten"}),
        "filter": {"ns": memory.ns},
        "filters": {"session_id": session, "include_superseded": True},
    }


def attempts(tool, mine, theirs):
    """With what is required, and then with each argument that names something aimed at the other side."""
    schema = tool.arguments.schema()
    plain = {"path": "a.md", "output": ANSWER, "status": "done", "tags": ["t"], "refs": ["r"], "turns": []}
    if tool.name.startswith("reason_"):
        mine, theirs = (side | {"session_id": side["run"]} for side in (mine, theirs))
    base = {
        name: mine.get(name, plain.get(name, schema["properties"][name].get("enum", ["shared"])[0]))
        for name in schema.get("required", ())
    }
    base |= {
        name: value
        for name, value in {
            "confirm": True,
            "hard": True,
            "history": True,
            "pinned": True,
            "task": "shared",
        }.items()
        if name in schema["properties"]
    }
    aimed = [{name: theirs[name]} for name in schema["properties"] if name in theirs]
    aimed += [{"ns": "*"}] * ("ns" in schema["properties"] and tool.effect is not Effect.SETS)
    aimed += [
        {"filter": {"ns": "*", "type": "handoff"}},
        {"filter": {"session_id": theirs["session_id"]}},
    ] * (tool.name == "forget")
    return [base | change for change in aimed] + [base] * (tool.effect is not Effect.DESTROYS)


def state(memory, ns=None):
    with memory.engine.database.read() as tx:
        tables = [
            tx.rows(f"SELECT * FROM {name} WHERE ns = coalesce(?, ns) ORDER BY 1, 2", (ns,))
            for name in ("memories", "runs", "minds", "sources")
        ]
        linked = "SELECT links.* FROM links, memories WHERE key IN (source, target) AND ns = coalesce(?, ns)"
        return [*tables, sorted(tx.rows(linked, (ns,)))]


@pytest.fixture
def sides(memory, tmp_path):
    mine = furnish(memory.scoped(home="shop"), tmp_path / "mine", "own")
    theirs = furnish(memory.scoped(home="global"), tmp_path / "theirs", CANARY)
    retired = memory.create("shared and retired", ns="shop")
    memory.update(retired.id, superseded_by=theirs["to_id"])
    memory.link(mine["to_id"], theirs["to_id"])
    while describe_some(memory):
        pass
    return mine, theirs, retired.id


def sweep(client, mine, theirs):
    for tool in TOOLS:
        for arguments in attempts(tool, mine, theirs):
            yield (
                tool,
                arguments,
                client.ask("tools/call", {"name": tool.name, "arguments": arguments})["result"],
            )


def test_a_limited_token_sees_and_changes_only_its_own(listen, memory, sides, tmp_path):
    mine, theirs, retired = sides
    client = listen().connect("ws", token=run("token", "create", "t", "--ns", "shop").stdout.strip())
    before, hidden = (
        state(memory, "global"),
        [CANARY, theirs["id"], theirs["to_id"], theirs["review_id"], "file_bytes"],
    )
    for offered, kind, key in [
        *((one, "resource", "uri") for one in RESOURCES),
        *((one, "prompt", "name") for one in PROMPTS),
    ]:
        for name in offered.completers:
            asked = {
                "ref": {"type": f"ref/{kind}", key: getattr(offered, key)},
                "argument": {"name": name, "value": ""},
            }
            assert {"global", theirs["session_id"], f"shared {CANARY}"}.isdisjoint(
                client.ask("completion/complete", asked)["result"]["completion"]["values"]
            )
    answers = []
    for tool, arguments, result in sweep(client, mine, theirs):
        text = json.dumps(result)
        if result.get("isError"):
            assert any(reason in text for reason in REASONS), (tool.name, arguments, text)
        answers.append((arguments, text))
    for resource, id, ns in itertools.product(
        RESOURCES, (theirs["id"], theirs["review_id"], theirs["session_id"], retired), ("global", "shop")
    ):
        uri = resource.uri.format(id=id, ns=ns, session_id=id)
        answers.append((uri, json.dumps(client.ask("resources/read", {"uri": uri}))))
    for prompt, ns in itertools.product(PROMPTS, ("", "*", "global")):
        answers.append(
            (
                ns,
                json.dumps(
                    client.ask(
                        "prompts/get",
                        {
                            "name": prompt.name,
                            "arguments": {"ns": ns} if ns and "ns" in prompt.optional else {},
                        },
                    )
                ),
            )
        )
    answers.append(
        (
            "",
            json.dumps(
                [
                    client.call("memory_get", id=retired),
                    client.call("search", query="retired", filters={"include_superseded": True}),
                ]
            ),
        )
    )

    for asked, text in answers:
        assert [word for word in hidden if word in text and word not in str(asked)] == [], (asked, text)
    assert state(memory, "global") == before
    assert [path.name for path in (tmp_path / "theirs").iterdir()] == ["a.md"]
    assert any("shared own" in text for _, text in answers)


def test_a_read_only_token_changes_nothing(listen, memory, sides, tmp_path):
    client = listen().connect("ws", token=run("token", "create", "t", "--read-only").stdout.strip())
    before = state(memory)
    for tool, _, result in sweep(client, *sides[:2]):
        assert ("token is read-only" in json.dumps(result)) == (tool.effect is not Effect.READS), tool.name
    assert state(memory) == before
    assert len(list(tmp_path.glob("*/*.md"))) == 2
