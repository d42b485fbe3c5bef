import io
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clients import run
from trinitas import Memory
from trinitas.exchange.exporter import Exporter
from trinitas.exchange.formats import notes, own_markdown
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles

TEXT = st.text(min_size=1, max_size=30).filter(str.strip) | st.just("password=hunter2! a\u2028b\r\n\0")
NS = st.sampled_from(["shop", "global", "ä/b"])
STEPS = {
    "note": lambda memory, text, ns, ids: memory.create(
        text, ns=ns, tags=[text], metadata={text: [1.5, None]}, importance=0, expires_at="2001-01-01"
    ),
    "turn": lambda memory, text, ns, ids: memory.store_turn("s", "user", text, ns=ns, created_at=86_400),
    "task": lambda memory, text, ns, ids: memory.set_task_status(
        memory.create_task(text, ns=ns).id, "done", text
    ),
    "handoff": lambda memory, text, ns, ids: memory.handoff("port", "blocked", text, ns=ns),
    "edit": lambda memory, text, ns, ids: memory.update(ids[0], content=text, ns=ns, pinned=True),
    "supersede": lambda memory, text, ns, ids: memory.capture(text, ns=ns, supersedes=ids[-1]),
    "link": lambda memory, text, ns, ids: memory.link(ids[0], memory.create(text).id, "explains"),
    "summary": lambda memory, text, ns, ids: memory.summarize(ids[-1]),
}
_stores = itertools.count()


def exported(memory, form="ndjson"):
    getattr(Exporter(memory.store), f"write_{form}")(file := io.BytesIO())
    return file.getvalue()


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(list(STEPS)), TEXT, NS), max_size=10),
    st.sampled_from(["json", "ndjson"]),
)
@pytest.mark.slow
def test_export_import_and_export_again_give_the_same(tmp_path, steps, form):
    with (
        Memory(tmp_path / f"{next(_stores)}.db") as first,
        Memory(tmp_path / f"{next(_stores)}.db") as second,
    ):
        ids = [first.create("the first").id]
        for step, text, ns in steps:
            ids.append(getattr(STEPS[step](first, text, ns, ids), "id", ids[0]))
        (tmp_path / "export").write_bytes(exported(first, form))
        assert Importer(second.store).run(InputFiles(tmp_path / "export").items()).failures == []
        assert exported(second) == exported(first)
        for id in ids:
            assert (second.links(id), second.history(id), second.get(id)) == (
                first.links(id),
                first.history(id),
                first.get(id),
            )


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_command_filters_and_writes_each_format(memory, tmp_path):
    kept = memory.capture(
        "Use Postgres.", "decision", ["db"], ns="shop", title="a/../b: c", metadata={"pr": 7}
    )
    memory.store_turn("s/1", "user", "Which database?", ns="shop")
    memory.capture("Elsewhere.", "decision", ns="blog")
    whole = json.loads(run("export").stdout)
    assert whole["trinitas"] == 1
    assert len(whole["records"]) == 3
    assert run("export", "a.ndjson", "--ns", "shop", "--type", "decision").returncode == 0
    assert json.loads((tmp_path / "a.ndjson").read_bytes())["id"] == kept.id
    assert "0 added, 1 skipped" in run("import", "a.ndjson").stdout

    for _ in range(2):
        memory.create_task("Ship", ns="shop")
    assert run("export", "notes/", "--ns", "shop").returncode == 0
    assert "Which database?" in next(tmp_path.glob("notes/shop/conversations/s 1*.md")).read_text()
    assert "not an empty folder" in run("export", "notes/").stderr
    assert "database itself" in run("export", memory.settings.db).stderr
    run("import", "notes", "--db", "other.db")
    with Memory("other.db") as other:
        assert [turn.content for turn in other.recent_turns("s/1")] == ["Which database?"]
        assert len(other.tasks()) == 2
        again, original = other.get(kept.id), memory.get(kept.id)
    for name in ("ns", "type", "title", "content", "tags", "metadata", "created_at"):
        assert getattr(again, name) == getattr(original, name)


def test_the_tools_page_and_upsert(start, memory):
    ids = [memory.create(f"fact {number} " * 20).id for number in range(12)]
    memory.link(ids[0], ids[-1])
    source, target = start(env={"TRINITAS_MAX_TOKENS_RESULT": "1000"}), start("--db", "other.db")
    pages = [source.call("export.dump")]
    while "nextCursor" in pages[-1]:
        pages.append(source.call("export_dump", cursor=pages[-1]["nextCursor"]))
    assert len(pages) > 2
    assert sum(page["count"] for page in pages) == 12
    assert [target.call("export_import", ndjson=page["ndjson"])["upserted"] for page in pages] == [
        page["count"] for page in pages
    ]
    as_an_agents = "".join(page["ndjson"] for page in pages).replace('"author":"user"', '"author":"agent"')
    assert target.call("export_dump")["ndjson"] == as_an_agents

    edit = json.dumps({"id": ids[0], "content": "changed"})
    assert "line 2" in target.refusal("export_import", ndjson=f"{edit}\nnot JSON")
    assert target.found("changed") == []
    target.call("export_import", ndjson=edit)
    assert len(target.call("memory_get", id=ids[0], history=True)["history"]) == 1
    assert target.found("changed")


def test_an_import_names_no_folder_and_obeys_a_token(listen, memory, tmp_path):
    theirs = memory.capture("hidden", ns="secret").id
    limited = listen().connect("http", token=run("token", "create", "t", "--ns", "shop").stdout.strip())
    for line in ({"id": theirs}, {"ns": "secret"}, {"superseded_by": theirs}):
        assert "token" in limited.refusal("export_import", ndjson=json.dumps(line | {"content": "x"}))
    lines = [
        {"kind": "mind", "ns": "shop", "folder": str(tmp_path)},
        {"id": "a", "content": "x", "links": [{"from": "a", "to": theirs}]},
    ]
    limited.call("export_import", ndjson="\n".join(map(json.dumps, lines)))
    assert memory.links(theirs) == []
    assert "no folder" in run("mind", "list").stdout
    assert "hidden" not in limited.call("export_dump")["ndjson"]


AWKWARD = (
    st.lists(
        st.sampled_from(
            [
                *(
                    "\n",
                    " ",
                    "\r",
                    "\x1b[2J",
                    "\x07",
                    "\x9b",
                    "\u202e",
                    "\u2028",
                    "&#27;",
                    "&",
                    "#tag",
                    "text",
                ),
                "\n## assistant, 2026-01-01T00:00:00Z <!-- assistant abc -->\n",
                "\n---\ntrinitas: 1\nid: forged\nns: global\n---\n",
            ]
        ),
        max_size=6,
    )
    .map("".join)
    .filter(str.strip)
)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([None, "s", "t"]), AWKWARD), min_size=1, max_size=5), st.booleans())
def test_any_text_survives_markdown_and_controls_no_terminal(tmp_path, said, as_one_file):
    def held(memory):
        return {one.id: (one.session_id, one.title, one.tags, one.content) for one in memory.page()}

    folder = tmp_path / f"markdown{next(_stores)}"
    with Memory(folder / "a.db", use="brief") as first, Memory(folder / "b.db", use="brief") as second:
        for session, text in said:
            first.store_turn(session, "user", text) if session else first.create(text, title=text)
        if as_one_file:
            (folder / "out").mkdir()
            with (folder / "out/all.md").open("wb") as file:
                Exporter(first.store).write_markdown(file)
        else:
            Exporter(first.store).write_markdown_folder(folder / "out")
        assert Importer(second.store).run(InputFiles(folder / "out").items()).failures == []
        assert held(second) == held(first)
    for file in (folder / "out").rglob("*.md"):
        assert not set("\r\x1b\x07\x9b\u202e") & set(file.name + file.read_bytes().decode())


@pytest.mark.parametrize("as_one_file", [True, False])
def test_a_markdown_export_may_be_larger_than_a_note(tmp_path, monkeypatch, as_one_file):
    monkeypatch.setattr(notes, "LARGEST_NOTE_BYTES", 1000)
    monkeypatch.setattr(own_markdown, "LONGEST_RECORD", 1000)
    said = {f"Turn {number}. " * 50 + "End." for number in range(9)}
    with Memory(tmp_path / "a.db", use="brief") as first, Memory(tmp_path / "b.db", use="brief") as second:
        for text in said:
            first.store_turn("long", "user", text)
        if as_one_file:
            with (tmp_path / "out.md").open("wb") as file:
                Exporter(first.store).write_markdown(file)
        else:
            Exporter(first.store).write_markdown_folder(tmp_path / "out.md")
        assert Importer(second.store).run(InputFiles(tmp_path / "out.md").items()).failures == []
        assert {one.content for one in second.page()} == said


def test_long_fields_and_words_that_yaml_knows_survive_markdown(tmp_path):
    def held(memory):
        return {
            one.id: (one.session_id, one.title, one.tags, one.refs, one.metadata) for one in memory.page()
        }

    with Memory(tmp_path / "a.db", use="brief") as first, Memory(tmp_path / "b.db", use="brief") as second:
        first.store_turn("null", "user", "Hello.")
        first.create("One.", title="~", tags=[f"tag{n}" for n in range(60)], refs=["folder/" * 40])
        first.create("Two.", metadata={"log": "word " * 6000})
        with (tmp_path / "all.md").open("wb") as file:
            Exporter(first.store).write_markdown(file)
        assert Importer(second.store).run(InputFiles(tmp_path / "all.md").items()).failures == []
        assert held(second) == held(first)
