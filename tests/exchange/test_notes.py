"""Import and Minds read notes alike."""

import unicodedata
import zipfile

import pytest

from tests.exchange.exports import DRAWING
from tests.exchange.test_import import stored, take
from tests.minds.test_minds import pdf, write
from trinitas import Minds, times
from trinitas.exchange.items import PICTURES
from trinitas.files import markdown, note_dates
from trinitas.files.pdf import with_whole_words
from trinitas.mirrors import folder

DAY, MOMENT = "2026-03-14", "2026-03-14T09:30:00"
BASE64 = "iVBORw0KGgo" * 20


@pytest.fixture(params=["import", "mind"])
def read(request, memory, tmp_path):
    """Stores a folder of files in one of the two ways, and gives the memories by their last word."""

    def read_files(files):
        write(tmp_path / "notes", files)
        if request.param == "import":
            assert take(memory, tmp_path / "notes", into="docs").failures == []
        else:
            index(memory, tmp_path / "notes")
        return {one.content.split()[-1]: one for one in memory.page(ns="docs", limit=100)}

    return read_files


def index(memory, root):
    Minds(memory).add("docs", root)
    return Minds(memory).sync("docs")


def linked_from(memory, note):
    outgoing = [link for link in memory.links(note.id) if link.direction == "out"]
    return {memory.get(link.id).content.split()[-1]: link.relation for link in outgoing}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_kind_of_link_leads_to_its_note(read, memory, encoding):
    source = """---
crew: "[[Deck]]"
up: [[Fleet]]
more:
  - see: ["[[Café|the café]]"]
---
[a](../docks/Pier%20(2).md#tides "Title"), [b](<Log book.md>), [c][ref], [[../docks/Crane]], [[fuel/Prices]],
[[Plan]], [[Notes]], [d](Index.md), [[Index]], [[docks\\Ramp]], [e](https://example.com/Rope.md), `[[Rope]]`

  - depends-on [[Engine]]
part_of:: [[Line]]

[ref]: /docks/Gate.md
source"""
    paths = """Deck Fleet boats/Plan boats/old/Notes a/b/fuel/Prices docks/Crane docks/Gate docks/Ramp Index
        boats/Index""".split()
    others = ["Rope", "Engine", "Line", "archive/Plan", "archive/Notes", "Prices", "a/oldfuel/Prices"]
    files = {f"{path}.md": path for path in paths + others}
    files |= {"docks/Pier (2).md": "pier", "boats/Log book.md": "log"}
    files[unicodedata.normalize("NFD", "Café.md")] = "cafe"
    notes = read(files | {"boats/Ferry.md": source.replace("\n", "\r\n").encode(encoding)})
    plain = dict.fromkeys([*paths, "pier", "log", "cafe"], "links_to")
    assert linked_from(memory, notes["source"]) == plain | {"Engine": "depends-on", "Line": "part_of"}


def test_a_link_in_a_mind_moves_to_the_nearest_note_of_its_name(memory, tmp_path):
    write(root := tmp_path / "notes", {"boats/Ferry.md": "[[Plan]]", "archive/Plan.md": "far", "a.md": "own"})
    index(memory, root)
    ferry, own = (Minds(memory).entry(path, "docs") for path in ("boats/Ferry.md", "a.md"))
    memory.link(ferry.id, own.id, "links_to")
    write(root, {"boats/Plan.md": "near"})
    index(memory, root)
    assert set(linked_from(memory, ferry)) == {"near", "own"}
    (root / "boats/Plan.md").unlink()
    index(memory, root)
    assert set(linked_from(memory, ferry)) == {"far", "own"}


def test_an_archive_from_windows_keeps_its_folders(memory, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, text in {"a\\x.md": "[[../b/y]]", "b\\y.md": "target", ".trash\\z.md": "gone"}.items():
            archive.writestr(name, text)
    take(memory, tmp_path / "a.zip")
    source, target = stored(memory)
    assert (source.title, linked_from(memory, source)) == ("x", {target.content: "links_to"})


def test_nested_front_matter_is_kept_and_found(read, memory):
    matter = "metadata:\n  type: feedback\n  cues: [capstan]\ncrew:\n  - {deck: windlass}\ntags: {a: bollard}"
    note = read({"a.md": f"---\n{matter}\n---\nbody"})["body"]
    assert note.type == "feedback"
    for word in ("capstan", "windlass", "bollard"):
        assert [hit.id for hit in memory.search(word, ns="docs")] == [note.id]


def test_front_matter_that_multiplies_itself_stays_text():
    aliases = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(12)]
    text = "\n".join(["---", "k0: &k0 x", *aliases, "---", "body"])
    assert markdown.split(text) == ({}, text)


@pytest.mark.parametrize(
    ("spelling", "meant"),
    [
        *(
            (one, MOMENT)
            for one in ("202603140930", "20260314093000", "[[2026-03-14]] 9:30", "20260314-0930")
        ),
        *((one, MOMENT) for one in ("Saturday, March 14th 2026, 9:30:00 am", "2026年3月14日 9:30")),
        ("Samstag, 14. März 2026 um 09:30 Uhr", MOMENT),
        *(
            (one, DAY)
            for one in ("20260314", "[[days/2026-03-14|Saturday]]", "2026년 3월 14일", "14.03.2026")
        ),
        *((one, DAY) for one in ("14 de marzo de 2026", "14 марта 2026 г.", "2026-03-14 10:00 IST")),
        ("1773480600000", "2026-03-14T09:30:00Z"),
        *(
            (one, None)
            for one in ("{{date}}", "Invalid date", "01/02/2026", "2026-02-30", "202613140930", "7")
        ),
    ],
)
def test_spellings_of_a_date(spelling, meant):
    assert note_dates.parse(spelling) == times.parse(meant, "date")


def test_a_date_that_cannot_be_read_costs_nothing_else(read, tmp_path):
    matters = {
        "keys": f"Creation-Date: {DAY}\nmodified: Invalid date",
        "second": f"created: <% now %>\ndate: [[{DAY}]]",
        "template": "created: {{date}}\ntitle: Kept",
    }
    notes = read({f"{name}.md": f"---\n{matter}\n---\n{name}" for name, matter in matters.items()})
    assert notes["keys"].created_at == notes["second"].created_at == times.parse(DAY, "date")
    saved = (tmp_path / "notes/template.md").stat().st_mtime
    assert abs(notes["template"].created_at.timestamp() - saved) < 1
    assert notes["template"].title == "Kept"


def test_an_import_of_notes_says_what_it_left_out(memory, tmp_path):
    files = {"a.md": "---\ndate: soon\n---\n[[Nowhere]] ![](a.png)", "b.md": " ", "c.md": f"Map: {DRAWING}"}
    write(tmp_path / "notes", files)
    left_out = take(memory, tmp_path / "notes").left_out
    found = {reason.split()[0]: (one.count, *one.places) for reason, one in left_out.items()}
    assert found == {
        "dates": (1, "a.md"),
        "notes": (1, "b.md"),
        "pictures,": (1, "c.md"),
        "links": (1, "a.md"),
    }
    assert PICTURES in left_out
    assert stored(memory)[0].metadata == {"date": "soon"}


def test_pictures_are_not_indexed_as_prose(read):
    notes = read(
        {
            "logo.SVG": DRAWING,
            "logo.xml": f'<?xml version="1.0"?>\n<!-- Made by hand -->\n{DRAWING}'.encode("utf-16"),
            "plot.eps": "%!PS-Adobe-3.0\n1 1 moveto",
            "sketch.md": "---\n\nexcalidraw-plugin: parsed\n---\ncompressed-json",
            "page.md": f"{DRAWING}\n![a](data:image/png;base64,{BASE64})\npage",
            "howto.md": f"```\n{DRAWING}\n```\nhowto",
        }
    )
    assert set(notes) == {"page", "howto"}
    assert DRAWING in notes["howto"].content
    assert notes["page"].content == "<svg>…</svg>\n![a](data:image/png;base64,…)\npage"


def test_a_notebook_keeps_its_text_without_its_plots(memory, tmp_path):
    write(
        tmp_path / "notes", {"a.ipynb": f'{{"image/png": "{BASE64}\\n", "text": "Tides"}}', "a.svg": DRAWING}
    )
    assert index(memory, tmp_path / "notes").skipped == {"a.svg": "a picture"}
    assert memory.page(ns="docs")[0].content == '{"image/png": "…", "text": "Tides"}'


def test_a_word_broken_in_a_pdf_is_found_whole_and_a_compound_by_its_parts(memory, tmp_path):
    lines = ["The embar-", "kation of a roll-", "on ferry is for long-", "distance passen -", "gers."]
    write(tmp_path / "notes", {"a.pdf": pdf(") Tj 0 -14 Td (".join(lines))})
    index(memory, tmp_path / "notes")
    for query in ("embarkation", "long-distance", "distance", "passenger"):
        assert len(memory.search(query, ns="docs", mode="keyword")) == 1, query


@pytest.mark.parametrize(
    ("extracted", "joined"),
    [
        ("Har-\nbour to harbour", "Harbour to harbour"),
        ("Fähr\xad\nhafen and an\xadchor", "Fährhafen and anchor"),
        ("sea\u2010\n\nsick", "sea-sick"),
        ("pages 3-\n4, and a list:\n- one\n- two", "pages 3-\n4, and a list:\n- one\n- two"),
    ],
)
def test_hyphens_at_the_end_of_a_line(extracted, joined):
    assert with_whole_words(extracted) == joined


def test_a_mind_reads_its_files_again_under_new_rules(memory, tmp_path, monkeypatch):
    write(root := tmp_path / "notes", {"a.md": "[b](b.md)", "b.md": "target", "c.md": "unwanted"})
    with monkeypatch.context() as earlier:
        earlier.setattr(folder, "READING_RULES", "")
        earlier.setattr(markdown.note_links, "links_in", lambda text: [])
        index(memory, root)
        memory.forget(Minds(memory).entry("c.md", "docs").id, confirm=True)
    synced = index(memory, root)
    assert (synced.added, synced.updated, index(memory, root).unchanged) == (0, 2, 2)
    assert linked_from(memory, Minds(memory).entry("a.md", "docs")) == {"target": "links_to"}
