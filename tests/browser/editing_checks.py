"""Changing memories: nothing that anybody wrote is lost, and the user is told what happens."""

import pytest
from playwright.sync_api import expect

from tests.browser.pages import button, cards, choose, go, notice, pane, start_editing
from tests.browser.usability_checks import serious_findings
from tests.clients import run
from tests.repositories import git
from tests.viewer.shop import TAX
from tests.viewer.test_claims import minds_file


def test_an_agents_change_is_not_overwritten_unseen(memory, visit):
    id = memory.capture("We deploy on Tuesdays.", tags=["ops"]).id
    page = visit(f"memories?id={id}", "--edit")
    page.route(
        "**/api/revision*", lambda route: route.fulfill(json={"revision": "it never hears of a change"})
    )
    start_editing(page).fill("We deploy on Mondays.")
    page.get_by_label("Tags").fill("mine")
    memory.update(id, content="We deploy on Fridays.", tags=["ops", "theirs"])
    button(page, "Save").click()
    warning = page.locator(".conflict")
    expect(warning).to_be_focused()
    expect(warning.locator(".difference")).to_contain_text(["Fridays", "Mondays"])
    assert memory.get(id).content == "We deploy on Fridays."

    button(warning, "Keep mine").click()
    expect(notice(page)).to_contain_text("Saved")
    saved = memory.get(id)
    assert (saved.content, saved.tags) == ("We deploy on Mondays.", ["ops", "theirs", "mine"])

    page.unroute("**/api/revision*")
    expect(pane(page).locator(".content")).to_have_text("We deploy on Mondays.")
    start_editing(page).fill("We deploy at night.")
    memory.replace(id, "We deploy all the time.")
    expect(warning).to_contain_text("It has been replaced")  # this time before any attempt to save
    button(warning, "Keep theirs").click()
    expect(pane(page).locator(".content")).to_have_text("We deploy on Mondays.")


def test_a_draft_outlasts_clicks_elsewhere_and_its_memory(memory, visit):
    id = memory.capture("Drafts are written in Markdown.").id
    memory.capture("Something else.")
    page = visit(f"memories?id={id}", "--edit")
    start_editing(page).fill("Drafts are written in AsciiDoc.")
    page.get_by_text("Something else.").click()
    expect(pane(page)).to_contain_text("Something else.")
    choose(page, "Tasks").get_by_role("link", name="Return to it").click()
    text = pane(page).get_by_label("Content")
    expect(text).to_have_value("Drafts are written in AsciiDoc.")

    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()

    memory.forget(id, confirm=True)
    expect(pane(page)).to_contain_text("has been forgotten")
    expect(text).to_have_value("Drafts are written in AsciiDoc.")


def test_tags_stay_whole_and_the_history_shows_each_change(memory, visit):
    id = memory.capture("Line one.\r\nLine two.", tags=["Smith, Jones", "old"], title="The old title").id
    page = visit(f"memories?id={id}", "--edit")
    start_editing(page)
    page.get_by_label("Title").fill("The new title")
    button(page, "Remove the tag old").click()
    page.get_by_label("Tags").fill("a, b")
    page.keyboard.press("Enter")
    button(page, "Save").click()
    history = page.get_by_role("region", name="History")
    expect(history.locator("del")).to_have_text(["old", "old"])
    expect(history.locator("ins")).to_have_text(["new", "a, b"])
    expect(history.locator("dt")).to_have_text(["Title", "Tags"])
    assert (memory.get(id).tags, memory.get(id).content) == (
        ["Smith, Jones", "a, b"],
        "Line one.\r\nLine two.",
    )

    for number in range(6):
        memory.update(id, content=f"Wording {number}.")
    expect(history).to_contain_text("Version 7 → 8")
    button(history, "Show older edits").click()
    expect(history.locator(".card")).to_have_count(7)
    pane(page).get_by_role("link", name="Smith, Jones").click()
    expect(page.get_by_label("Tag", exact=True)).to_have_value("Smith, Jones")
    expect(cards(page)).to_have_count(1)


def test_the_status_of_a_task_and_of_a_handoff_can_be_set(memory, visit):
    task = memory.create_task("Add an index").id
    handoff = memory.handoff("Port refunds", "blocked", "Waiting for keys.").id
    page = visit("tasks", "--edit")
    choice = page.get_by_label("Status of Add an index")
    choice.focus()
    choice.select_option("done")
    closed = page.get_by_role("region", name="Closed")
    expect(closed.get_by_label("Status of Add an index")).to_be_focused()
    page.get_by_role("link", name="Port refunds").click()
    pane(page).get_by_label("Status").select_option("done")
    expect(closed.locator("article")).to_have_count(2)
    assert [step["status"] for step in memory.get(task).details["history"]] == ["todo", "done"]
    assert (memory.get(handoff).status, memory.get(handoff).details["progress"]) == (
        "done",
        "Waiting for keys.",
    )


@pytest.mark.parametrize("pause", [0, 900])
def test_the_arrow_keys_change_only_one_tasks_status(memory, visit, pause):
    others = [memory.create_task(title).id for title in ("First", "Second")]
    id = memory.create_task("Add an index").id
    page = visit("tasks", "--edit")
    page.get_by_label("Status of Add an index").focus()
    for _ in range(3):
        page.keyboard.press("ArrowDown")
        page.wait_for_timeout(pause)
    expect(page.get_by_role("region", name="Closed").get_by_label("Status of Add an index")).to_be_focused()
    assert [memory.get(one).status for one in (id, *others)] == ["done", "todo", "todo"]


def test_the_preview_is_what_is_saved_and_the_notice_says_what_was_kept_out(memory, visit):
    id = memory.capture("We deploy on Tuesdays.", title="Old").id
    page = visit(f"memories?id={id}", "--edit")
    start_editing(page)
    page.get_by_label("Title").fill("Deploys")
    memory.update(id, content="We deploy on Fridays.")
    expect(page.locator(".conflict .difference").last).to_have_text("Deploys We deploy on Fridays.")
    button(page, "Keep mine").click()
    expect(pane(page).locator("h2")).to_have_text("Deploys")
    assert memory.get(id).content == "We deploy on Fridays."

    start_editing(page).fill("Log in with password=Tr0ub4dor3xyz <private>Ask Kim.</private>")
    button(page, "Save").click()
    expect(notice(page)).to_contain_text("was cut out. What looked like a secret was masked.")


def test_pins_and_tasks_say_whether_they_are_told(memory, visit):
    memory.create("We write British English.", ns="global", pinned=True)
    memory.create("Far too long. " * 2000, "rule", pinned=True)
    shelved = memory.archive(memory.capture("Out of the way.").id).id
    for number in range(40):
        memory.create_task(f"Task {number}: " + "and more " * 20)
    page = visit("pinned?ns=default", "--edit")
    expect(cards(page).filter(has_text="British")).to_contain_text("In the next briefing")
    button(pane(go(page, f"archived?id={shelved}")), "Pin").click()
    expect(notice(page)).to_contain_text("not in the next briefing of default, since it is archived")
    choose(page, "Tasks")
    expect(cards(page).first).to_contain_text("In the next briefing")
    expect(cards(page).last).to_contain_text("Not in the next briefing")


def test_what_would_be_refused_is_not_offered(memory, visit, tmp_path):
    old = memory.handoff("Port refunds", "blocked", "Waiting for keys.").id
    memory.handoff("Port refunds", "in_progress", "The keys came.")
    page = visit(f"memories?id={minds_file(memory, tmp_path).id}", "--edit")
    expect(pane(page)).to_contain_text("Edit that file instead.")
    expect(pane(page).locator(".tools button")).to_have_text(["Forget", "Source"])
    expect(button(pane(go(page, f"memories?id={old}")), "Edit")).to_be_visible()
    expect(pane(page).get_by_label("Status")).to_have_count(0)
    expect(visit("pinned").locator(".empty")).not_to_contain_text("choose Pin")


def test_a_card_appears_when_a_file_goes_and_reviews_follow_edits(shop, memory, visit):
    page = visit("tidy?ns=shop", "--edit")
    expect(cards(page)).to_have_count(3)
    git(shop.folder, "rm", TAX)
    git(shop.folder, "commit", "-m", "Drop the tax code")
    expect(cards(page).filter(has_text="whole cents")).to_contain_text("tax.py was deleted")

    (review,) = memory.page(types=["review"])
    memory.update(review.id, content="It is fine after all.", archived=True)
    finished = choose(page, "Reviews").get_by_role("region", name="Finished")
    expect(finished).to_contain_text("archived · edited")
    expect(finished).to_contain_text("It is fine after all.")
    expect(finished).not_to_contain_text("NOT NULL")


def test_pinned_and_archived_memories_have_their_lists(memory, visit):
    kept, shelved = memory.capture("Always in mind.").id, memory.capture("Out of the way.").id
    memory.capture("Neither.")
    page = visit(f"memories?id={kept}", "--edit")
    button(pane(page), "Pin").click()
    expect(button(pane(page), "Unpin")).to_be_focused()
    button(pane(go(page, f"memories?id={shelved}")), "Archive").click()
    expect(cards(page)).to_have_count(2)
    expect(notice(page)).to_contain_text("Out of the way. Archived.")
    expect(cards(choose(page, "Pinned"))).to_contain_text(["Always in mind."])
    expect(notice(page)).to_be_empty()
    expect(cards(page)).to_have_count(1)
    expect(cards(choose(page, "Archived"))).to_contain_text(["Out of the way."])
    assert memory.get(kept).pinned


def test_an_edit_is_undone_and_a_past_version_restored(memory, visit):
    id = memory.capture("We deploy on Tuesdays. " + "That is the rule. " * 80, title="Deploys").id
    first = memory.get(id).content
    page = visit(f"memories?id={id}", "--edit", viewport={"width": 360, "height": 600})
    start_editing(page).fill("We deploy on Mondays.")
    button(page, "Save").click()
    expect(notice(page)).to_contain_text("Deploys Saved.")
    text, below = pane(page).bounding_box(), page.locator(".notice").bounding_box()
    assert text["y"] + text["height"] <= below["y"]
    button(page, "Undo").click()
    expect(notice(page)).to_contain_text("Deploys Undone.")
    assert memory.get(id).content == first

    button(page, "Restore version 2").click()
    expect(pane(page).locator(".content")).to_have_text("We deploy on Mondays.")
    memory.update(id, content="We deploy on Fridays.")
    button(page, "Undo").click()
    expect(notice(page)).to_contain_text("nothing was undone")
    assert memory.get(id).content == "We deploy on Fridays."


def test_forgetting_says_what_goes_and_what_stays(memory, visit):
    old = memory.capture("The safe's code was short.").id
    id = memory.capture("The safe is in the cellar.", supersedes=old).id
    memory.update(id, content="The safe is in the attic.")
    merged = memory.merge([id, memory.capture("The attic is locked.").id], title="All about the attic")
    assert run("backup").returncode == 0
    page = visit(f"memories?id={id}", "--edit")
    button(page, "Forget").click()
    goes, stays = (page.get_by_role("region", name=name) for name in ("What is erased", "What stays"))
    expect(goes.get_by_role("listitem")).to_contain_text(
        ["1 former version", "2 links", "All about the attic"]
    )
    expect(stays).to_contain_text("The safe's code was short.")
    page.keyboard.press("Escape")
    expect(button(page, "Forget")).to_be_focused()

    button(page, "Forget").click()
    page.get_by_label("from the backups").check()
    button(page, "Erase for good").click()
    expect(notice(page)).to_contain_text(" 2 memories.")
    assert "backup" not in notice(page).text_content()  # it would name one that still held the text
    expect(cards(page)).to_have_count(1)
    left = {one.id for one in memory.page(include_superseded=True)}
    assert old in left
    assert not left & {id, merged.id}


def test_earlier_changes_are_undone_from_any_screen(memory, visit):
    id, other = (memory.capture(f"We deploy on {day}.").id for day in ("Tuesdays", "Fridays"))
    page = visit(f"memories?id={id}", "--edit")
    for text in ("We deploy at noon.", "We deploy at night."):
        start_editing(page).fill(text)
        button(page, "Save").click()
        expect(pane(page).locator(".content")).to_have_text(text)
    button(go(page, "tasks"), "Your changes").click()
    later, earlier = page.get_by_role("dialog").get_by_role("listitem").all()
    assert serious_findings(page) == []
    button(earlier, "Undo").click()
    expect(earlier).to_contain_text("nothing was undone")
    for change in (later, earlier):
        button(change, "Undo").click()
        expect(change).to_contain_text("Undone.")
    assert memory.get(id).content == "We deploy on Tuesdays."

    page.keyboard.press("Escape")
    memory.update(id, superseded_by=other)
    button(go(page, f"memories?id={id}"), "Make current again").click()
    expect(cards(page)).to_have_count(2)
    button(page, "Forget").click()
    button(page, "Erase for good").click()
    expect(button(page, "Your changes")).to_have_count(0)
