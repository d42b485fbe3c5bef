"""The lessons, changing them, and whether they pay."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import settled
from tests.browser.pages import button, cards, choose, go, notice
from tests.browser.usability_checks import OUT_OF_REACH, PHONE, serious_findings
from tests.lessons.talk import learnt
from tests.viewer.shop_lessons import BRIEF, DRAFTS, MIGRATIONS, NOTED, log_lessons, teach
from trinitas import Memory, times


@pytest.fixture
def store(project, monkeypatch):
    monkeypatch.setenv("TRINITAS_NS", "shop")
    with Memory() as memory:
        yield memory


def lesson(page, wording):
    return cards(page).filter(has=page.get_by_role("heading", name=wording))


def dialog(page):
    return page.get_by_role("dialog")


def test_the_viewer_opens_on_lessons_once_there_are_some(store, visit):
    store.capture("A note.")
    page = visit("")
    expect(page.get_by_role("heading", level=1)).to_have_text("Timeline")
    expect(choose(page, "Lessons").get_by_text("trinitas learn --agent claude")).to_be_visible()
    expect(choose(page, "Does it pay?").get_by_text("Nothing to judge by yet")).to_be_visible()

    teach(store)
    page = visit("")
    expect(lesson(page, DRAFTS).locator("dd")).to_have_text(["3", "17", "2"])
    expect(lesson(page, BRIEF)).to_contain_text("In the next briefing")
    expect(lesson(page, MIGRATIONS)).to_contain_text("Told when it applies")
    expect(lesson(page, NOTED)).to_contain_text("Only noted by an agent")
    expect(button(page, "Edit")).to_have_count(0)
    lesson(page, MIGRATIONS).get_by_role("link", name="See it in the session").click()
    expect(page.locator(".steps > .target")).to_contain_text("Never edit a migration")


def test_a_new_lesson_stands_out_for_one_visit(store, visit):
    teach(store)
    page = visit("timeline?ns=shop")
    menu = page.get_by_role("navigation", name="Screens")
    expect(menu).not_to_contain_text("new")
    learnt(store, "Squash before merging.", "always squash before merging")
    menu.get_by_role("link", name="Lessons 1 new").click()
    expect(settled(page).locator(".lesson.new")).to_contain_text(["Squash before merging."])
    expect(menu).not_to_contain_text("new")
    page.reload()
    expect(lesson(page, "Squash")).to_be_visible()
    expect(page.locator(".lesson.new")).to_have_count(0)


def test_an_edit_is_shown_first_and_can_be_undone(store, visit):
    id = teach(store).drafts
    page = visit("lessons?ns=shop", "--edit")
    button(lesson(page, DRAFTS), "Edit").click()
    dialog(page).get_by_label("Wording").fill("Open <b>changes</b> as drafts.")
    dialog(page).get_by_label("Where").select_option("Every project")
    button(page, "Show the diff").click()
    expect(dialog(page).locator("ins")).to_have_text(["<b>changes</b>", "Every project"])
    store.update(id, content="Open merge requests as drafts.")
    button(page, "Save").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("This is the new diff")
    expect(dialog(page).locator("del").first).to_have_text("merge requests")
    button(page, "Save").click()
    expect(lesson(page, "Open <b>changes</b>")).to_contain_text("Every project")
    button(notice(page), "Undo").click()
    expect(lesson(page, "Open merge requests")).not_to_contain_text("Every project")


def test_a_lesson_is_narrowed_to_a_folder_and_widened_again(store, visit, project):
    teach(store)
    (project / "web").mkdir()
    page = visit("lessons?ns=shop", "--edit")
    for folder, place in (("web", "web/ in shop"), ("", "shop")):
        button(lesson(page, DRAFTS), "Edit").click()
        dialog(page).get_by_label("Only in the folder").fill(folder)
        button(page, "Show the diff").click()
        button(page, "Save").click()
        expect(lesson(page, DRAFTS)).to_contain_text(f"· {place} ·")


def test_promoting_removing_and_restoring(store, visit, project):
    teach(store)
    page = visit("lessons?ns=shop", "--edit")
    button(lesson(page, DRAFTS), "Promote").click()
    expect(dialog(page).locator("ins").last).to_contain_text(DRAFTS)
    assert not (project / "AGENTS.md").exists()
    button(dialog(page), "Promote").click()
    expect(lesson(page, DRAFTS)).to_contain_text("Promoted to AGENTS.md")
    assert DRAFTS in (project / "AGENTS.md").read_text()
    button(notice(page), "Undo").click()
    expect(notice(page)).to_contain_text("Undone")
    assert not (project / "AGENTS.md").exists()

    for verb, tab in (("Remove", "Removed (1)"), ("Restore", "In force (5)")):
        button(lesson(page, DRAFTS), verb).click()
        button(dialog(page), verb).click()
        page.get_by_role("link", name=tab).click()
        expect(lesson(page, DRAFTS)).to_be_visible()


def test_the_report_says_when_it_has_too_little(store, visit):
    log_lessons(store, "s", times.now(), [learnt(store, "Squash before merging.", "squash before merging")])
    page = visit("payoff?ns=shop")
    expect(page.get_by_text(re.compile(r"too few to\s+show a trend"))).to_be_visible()
    teach(store)
    expect(page.locator(".totals strong").nth(1)).to_have_text("3")
    expect(page.get_by_text("too few")).to_have_count(0)
    page.get_by_text("The same as a table").click()
    assert sum(map(int, page.locator("tbody td:nth-child(2)").all_inner_texts())) == 3


@pytest.mark.parametrize("look", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}])
def test_the_screens_and_their_dialogs_are_accessible_and_fit(store, visit, look):
    page = visit("lessons?ns=shop", "--edit", **look)
    teach(store)
    expect(page.locator(".lesson.new")).to_have_count(5)
    problems = []

    def check():
        problems.extend(serious_findings(settled(page)) + page.evaluate(OUT_OF_REACH))

    check()
    for verb in ("Edit", "Enforce", "Promote"):
        button(lesson(page, DRAFTS), verb).click()
        expect(dialog(page).locator(".primary")).to_be_visible()
        check()
        page.keyboard.press("Escape")
        expect(button(lesson(page, DRAFTS), verb)).to_be_focused()
    go(page, "payoff?ns=shop").get_by_text("The same as a table").click()
    check()
    assert problems == []


def test_a_lesson_and_what_was_distilled_have_the_manuals_names(store, visit):
    lesson = learnt(store, "Open pull requests as drafts.", "Always make pull requests drafts.")
    noted = store.scoped(author="agent").capture("Prefer small functions.", "rule").id
    store.link(lesson, noted)
    store.link(lesson, store.create("Deploys are weekly.", "atom").id)
    store.link(lesson, store.create("Redis was turned down.", "atom", tags=["rejected"]).id)
    page = visit("briefing?ns=shop")
    for text, word in (("Open pull", "lesson"), ("small functions", "rule")):
        expect(page.locator(".told-item").filter(has_text=text).locator(".badge")).to_have_text(word)
    legend = go(page, "graph?ns=shop").locator(".filters .badge").all_inner_texts()
    assert set(legend) - {"quotation", "turn", "session"} == {"lesson", "rule", "fact", "rejected"}
    expect(page.get_by_role("link", name="lesson: Open pull requests")).to_be_visible()
