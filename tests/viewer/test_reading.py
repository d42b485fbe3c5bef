"""What the page is given to show: hits, the graph, and the text of notes, decisions and reviews."""

import base64
import itertools

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from trinitas import Minds, Reviews
from trinitas.errors import Forbidden, NotFound
from trinitas.viewer import views
from trinitas.viewer.views import listing, sessions

CODE = "```python\nif paid:\n    refund()\n```"


def ids(answer):
    return [item["id"] for item in answer["items"]]


def blocks(text):
    """The outermost blocks of a text, as a Markdown reader sees them."""
    return SyntaxTreeNode(MarkdownIt().parse(text)).children


def test_completing_the_last_word_only_adds_hits(model, memory):
    refund = memory.capture("Customers get a refund within thirty days.").id
    backup = memory.capture("The backup runs at night.").id
    memory.capture("Money is kept in cents.")
    by_command = [hit.id for hit in memory.search("money back")]
    on_the_page = ids(views.found(memory, "money back"))
    assert refund in by_command
    assert on_the_page[: len(by_command)] == by_command
    assert on_the_page.count(backup) == 1


def test_a_projects_search_has_the_hits_of_the_command_in_its_order(memory):
    memory.capture("The cache port is 6379.", ns="shop")
    memory.capture("The cache port is now 6380, since the move.", ns="shop")
    memory.capture("Never open a cache port to the world.", ns="global")
    memory.capture("The cache port is 11211.", ns="blog")
    by_command = [hit.id for hit in memory.search("cache port", ns="shop")]
    assert len(by_command) == 3
    assert ids(views.found(memory, "cache port", ns="shop")) == by_command


def test_the_pages_of_a_completed_search_list_each_hit_once(memory):
    made = [memory.create(f"{word} {number}").id for word in ("money", "backup") for number in range(30)]
    first = views.found(memory, "money back")
    second = views.found(memory, "money back", cursor=first["cursor"])
    assert sorted(ids(first) + ids(second)) == sorted(made)


def test_a_graph_that_is_cut_keeps_the_centres_links_and_leaves_no_memory_unlinked(memory):
    *others, centre = (memory.create(f"Note {number}").id for number in range(31))
    for pair in itertools.combinations(others[:22], 2):
        memory.link(*pair)
    for id in others[20:]:
        memory.link(centre, id)
    graph = views.graph(memory, around=centre)
    assert graph["is_cut"]
    assert {target for source, target, _ in graph["edges"] if source == centre} == set(others[20:])
    assert {id for edge in graph["edges"] for id in edge[:2]} == {centre, *others}


@pytest.mark.parametrize("progress", ["Done.", "Done:\n- the client", CODE, "Cut short:\n```\nrefund("])
def test_each_field_of_a_handoff_is_a_part_of_its_own(memory, progress):
    decided = ["Retry", f"Use this:\n{CODE}"]
    saved = memory.handoff("Refunds", "blocked", progress, decisions=decided, next_steps="Ship")
    *_, decisions, last = blocks(memory.get(saved.id).content)
    assert [[part.type for part in item.children] for item in decisions.children] == [
        ["paragraph"],
        ["paragraph", "fence"],
    ]
    assert (last.type, last.children[0].content) == ("paragraph", "Next steps: Ship")


@pytest.mark.parametrize("suggestion", [f"Check it:\n{CODE}", CODE, "```\n" + "refund()\n" * 300 + "```"])
def test_code_in_a_finding_takes_in_no_other_text(memory, suggestion):
    reviews = Reviews(memory)
    review = reviews.begin("work", "Refunds")
    found = [
        {"severity": "high", "summary": "It refunds unpaid orders.", "suggestion": suggestion},
        {"severity": "low", "summary": "The log lacks a date."},
    ]
    for name in review.pending:
        done = reviews.submit(review.id, name, found if name == review.pending[0] else [])
    first, second = blocks(memory.get(done.memory_id).content)[-1].children
    (code,) = (part.content for part in first.children if part.type == "fence")
    assert "refund()" in code
    assert "[" not in code
    assert "lacks a date" in second.children[0].children[0].content


@pytest.fixture
def vault(memory, tmp_path):
    """The ids of a Mind's notes by their paths."""
    files = {
        "shop/orders.md": "---\nowner: Billing\nsee: [[Tax]]\n---\nOn [refunds](more%20on/refunds.md#top), "
        "[[Levy|VAT]] and [[Nothing]].\n![[plan.png]] ![a](../../outside.png) ![b](link.png) ![c](kept.png)",
        "shop/more on/refunds.md": "Refunds.",
        "tax.md": "---\naliases: [Levy]\n---\nTax.",
        "pictures/plan.png": "\0plan",
        "pictures/other.png": "\0other",
        "shop/kept.png": "\0kept out",
        ".gitignore": "kept.png",
        "../outside.png": "\0outside",
    }
    for path, text in files.items():
        (tmp_path / "notes" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "notes" / path).write_text(text)
    (tmp_path / "notes/shop/link.png").symlink_to(tmp_path / "outside.png")
    minds = Minds(memory)
    minds.sync(minds.add("notes", tmp_path / "notes").ns)
    return {note.refs[0]: note.id for note in memory.page(ns="notes")}


def test_a_note_comes_with_its_front_matter_apart_and_the_ends_of_its_links(memory, vault):
    note = views.one(memory, vault["shop/orders.md"])["item"]["note"]
    assert note["fields"] == {"owner": "Billing", "see": "[[Tax]]"}
    assert note["body"].startswith("On [refunds]")
    tax, refunds = vault["tax.md"], vault["shop/more on/refunds.md"]
    assert note["targets"] == {"Tax": tax, "Levy": tax, "./more on/refunds.md": refunds}
    cards = {card["id"]: card for card in views.found(memory, ns="notes")["items"]}
    assert cards[tax]["snippet"] == [("Tax.", False)]


def test_only_a_notes_own_pictures_are_read_and_only_for_the_owner(memory, vault):
    id, picture = vault["shop/orders.md"], views.READS["picture"]
    assert picture(memory, id, "plan.png") == {
        "url": "data:image/png;base64," + base64.b64encode(b"\0plan").decode()
    }
    for name in ("other.png", "./../../outside.png", "./link.png", "./kept.png", "Levy"):
        with pytest.raises(NotFound):
            picture(memory, id, name)
    for other in (memory.scoped(token_name="guest"), memory.scoped(is_remote=True)):
        with pytest.raises(Forbidden):
            picture(other, id, "plan.png")


def test_the_sections_of_instruction_files_stay_off_the_timeline(memory):
    memory.create("Use tabs.", "instruction")
    note = memory.create("We deploy on Tuesdays.").id
    assert [one["id"] for one in sessions.timeline(memory)["items"]] == [note]


def test_the_pages_of_decisions_have_each_kind_in_order(memory, monkeypatch):
    monkeypatch.setattr(listing.page_of, "__defaults__", (2,))
    kinds = ["decision", "atom", "atom", "decision", "atom"]
    ids = [memory.create(f"Choice {place}.", kind, tags=["rejected"]).id for place, kind in enumerate(kinds)]
    pages = [listing.found(memory, only_decisions=True)]
    while cursor := pages[-1]["cursor"]:
        pages.append(listing.found(memory, only_decisions=True, cursor=cursor))
    assert (len(pages), [one["id"] for page in pages for one in page["items"]]) == (3, ids[::-1])
