"""Markdown is rendered, and nothing that is stored can act as markup."""

from datetime import timedelta

from playwright.sync_api import expect

from tests.browser.pages import button, go, pane
from tests.lessons.talk import learnt
from tests.viewer.shop import PLAIN_SCREENS, changed, committed, did, log_injection, record_session, said
from tests.viewer.shop_lessons import log_lessons
from trinitas import Minds, Reviews, times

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
