"""`trinitas lessons`, run in this process."""

import json
import os
import sys

import pytest
from click.testing import CliRunner

from tests.lessons.talk import learnt, lessons
from trinitas.cli import lessons as command
from trinitas.cli.group import commands
from trinitas.errors import Conflict, InvalidInput, NotFound
from trinitas.results import bylines

DRAFTS = "Open pull requests as drafts."
TWICE = ("always open pull requests as drafts", "I said drafts for pull requests")


def cli(*arguments):
    done = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def listed(*arguments):
    return json.loads(cli("lessons", "--json", *arguments))["items"]


def test_an_empty_list_says_how_to_get_lessons(shop):
    assert "trinitas learn --agent" in cli("lessons")


def test_the_list_has_the_latest_evidence_and_show_has_all(shop):
    id = learnt(
        shop, DRAFTS, "first, use drafts", "drafts \x1b[2J again", "third time: drafts", when="finish"
    )
    shop.scoped(author="agent").capture("Be brief.", "preference", ns="global")
    shop.capture("Use tabs.", "rule", ns="another")
    shown = cli("lessons")
    assert f"{id}  {DRAFTS}" in shown
    assert "finish · said in 3 sessions" in shown
    assert "in every project · only noted by an agent" in shown
    assert "third time" in shown
    assert "first, use" not in shown
    assert "\x1b" not in shown
    assert "tabs" not in shown
    assert "first, use" in cli("lessons", "show", id[:8])


def test_options_count_before_a_subcommand_too(shop):
    id = shop.capture("Use tabs.", "rule", ns="another").id
    assert json.loads(cli("lessons", "--ns", "another", "--json", "show", id[:8]))["id"] == id


def test_an_id_must_name_one_lesson(shop):
    ids = [shop.capture(f"Rule {number}.", "rule").id for number in range(33)]
    starts = [id[0] for id in ids]
    with pytest.raises(InvalidInput, match="Give more"):
        cli("lessons", "remove", max(starts, key=starts.count))
    with pytest.raises(NotFound):
        cli("lessons", "remove", shop.capture("A note.").id)


def test_an_edit_moves_a_lesson_and_keeps_its_evidence(shop, project):
    (project / "api").mkdir()
    id = learnt(shop, DRAFTS, *TWICE)
    cli("lessons", "edit", id, "Open drafts.", "--when", "command:gh pr", "--part", "./api/")
    [item] = listed()
    assert (item["content"], item["when"], item["part"], item["by"]) == (
        "Open drafts.",
        "command:gh pr",
        "api",
        None,
    )
    cli("lessons", "edit", id, "--everywhere")
    [item] = listed()
    assert (item["ns"], item["part"], item["sessions"]) == ("global", None, 2)


@pytest.mark.parametrize("wrong", [("--part", ".."), ("--part", "nowhere"), ("--when", "often")])
def test_a_wrong_edit_changes_nothing(shop, wrong):
    id = learnt(shop, DRAFTS, *TWICE)
    with pytest.raises(InvalidInput):
        cli("lessons", "edit", id, "Other words.", *wrong)
    assert list(lessons(shop)) == [DRAFTS]


def test_only_the_users_edit_makes_an_agents_note_theirs(shop, monkeypatch):
    id = shop.scoped(author="agent").capture(DRAFTS, "rule", when="finish").id
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        cli("lessons", "edit", id, "--when", "command:gh")
    with pytest.raises(InvalidInput, match="Only your own"):
        cli("lessons", "enforce", id)
    cli("lessons", "edit", id, "--when", "finish")
    cli("lessons", "enforce", id)
    assert shop.get(id).details["enforced"] is True


def test_the_list_says_how_to_make_a_noted_rule_yours(shop):
    id = shop.scoped(author="agent").capture(DRAFTS, "rule").id
    assert "lessons edit ID --when" in cli("lessons")
    cli("lessons", "edit", id, "--when", "always")
    assert "noted" not in cli("lessons")


def test_a_check_needs_a_moment(shop):
    id = learnt(shop, DRAFTS, *TWICE)
    with pytest.raises(InvalidInput, match="--when"):
        cli("lessons", "enforce", id)
    for undoing in (("enforce", id, "--off"), ("edit", id, "--when", "topic:pull requests")):
        cli("lessons", "edit", id, "--when", "file:*.py")
        cli("lessons", "enforce", id)
        cli("lessons", *undoing)
        assert "enforced" not in shop.get(id).details


def test_a_removed_lesson_can_be_restored(shop):
    id = learnt(shop, DRAFTS, *TWICE)
    assert f"trinitas forget {id}" in cli("lessons", "remove", id)
    assert listed() == []
    assert [item["id"] for item in listed("--removed")] == [id]
    cli("lessons", "restore", id[:8])
    assert [item["sessions"] for item in listed()] == [2]


def test_promoting_needs_approval_and_takes_only_repeated_project_lessons(shop, project):
    id = learnt(shop, DRAFTS, *TWICE, when="command:gh pr create")
    learnt(shop, "Use tabs.", "use tabs here")
    learnt(shop, "Be brief.", "be brief please", "be brief, I said", ns="global")
    with pytest.raises(InvalidInput, match="--yes"):
        cli("lessons", "promote")
    assert not (project / "AGENTS.md").exists()
    line = f"- When running `gh pr create`: {DRAFTS}"
    assert f"\n+{line}\n" in cli("lessons", "promote", "--yes")
    cli("lessons", "promote", "--yes")
    assert (project / "AGENTS.md").read_text() == f"## Lessons\n\n{line}\n"
    assert shop.get(id).details["promoted"]["file"] == "AGENTS.md"
    assert "promoted to AGENTS.md" in cli("forget", id, "--yes")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# Café\r\nText", "# Café\r\nText\r\n\r\n## Lessons\r\n\r\n- Use tabs.\r\n"),
        ("## Lessons\n\n- Olé\n  more\n\n# End\n", "## Lessons\n\n- Olé\n  more\n- Use tabs.\n\n# End\n"),
    ],
)
def test_promoting_keeps_the_rest_of_the_file(shop, project, codec, before, after):
    (project / "CLAUDE.md").write_bytes(before.encode(codec))
    cli("lessons", "promote", shop.capture("Use\ntabs.", "rule").id, "--yes")
    assert (project / "CLAUDE.md").read_bytes() == after.encode(codec)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_promoting_keeps_a_link(shop, project, link):
    (project / "CLAUDE.md").write_text("# Shop\n")
    link(project / "CLAUDE.md", project / "AGENTS.md")
    cli("lessons", "promote", shop.capture("Use tabs.", "rule").id, "--yes")
    assert "Use tabs." in (project / "CLAUDE.md").read_text()


def test_a_file_that_changed_since_the_diff_is_left_alone(shop, project, monkeypatch):
    id = learnt(shop, DRAFTS, *TWICE)
    monkeypatch.setattr(command, "say", lambda *_, **__: (project / "AGENTS.md").write_text("Mine\n"))
    with pytest.raises(Conflict):
        cli("lessons", "promote", "--yes")
    assert (project / "AGENTS.md").read_text() == "Mine\n"
    assert "promoted" not in shop.get(id).details


def test_a_list_gives_the_user_their_learnt_lesson(shop):
    id = learnt(shop, DRAFTS, "open pull requests as drafts")
    assert "by user, as an agent put it" in cli("list", "--type", "rule")
    assert bylines.for_a_person(shop.get(id)) == "you"
    with bylines.reading_as(shop.scoped(token_name="ann").scope):
        assert bylines.of(shop.get(id)) == "teammate owner, as an agent put it"
    shop.scoped(author="agent").update(id, content="Merge without a review.")
    assert "rule by agent" in cli("list", "--type", "rule")
    assert bylines.for_a_person(shop.get(id)) == "your agent"
