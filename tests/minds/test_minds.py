import io
import json
import os
import shutil

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.clients import run
from tests.network import eventually
from tests.races import before_next_write
from trinitas import Forbidden, InvalidInput, Memory, NotFound, StoreError
from trinitas.files import markdown, text_files
from trinitas.minds.descriptions import describe_some
from trinitas.minds.library import Minds
from trinitas.mirrors import documents

pytestmark = pytest.mark.slow

KEY = "ghp_" + "a1B2c3D4e5" * 4
RUNBOOK = f"""\
---
title: Runbook
tags: [ops, on-call]
aliases: [Playbook]
---
# Runbook

Who to wake and when. See [[Billing|the billing page]]. #pager

## Deploys

Deploys go out on Tuesdays through the blue pipeline, with {KEY}.

## Rollback

To undo a release, run `make #nottag` and flip the traffic switch.
"""


def pdf(text):
    writer, content = pypdf.PdfWriter(), DecodedStreamObject()
    page = writer.add_blank_page(300, 300)
    font = {
        NameObject(key): NameObject(value)
        for key, value in [("/Subtype", "/Type1"), ("/BaseFont", "/Helvetica")]
    }
    fonts = DictionaryObject({NameObject("/F1"): DictionaryObject(font)})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def vault(tmp_path):
    write(
        tmp_path / "vault",
        {"Runbook.md": RUNBOOK, "money/Billing.md": "Invoices are sent monthly. [[Playbook]]"},
    )
    return tmp_path / "vault"


@pytest.fixture
def minds(memory, vault):
    library = Minds(memory)
    library.add("docs", vault)
    library.sync("docs")
    return library


def paths(minds, query):
    return [minds.path_of(hit) for hit in minds.query(query, "docs")]


def test_a_folder_becomes_searchable_and_says_what_it_skipped(vault, start, tmp_path):
    write(tmp_path, {"outside.md": "a private diary"})
    write(
        vault,
        {
            "src/pay.py": "def chargeCard(): ...",
            "paper.pdf": pdf("Quarterly zeppelin report"),
            "broken.pdf": b"%PDF-1.4 and no more",
            "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)),
            "old.txt": "café au lait, and much more".encode("cp1252"),
            ".gitignore": "*.log\nbuild/\n!keep.log\n[z-a]\n",
            "money/.gitignore": "/draft.md",
            **dict.fromkeys(
                ["a.log", "keep.log", "build/x.md", "money/draft.md", ".env", "tls.key"], "walrus"
            ),
        },
    )
    (vault / "link.md").symlink_to(tmp_path / "outside.md")
    (vault / "up").symlink_to(tmp_path)
    before = contents(vault)
    done = run("mind", "add", "docs", vault)
    assert done.returncode == 0
    assert "5 added" in done.stdout
    for line in ("binary: logo.png", "a link: link.md, up", "not UTF-8 or UTF-16: old.txt", "PDF"):
        assert line in done.stdout

    server = start()
    assert "add_note" in [tool["name"] for tool in server.ask("tools/list")["result"]["tools"]]
    assert server.call("list_minds")["minds"][0] == {"id": "docs", "name": "docs", "entry_count": 5}

    def query(text):
        return server.call("query_knowledge_base", query=text, mind_id="docs")["results"]

    for text, expected in [
        ("zeppelin", ["paper.pdf"]),
        ("charge card", ["src/pay.py"]),
        ("walrus", ["keep.log"]),
    ]:
        assert [hit["path"] for hit in query(text)] == expected
    (hit,) = query("undo a release")
    assert (hit["title"], hit["heading"]) == ("Runbook", "Rollback")
    assert "traffic" in hit["passage"]
    part = server.call(
        "read_mind_entry", path=hit["path"], mind_id="docs", offset=hit["offset"], max_chars=11
    )
    assert part == {
        "path": "Runbook.md",
        "content": "## Rollback",
        "truncated": True,
        "next_offset": hit["offset"] + 11,
        "by": "file",
    }
    whole = server.call("read_mind_entry", path="Runbook.md", mind_id="docs")
    assert whole["content"] == RUNBOOK.replace(KEY, "[REDACTED:github]")
    assert not whole["truncated"]
    assert {"ops", "on-call", "pager"} <= server.call("get_mind_schema", mind_id="docs")["tags"].keys()
    links = server.call("memory_get", id=hit["id"])["item"]["links"]
    assert {(link["title"], link["direction"]) for link in links} == {("Billing", "out"), ("Billing", "in")}
    assert "Runbook.md" in server.refusal("memory_update", id=hit["id"], content="other")
    for path in (
        "../outside.md",
        str(tmp_path / "outside.md"),
        "link.md",
        "up/outside.md",
        ".env",
        "a.log",
        "a\0",
    ):
        assert "names no entry" in server.refusal("read_mind_entry", path=path, mind_id="docs")
    assert contents(vault) == before


def test_a_running_server_follows_the_files(vault, start):
    server = start()
    run("mind", "add", "docs", vault)
    run("mind", "select", "docs")
    write(vault, {"new.md": "Quokkas guard the server room."})
    (vault / "Runbook.md").unlink()

    def found(text):
        return [hit["path"] for hit in server.call("query_knowledge_base", query=text)["results"]]

    eventually(lambda: found("quokkas") == ["new.md"] and not found("pipeline"))
    eventually(lambda: "quokkas" in server.call("get_mind_schema")["tags"])


def test_only_what_changed_is_indexed_again(minds, vault):
    billing = minds.entry("money/Billing.md", "docs")
    (vault / "money/Billing.md").rename(vault / "Invoices.md")
    os.utime(vault / "Runbook.md")
    report = minds.sync("docs")
    assert (report.added, report.updated, report.renamed, report.removed, report.unchanged) == (0, 0, 1, 0, 1)
    assert minds.entry("Invoices.md", "docs").id == billing.id

    write(vault, {"Invoices.md": "Invoices are sent weekly."})
    assert minds.entry("Invoices.md", "docs").content == "Invoices are sent weekly."
    assert paths(minds, "monthly") == []
    assert minds.sync("docs").unchanged == 2


def test_a_missing_folder_erases_nothing_but_an_emptied_one_does(minds, vault):
    away = vault.rename(vault.with_name("away"))
    assert minds.sync("docs").missing
    vault.mkdir()  # a mount point
    assert minds.sync("docs").missing
    assert "monthly" in minds.entry("money/Billing.md", "docs").content
    vault.rmdir()
    away.rename(vault)
    shutil.rmtree(vault / "money")
    (vault / "Runbook.md").unlink()
    assert minds.sync("docs").removed == 2


def test_a_forgotten_file_stays_on_disk_and_out_of_the_index(minds, memory, vault):
    memory.forget(minds.entry("Runbook.md", "docs").id, confirm=True)
    (vault / "Runbook.md").rename(vault / "Moved.md")
    assert minds.sync("docs").skipped == {"Moved.md": "forgotten"}
    write(vault, {"Moved.md": RUNBOOK + "more"})
    minds.sync("docs")
    (vault / "Moved.md").rename(vault / "Runbook.md")
    minds.remove("docs")
    minds.add("docs", vault)
    minds.sync("docs")
    assert paths(minds, "pipeline") == []
    minds.sync("docs", revive=True)
    assert paths(minds, "pipeline") == ["Runbook.md"]


@pytest.mark.parametrize(
    "title", ["../../escape", "/etc/x", "a\\..\\b", "CON", "...", "長" * 300, f"key {KEY}"]
)
def test_a_note_stays_inside_the_vault_and_never_overwrites(minds, vault, title):
    first, second = (minds.add_note(f"Narwhal {word} {KEY}", title, "docs") for word in ("one", "two"))
    files = sorted(path.name for path in vault.glob("USER_*.md"))
    assert files == sorted(first.refs + second.refs) == sorted(paths(minds, "narwhal"))
    assert len(files) == 2
    assert "Narwhal one" in (vault / first.refs[0]).read_text()
    assert KEY not in first.refs[0] + (vault / first.refs[0]).read_text()


def test_a_note_is_not_written_through_a_link(minds, vault, tmp_path):
    (vault / "USER_trap.md").symlink_to(tmp_path / "victim")
    assert minds.add_note("text", "trap", "docs").refs == ["USER_trap_2.md"]
    assert not (tmp_path / "victim").exists()


def test_a_read_only_mind_takes_no_writes(minds, memory, vault):
    minds.add("docs", read_only=True)
    for attempt in (lambda: minds.add_note("text", None, "docs"), lambda: memory.capture("text", ns="docs")):
        with pytest.raises(Forbidden, match="read-only"):
            attempt()
    memory.capture("elsewhere")
    assert "read-only" in run("ns", "merge", "default", "docs").stderr
    write(vault, {"new.md": "quokka"})
    assert minds.sync("docs").added == 1


def test_a_mind_with_no_folder(memory):
    minds = Minds(memory)
    minds.add("ideas")
    memory.capture("Kayaks are red.", ns="global")
    note = minds.add_note(
        "# Kayak trip\n\nThe kayak leaves at dawn. Pack the kayak pump. #travel", mind_id="ideas"
    )
    assert note.title == "Kayak trip"
    assert [hit.id for hit in minds.query("kayak", "ideas")] == [note.id]
    assert describe_some(memory)
    assert not describe_some(memory)
    described = minds.entry(note.id, "ideas")
    assert described.tags[:2] == ["travel", "kayak"]
    assert described.details["summary"] in note.content
    with pytest.raises(NotFound, match="list_minds"):
        minds.query("kayak", "idaes")
    with pytest.raises(InvalidInput, match="no folder"):
        minds.sync("ideas")


def test_removing_a_mind_spares_the_files_and_its_other_memories(minds, memory, vault):
    memory.capture("said aloud", ns="docs")
    assert run("mind", "remove", "docs").returncode == 0
    assert [one.content for one in memory.page()] == ["said aloud"]
    assert len(contents(vault)) == 2
    assert json.loads(run("mind", "list", "--json").stdout) == {"minds": []}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them(minds, vault, encoding):
    clean = minds.entry("Runbook.md", "docs")
    write(vault, {"copy.md": RUNBOOK.replace("\n", "\r\n").encode(encoding)})
    minds.sync("docs")
    copy = minds.entry("copy.md", "docs")
    assert (copy.content, copy.tags, copy.title) == (clean.content, ["ops", "on-call", "pager"], "Runbook")


@given(st.text(st.sampled_from("-\n :[]#*&!|\"'`a1{},\t"), max_size=60), st.text(max_size=300))
def test_any_front_matter_and_title_are_harmless(matter, title):
    assert markdown.parse(f"---\n{matter}\n---\nbody").body.endswith("body")
    name = text_files.file_name(title)
    assert name
    assert len(name.encode()) < 120
    assert not set(name) & set("/\\\0")
    assert ".." not in name


def test_forgotten_text_stays_out_when_another_file_takes_its_name(minds, memory, vault):
    memory.forget(minds.entry("Runbook.md", "docs").id, confirm=True)
    write(vault, {"Runbook.md": "something else", "Z.md": RUNBOOK})
    minds.sync("docs")
    assert paths(minds, "pipeline") == []


def test_odd_names_and_ignored_notes_can_be_read(minds, vault):
    write(vault, {" lead.md": "quokka", ".gitignore": "USER_*"})
    minds.add_note("another quokka", mind_id="docs")
    minds.sync("docs")
    assert ["quokka" in minds.entry(path, "docs").content for path in paths(minds, "quokka")] == [True, True]


def test_a_server_looks_again_after_a_restore(minds, vault, start):
    folder, server = run("backup").stdout.strip(), start()
    write(vault, {"new.md": "quokka"})
    eventually(lambda: server.found("quokka", ns="docs"))
    run("restore", folder)
    eventually(lambda: server.found("quokka", ns="docs"))


@pytest.mark.sqlite_only
def test_a_note_that_cannot_be_opened_leaves_a_file_of_that_name_alone(minds, vault):
    resource = pytest.importorskip("resource")
    write(vault, {"USER_Plan.md": "Not indexed yet."})
    before, limits = contents(vault), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(StoreError, match="folder of the Mind"):
            minds.add_note("Ship on Friday.", "Plan", "docs")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert contents(vault) == before


def test_a_note_goes_to_the_folder_that_its_mind_was_just_given(minds, vault, tmp_path):
    before, moved = contents(vault), tmp_path / "moved"
    moved.mkdir()
    with Memory() as other:
        before_next_write(minds.store, lambda: Minds(other).add("docs", moved))
        note = minds.add_note("Ship on Friday.", "Plan", "docs")
    assert contents(vault) == before
    assert "Friday" in (moved / note.refs[0]).read_text()


@pytest.mark.parametrize("change", ["edit", "forget"])
def test_no_summary_is_stored_of_text_that_has_just_changed(memory, change):
    note = Minds(memory).add_note("The kayak leaves at dawn.", "Trip")
    with Memory() as other:
        actions = {
            "edit": lambda: other.update(note.id, content="The train leaves at noon."),
            "forget": lambda: other.forget(note.id, confirm=True),
        }
        before_next_write(memory.store, actions[change])
        assert describe_some(memory)
    assert "kayak" not in str(list(memory.page()))


def test_no_tag_or_link_is_taken_from_a_private_section(tmp_path):
    write(tmp_path, {"a.md": "Open #ops <private>#walrus [[Narwhal]]</private>"})
    fields = documents.read(tmp_path, "a.md", 1000).fields
    assert fields["tags"] == ["ops"]
    assert "walrus" not in str(fields)
    assert "Narwhal" not in str(fields)


def test_a_long_file_is_not_cut_inside_a_secret(tmp_path):
    write(tmp_path, {"a.txt": f"The key is {KEY} for now."})
    fields, is_cut = documents.read(tmp_path, "a.txt", 28)
    assert is_cut
    assert fields["content"].strip() == "The key is"
