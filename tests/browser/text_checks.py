"""Markdown is rendered, and nothing that is stored can act as markup."""

from datetime import timedelta

from playwright.sync_api import expect

from tests.browser.pages import button, go, pane
from tests.browser.usability_checks import serious_findings
from tests.lessons.talk import learnt
from tests.viewer.shop import PLAIN_SCREENS, changed, committed, did, log_injection, record_session, said
from tests.viewer.shop_lessons import log_lessons
from trinitas import Minds, Reviews, times
from trinitas.memory import conflicts, writing

MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
MARKDOWN = f"""# Orders

Use **PostgreSQL** and `pg_dump`. See [the guide](https://example.com/guide).

1. First __init__.py
2. Second

| A | B |
|---|---|
| 1 | 2 |

[Run me](javascript:window.ran=1) [Or me](/api/found) ![A pixel](https://example.com/pixel.png)

{MARKUP}
"""


def test_markdown_is_rendered_safely(memory, visit, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/orders.md").write_text(MARKDOWN.replace("# Orders", "# Title\n\n## Orders"))
    minds = Minds(memory)
    minds.sync(minds.add("notes", tmp_path / "notes").ns)
    reviews = Reviews(memory)
    review = reviews.begin("work", "Check the `orders` table")
    for name in review.pending:
        reviews.submit(review.id, name, [{"severity": "low", "summary": "It lacks an **index**."}])

    page = visit("reviews")
    expect(page.locator(".finding strong")).to_have_text("index")
    page.get_by_role("link", name="Check the orders table").click()
    expect(pane(page).locator(".content strong").filter(has_text="index")).to_be_visible()
    for id in (memory.capture(MARKDOWN, "decision").id, memory.page(ns="notes")[0].id):
        content = pane(go(page, f"memories?id={id}")).locator(".content")
        expect(content.get_by_role("heading", name="Orders")).to_be_visible()
        expect(content.locator("strong, code, li, td")).to_have_text(
            ["PostgreSQL", "pg_dump", "First __init__.py", "Second", "1", "2"]
        )
        assert content.locator("ol").evaluate("(list) => list.start") == 1
        expect(content.get_by_role("link")).to_have_text(["the guide", "Image: A pixel"])
        expect(content).to_contain_text(MARKUP)
    button(page, "Source").click()
    expect(content).to_contain_text("**PostgreSQL**")
    assert page.evaluate("window.ran") is None
    assert page.locator("#app script, .work img").count() == 0


def test_stored_markup_is_text_on_every_screen(memory, visit):
    memory = memory.scoped(home=MARKUP)
    fields = {"title": MARKUP, "tags": [MARKUP], "refs": [MARKUP], "metadata": {MARKUP: MARKUP}}
    note = memory.create(MARKUP, "decision", **fields)
    for ending in ".!":  # duplicates, for the screen that lists those
        memory.create(f"The queue listens on port 6379{ending}", title=MARKUP, pinned=True)
    memory.create(MARKUP, "constructor")  # a type that every JavaScript object has
    memory.archive(memory.create(MARKUP).id)
    memory.update(note.id, title=f"{MARKUP} again")
    rival = conflicts.Rival("content", f"{MARKUP} too", MARKUP, times.now(), "team")
    disputed = memory.create(f"{MARKUP} here")
    with memory.store.write() as tx:
        writing.edit(tx, disputed, memory.settings, details=conflicts.with_rivals(disputed, [rival]).details)
    task = memory.create_task(MARKUP)
    memory.set_task_status(task.id, MARKUP)
    memory.link(task.id, note.id, MARKUP)
    began = times.now() - timedelta(hours=1)
    failed = did("command", f"{MARKUP}\n$ {MARKUP}\nFailed:\n{MARKUP}", status="failed")
    steps = [
        said("user", MARKUP),
        changed(MARKUP),
        failed,
        committed(MARKUP, MARKUP),
        said("assistant", MARKUP),
    ]
    record_session(memory, MARKUP, steps, began, MARKUP, MARKUP)
    log_injection(memory, MARKUP, began, MARKUP, 5, [(note.id, MARKUP)], MARKUP)
    log_lessons(memory, "taught", began, [learnt(memory, f"Never write {MARKUP}", MARKUP)])
    reviews = Reviews(memory)
    review = reviews.begin("work", MARKUP)
    reviews.submit(review.id, review.pending[0], [{"severity": "low", "summary": MARKUP, "location": MARKUP}])

    page = visit("", "--edit")
    plain = [*PLAIN_SCREENS, "briefing?as=text"]
    named = [f"{place}={MARKUP}" for place in ("session?session", "file?path", "memories?q")]
    for place in (*plain, *named, f"memories?id={note.id}"):
        expect(go(page, place).locator("#view")).to_contain_text("<script>")
        assert page.locator("#app script, .work img").count() == 0, place
    expect(page.get_by_role("region", name="History")).to_contain_text(MARKUP)
    button(page, "Forget").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None


def test_a_minds_notes_lead_to_each_other_and_its_code_is_code(memory, visit, tmp_path):
    script = "# Rounds up\ndef total(lines):\n    return sum(lines)  # *all* of them"
    files = {
        "orders.md": "---\nowner: Billing\nsee: [[tax]]\n---\n# Orders\n\n"
        "[Refunds](more/all%20refunds.md#top), [[tax#Rates|VAT]], [[Nothing]] and `[[tax]]`.\n\n"
        f"![[plan.svg]] ![Gone](gone.png) ![A pixel](https://example.com/pixel.png)\n\n{MARKUP}",
        "more/all refunds.md": "Back to [[Orders]].",
        "more/plan.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">'
        '<script>top.ran = 1</script><image href="https://example.com/pixel.png" /></svg>',
        "tax.md": "---\ntags: [money]\n---\nNineteen per cent.",
        "total.py": script,
        "rates.yaml": "# Rates\nvat:\n  - 19",
    }
    (tmp_path / "notes/more").mkdir(parents=True)
    for path, text in files.items():
        (tmp_path / "notes" / path).write_text(text)
    minds = Minds(memory)
    minds.sync(minds.add("notes", tmp_path / "notes").ns)
    ids = {note.refs[0]: note.id for note in memory.page(ns="notes")}

    page = visit(f"memories?id={ids['orders.md']}")
    content = pane(page).locator(".content")
    expect(content.get_by_role("heading")).to_have_text(["Orders"])
    expect(content.locator("dt, dd")).to_have_text(["owner", "Billing", "see", "tax"])
    expect(content.get_by_role("link")).to_have_text(["tax", "Refunds", "VAT", "Image: A pixel"])
    expect(content).to_contain_text("Refunds, VAT, Nothing and [[tax]].")
    expect(content).to_contain_text("Image: Gone")
    expect(content).to_contain_text(MARKUP)
    expect(content.get_by_role("img", name="plan.svg")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#view")).not_to_contain_text("owner")
    assert serious_findings(page) == []
    assert page.evaluate("window.ran") is None
    for link, text in (("Refunds", "Back to Orders."), ("Orders", "Billing"), ("VAT", "Nineteen per cent.")):
        content.get_by_role("link", name=link).click()
        expect(content).to_contain_text(text)

    for path in ("total.py", "rates.yaml"):
        assert pane(go(page, f"memories?id={ids[path]}")).locator(".content pre").inner_text() == files[path]
    assert serious_findings(page) == []


def test_what_earlier_releases_laid_out_reads_in_its_parts(memory, visit):
    code = "```python\nif paid:\n    refund()\n```"
    review = (
        f"Verdict: block\n- [high] Unpaid orders. Fix: Check it:\n{code} [security]\n"
        f"- [medium] No log. Fix: {code} Also: Silent. [testing]\n- [low] No date. [testing]"
    )
    decision = "Decision: Redis.\nAlternatives:\n- RQ\n- Celery\nConsequences: One more server."
    handoff = "Progress: Begun.\nDecisions:\n- Retry\n- Log\nNext steps:\n- Ship\n- Rest"
    page = visit("")

    def shown(text, type):
        return pane(go(page, f"memories?id={memory.create(text, type).id}")).locator(".content")

    expect(shown(decision, "decision").locator("li")).to_have_text(["RQ", "Celery"])
    expect(shown(handoff, "handoff").locator("ul")).to_have_text(["RetryLog", "ShipRest"])
    content = shown(review, "review")
    expect(content.locator("li")).to_contain_text(["Unpaid orders", "Silent", "No date"])
    assert content.locator("li pre").all_inner_texts() == ["if paid:\n    refund()"] * 2
