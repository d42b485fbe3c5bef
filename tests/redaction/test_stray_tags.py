"""A `<private>` tag that is only mentioned hides nothing, and one in doubt never hides in silence."""

import pytest

from tests.clients import run
from tests.stores import traces
from trinitas import InvalidInput, Minds, Reviews
from trinitas.redaction import private_sections
from trinitas.redaction.private_sections import SECTION_MARK, UNCLOSED_MARK


def diff(*added):
    """Return a diff with one file for each text."""
    header = "diff --git a/{0}.py b/{0}.py\n--- a/{0}.py\n+++ b/{0}.py\n@@ -0,0 +1 @@\n+"
    return "".join(header.format(n) + text.replace("\n", "\n+") + "\n" for n, text in enumerate(added))


@pytest.mark.parametrize(
    "text",
    [
        "The <private> tag hides text. Ship on Friday.",
        "<private> sections are left out.",
        "Wrap addresses in <private> to keep them out.",
        "Put it between <private> and </private>, as in <private>...</private>.",
        "Open with `<private>`, write the address, and close with `</private>`.",
        "The parser chokes on <private>. Mend it.",
        "x = 1  # strips <private> before storing\ny = 2",
        "// TODO: what about <private>\nreturn;",
        'OPEN, CLOSE = "<private>", "</private>"',
        "grep -rn '<private>' src && make",
        '{"command": "grep \\"<private>\\" src"}',
        "Run `grep <private> src` first.",
        diff("# text after <private> is dropped", "drop_all()", "# up to </private> here"),
        diff('assert strip("a <private> b") == "a"', "drop_all()"),
    ],
)
def test_a_mention_stays(text):
    assert private_sections.strip(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Call me <private>walrusq",
        "Call me <private> on walrusq",
        "Call me <private> in walrusq",
        "Use <private> walrusq as the address",
        "Use the <private> walrusq account",
        "my address<private>walrusq",
        "Notes\n<private>\nwalrusq",
        "Notes\n<private> section: walrusq",
        "# Pay <private> walrusq earns 5",
        'He said "call <private> walrusq" today',
        "a <private>b, and `</private>` ends it. walrusq",
        "a <private>the `<private>` tag</private> walrusq",
        "Open with `<private>` walrusq</private>",
        "Ask <private> is walrusq ill? </private>.",
        diff("<private>\nwalrusq"),
        diff("a = 1") + "Also <private>mine\n" + diff("walrusq"),
    ],
)
def test_a_tag_that_may_be_meant_hides_text_behind_a_mark(text):
    public = private_sections.strip(text)
    assert "walrusq" not in public
    assert UNCLOSED_MARK in public or SECTION_MARK in public
    assert private_sections.strip(public) == public


def test_a_tag_in_a_diff_hides_nothing_of_later_files():
    public = private_sections.strip(diff("<private>\nwalrusq", "drop_all()", "</private>"))
    assert public == diff(UNCLOSED_MARK, "drop_all()", "</private>").strip()


def test_a_section_around_a_diff_hides_all_its_files():
    assert private_sections.strip(f"See <private>\n{diff('a', 'b')}</private>this") == "See this"


def test_hidden_gives_the_text_of_each_section():
    assert private_sections.hidden("a <private>b</private> `<private>` c <private>d e") == ["b", "d e"]


@pytest.mark.parametrize(
    ("text", "name"), [("Strip the <private> tag", "Strip the"), ("Fix <private>a", "Fix"), ("Fix ", "Fix ")]
)
def test_sources_are_made_of_the_same_text_as_in_earlier_releases(text, name):
    assert private_sections.for_naming(text) == name


def finished(memory, content):
    reviews = Reviews(memory)
    review = reviews.begin(content, "A patch")
    for name in review.pending:
        review = reviews.submit(review.id, name, {"findings": []})
    return review


@pytest.mark.parametrize(
    "content", [diff("<private>\na", "b"), diff("<private>a</private>"), "+a <private>b</private>"]
)
def test_a_verdict_on_work_that_was_partly_hidden_says_so(memory, content):
    assert "verdict does not cover it" in memory.get(finished(memory, content).memory_id).content


def test_a_verdict_on_work_that_only_mentions_the_tag_has_no_warning(memory):
    assert finished(memory, diff("# the <private> tag", "b")).warning is None


def test_work_that_is_all_private_is_not_reviewed(memory):
    with pytest.raises(InvalidInput, match="nothing to review"):
        Reviews(memory).begin("<private>a", "A patch")


@pytest.mark.slow
def test_tools_warn_of_an_unclosed_tag(server, home):
    assert "left out" in server.call("capture", content="Call me <private>walrusq")["warning"]
    assert "warning" not in server.call("capture", content="Call <private>walrusq</private> me")
    review = server.call("execute_review", content=diff("<private>walrusq", "b"), task="A patch")
    assert "reviewers do not see" in review["warning"]
    assert "reviewers do not see" in server.call("get_reviews")["reviews"][0]["warning"]
    assert traces(home, "walrusq") == []


@pytest.mark.slow
def test_an_import_reports_an_unclosed_tag(tmp_path):
    (tmp_path / "note.md").write_text("Call me <private>walrusq")
    result = run("import", tmp_path / "note.md")
    assert private_sections.LEFT_OUT in result.stdout + result.stderr


def test_a_mind_reports_an_unclosed_tag(memory, tmp_path):
    (tmp_path / "vault").mkdir()
    (tmp_path / "vault" / "a.md").write_text("Call me <private>walrusq")
    Minds(memory).add("vault", tmp_path / "vault")
    assert Minds(memory).sync("vault").skipped == {"a.md": private_sections.LEFT_OUT}
