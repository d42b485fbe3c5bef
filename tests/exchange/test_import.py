import io
import json
import zipfile

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.clients import run
from tests.exchange.samples import ASKED, CHATGPT, CLAUDE, ISO, SAMPLES, code_line, document, lines
from tests.races import before_next_write
from tests.repositories import repository
from trinitas import InvalidInput, Memory, Minds, times
from trinitas.exchange import input_files
from trinitas.exchange.formats import registry
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles, ndjson_items
from trinitas.files import json_values
from trinitas.files.compressed import zstd
from trinitas.files.json_values import Problem
from trinitas.sessions import recording

KEY = "sk-proj-" + "a1B2c3D4e5" * 4
SAVED_AS = {
    "clean": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n\n" + text.replace("}\n{", "}\n \n{") + "\n\n").encode(),
    "spelled dates": lambda text: text.replace(ISO, "Sat, 14 Mar 2026 10:30:00 +0100").encode(),
    "American dates": lambda text: text.replace(ISO, "3/14/2026 9:30 AM UTC").encode(),
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def take(memory, path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Importer(memory.store, **options).run(InputFiles(path).items())


def stored(memory):
    return sorted(memory.page(limit=10_000), key=lambda record: record.key)


def numbered(count, **more):
    return [
        {"trinitas": 1, "id": f"n{number}", "content": f"fact {number}"} | more for number in range(count)
    ]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_however_it_was_saved(tmp_path, name):
    text, expected = SAMPLES[name]
    for way, save in SAVED_AS.items():
        with Memory(tmp_path / f"{way}.db") as memory:
            first, again = take(memory, tmp_path / name, save(text)), take(memory, tmp_path / name)
            read = [one for one in stored(memory) if one.type != "session"]  # a digest is made, not read
            found = [(one.role or one.type, one.content, times.iso(one.created_at)) for one in read]
        assert [one if expected[0][2] else (*one[:2], None) for one in found] == expected, way
        assert (first.added, first.failures, again.added, again.skipped) == (
            len(expected),
            [],
            0,
            len(expected),
        )


def test_fields_and_links_are_carried_over(memory, tmp_path):
    for name in ("memory.jsonl", "tdai.json", "manager.ndjson"):
        take(memory, tmp_path / name, SAMPLES[name][0])
    _, shop, cafe, decision, turn, managed = stored(memory)
    assert [(link.id, link.relation) for link in memory.links(shop.id)] == [(cafe.id, "sells_to")]
    assert (decision.ns, decision.tags, decision.metadata, turn.ns) == ("shop", ["build"], {"pr": 7}, "shop")
    assert (managed.id, managed.pinned, managed.importance) == ("7c9e-66", True, 0.3)


def test_a_folder_of_notes_keeps_its_relations(memory, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "a.md").write_text("# Shop\n- [fact] Uses Go #tech\n- depends_on [[Ledger]]\n", encoding="utf-8")
    (notes / "Ledger.md").write_text("Double entry.", encoding="utf-8")
    (notes / "photo.jpg").write_bytes(b"\xff\xd8")
    done = run("import", notes)
    assert "2 added, 0 skipped, 0 failed (Markdown)" in done.stdout
    assert "photo.jpg" in done.stdout
    ledger, shop = stored(memory)
    assert shop.tags == ["tech"]
    assert [(one.id, one.relation) for one in memory.links(shop.id)] == [(ledger.id, "depends_on")]


def test_an_archive_of_many_files(memory, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations-000.json", json.dumps([CHATGPT]))
        archive.writestr("../conversations-001.json", json.dumps([CHATGPT | {"id": "g2"}, "junk"]))
        archive.writestr("claude/conversations.json", json.dumps([CLAUDE]))
        archive.writestr("user.json", '{"email": "a@example.invalid"}')
    assert take(memory, tmp_path / "export.zip").added == 4
    assert memory.session_ids() == ["g1", "k1"]
    monkeypatch.setattr(input_files, "LARGEST_ARCHIVE_BYTES", 1000)
    with pytest.raises(InvalidInput, match="limit"):
        take(memory, tmp_path / "export.zip")
    with pytest.raises(InvalidInput, match="incomplete archive"):
        take(memory, tmp_path / "cut.zip", (tmp_path / "export.zip").read_bytes()[:100])


def test_an_archives_limit_counts_what_its_compressed_transcripts_unpack_to(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(input_files, "LARGEST_ARCHIVE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "rollouts.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"{name}.jsonl.zst", zstd.compress(b" " * 600))
    with pytest.raises(InvalidInput, match="limit"):
        take(memory, tmp_path / "rollouts.zip")


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_member_that_cannot_be_unpacked_within_a_bound_is_refused(memory, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", method) as archive:
        archive.writestr("conversations.json", json.dumps([CHATGPT]))
    (failure,) = take(memory, tmp_path / "export.zip").failures
    assert "Unpack it" in failure


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Just prose."),
        ("a.csv", "id,content\n1,x"),
        ("a.jsonl", '{"content": "x"}'),
        ("a.bin", "\0\1\2\3x"),
    ],
)
def test_an_unknown_format_fails_by_name(memory, tmp_path, name, content):
    with pytest.raises(InvalidInput, match=f"{name} is in no format"):
        take(memory, tmp_path / name, content)
    assert stored(memory) == []


def test_each_failure_has_its_line_and_costs_one_record(memory, tmp_path):
    good, blank, dated, deep, last = numbered(5)
    nested = json.loads("[" * 200 + "]" * 200)
    text = lines(
        good,
        blank | {"content": " "},
        dated | {"created_at": "01/02/2026"},
        deep | {"metadata": {"a": nested}},
    )
    (tmp_path / "a.ndjson").write_bytes(
        f"{text}\n".encode() + b'{"content": "caf\xe9"}\n' + lines(last, last).encode()[:-5]
    )
    trial, done = run("import", "a.ndjson", "--dry-run", "--json"), run("import", "a.ndjson")
    assert json.loads(trial.stdout)["added"] == 2
    assert done.returncode == 1
    assert "2 added, 0 skipped, 5 failed" in done.stdout
    for cause in (
        "2: content is empty",
        "3: created_at could have its day",
        "4: metadata is nested",
        "5: This is not UTF-8",
        "7: This is cut",
    ):
        assert f"a.ndjson, line {cause}" in done.stdout


def test_a_cut_document_keeps_what_came_before(memory, tmp_path):
    outcome = take(memory, tmp_path / "a.json", document([CLAUDE, CLAUDE | {"uuid": "k2"}])[:-30])
    assert outcome.added == 2
    assert "cut short" in outcome.failures[0]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"version": 1, "captures": []}'])
def test_no_records_is_said(content):
    assert "no records" in run("import", "-", stdin=content).stdout


def test_an_interrupted_import_can_be_run_again(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_IN_A_WRITE", 10)
    (tmp_path / "a.ndjson").write_text(lines(*numbered(50)))

    def interrupted():
        for number, item in enumerate(InputFiles(tmp_path / "a.ndjson").items()):
            if number == 25:
                with Memory(lock_timeout=0.1) as other:
                    other.capture("written between two batches")
                raise KeyboardInterrupt
            yield item

    with pytest.raises(KeyboardInterrupt):
        Importer(memory.store).run(interrupted())
    outcome = take(memory, tmp_path / "a.ndjson")
    assert (outcome.added, outcome.skipped, len(stored(memory))) == (30, 20, 51)


def test_secrets_are_masked_and_what_was_forgotten_stays_away(memory, tmp_path, home):
    (line,) = numbered(1, title=KEY, history=[{"content": f"was {KEY}"}], client=KEY)
    take(memory, tmp_path / "a.ndjson", lines(line))
    assert memory.history("n0")[0].content == "was [REDACTED:openai]"
    assert not any(KEY.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    memory.forget("n0", confirm=True)
    assert take(memory, tmp_path / "a.ndjson").forgotten == 1
    assert stored(memory) == []
    assert take(memory, tmp_path / "a.ndjson", revive=True).added == 1


def test_a_transcript_goes_to_the_project_that_it_was_said_in(memory, tmp_path):
    project = repository(tmp_path / "shop")
    take(memory, tmp_path / "a.jsonl", lines(code_line("1", "user", ASKED, cwd=str(project))))
    assert ASKED in run("search", "build", cwd=project).stdout
    assert stored(memory)[0].ns.startswith("shop-")


@example([0.5, 1e-07, 1e22], None, 1)
@example([0.0], None, 2)
@given(st.lists(JSON, max_size=5), st.sampled_from([None, 1]), st.integers(1, 9))
def test_a_document_reads_alike_in_pieces_of_any_size(values, indent, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_CHUNK", size)
        text = io.StringIO(json.dumps({"a": [1], "records": values}, indent=indent))
        assert [value.data for value in json_values.values(text)] == values


@given(st.data())
def test_no_odd_field_crashes_a_reader(memory, data):
    name = data.draw(st.sampled_from([name for name in SAMPLES if name != "note.md"]))
    values = list(json_values.values(io.StringIO(SAMPLES[name][0])))
    reader = next(filter(None, (registry.find_reader(registry.json_readers(), one.data) for one in values)))
    holder = data.draw(st.sampled_from(values)).data
    while (
        isinstance(inner := holder[key := data.draw(st.sampled_from(list(holder)))], dict)
        and inner
        and data.draw(st.booleans())
    ):
        holder = inner
    holder[key] = data.draw(JSON)
    items = list(reader.read(values))
    outcome = Importer(memory.store, dry_run=True).run(items)
    assert outcome.failed >= sum(isinstance(item, Problem) for _, item in items)


def test_a_later_copy_of_a_graph_adds_to_its_entities(memory, tmp_path):
    for seen in (["Likes tea"], ["Likes tea", "Cycles"], ["Likes tea"]):
        take(memory, tmp_path / "a.jsonl", lines({"type": "entity", "name": "Shop", "observations": seen}))
    assert [one.content for one in stored(memory)] == ["Likes tea\nCycles"]


def test_an_edited_note_replaces_its_earlier_text_and_no_other_note(memory, tmp_path):
    for folder in ("notes", "others"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "cache.md").write_text(f"Use Redis, say the {folder}.")
        take(memory, tmp_path / folder)
    moved = (tmp_path / "notes").rename(tmp_path / "moved")
    assert take(memory, moved).skipped == 1
    for text in ("Use Valkey.", "Use Redis, say the notes.", "Use Memcached."):
        (moved / "cache.md").write_text(text)
        assert take(memory, moved, dry_run=True).updated == take(memory, moved).updated == 1
        assert {one.content for one in memory.page()} == {text, "Use Redis, say the others."}
    memory.forget(memory.search("memcached")[0].id, confirm=True)
    (moved / "cache.md").write_text("Use Memcached, edited.")
    assert take(memory, moved).forgotten == 1


def test_the_import_tool_stores_nothing_if_a_line_fails_only_as_it_is_written(home):
    with Memory(use="brief") as memory, Memory(use="brief") as other:
        lines = [json.dumps({"id": f"m{n}", "content": "text", "ns": "a"}) for n in range(2100)]
        lines.append(json.dumps({"content": "text", "ns": "b"}))
        before_next_write(memory.store, lambda: Minds(other).add("b", read_only=True))
        with pytest.raises(InvalidInput, match="Nothing was imported"):
            Importer(memory.store, upsert=True).run_all_or_nothing(ndjson_items("\n".join(lines)))
        assert memory.stats().total == 0
