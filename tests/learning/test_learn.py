import json
import shlex

import pytest

from tests.clients import run
from tests.exchange.samples import code_line
from tests.hosts.events import Session
from tests.hosts.histories import write_lines
from tests.repositories import git, repository
from trinitas import Memory, Minds, times
from trinitas.learning.learner import Learner

pytestmark = pytest.mark.slow

RULES = "# Shop\n\n## Money\n\nAmounts are whole cents, never floats.\n\n```sh\n# not a heading\n```\n"
RULES += "\n## Tests\n\nRun make check.\n"
DECISION = "# {}\n\nDate: 2025-03-04\n\n## Status\n\n{}\n\n## Context\n\nOrders need transactions.\n"


def past_session(tmp_path, folder, id, prompt):
    session = Session(folder, id)
    session.transcript = tmp_path / ".claude/projects" / folder.name / f"{id}.jsonl"
    session.transcript.parent.mkdir(parents=True, exist_ok=True)
    session.say("user", prompt, cwd=str(folder))
    return session


@pytest.fixture
def shop(tmp_path, monkeypatch):
    folder = repository(tmp_path / "shop")
    (folder / "docs/adr").mkdir(parents=True)
    (folder / "CLAUDE.md").write_text(RULES, encoding="utf-16", newline="\r\n")
    (folder / "AGENTS.md").write_text("## Releases\n\nTag every release with the sprint number.\n")
    (folder / "docs/adr/1-mysql.md").write_text(DECISION.format("Use MySQL", "Superseded by 2"))
    (folder / "docs/adr/2-postgres.md").write_text(DECISION.format("Use Postgres", "Accepted"))
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Move orders to Postgres\n\nMySQL lost writes.\n\nSigned-off-by: Test")
    past_session(tmp_path, folder, "one", "Port the refunds to the new gateway")
    past_session(tmp_path, repository(tmp_path / "blog"), "two", "Write a post about walrus tusks")
    monkeypatch.chdir(folder)
    return folder


def learnt_here():
    with Memory(embeddings="off") as memory:
        Learner(memory.store, dry_run=False, progress=lambda left: None).run(memory.scope.project.root)
        return memory.page(types=["instruction", "decision"])


def learn(*flags):
    return json.loads(run("learn", "--json", *flags).stdout)


def test_it_suggests_a_persons_question_before_a_scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "shop"))
    past_session(tmp_path, folder, "one", "Why do the invoices skip numbers?").say("assistant", "Rollbacks.")
    script = past_session(tmp_path, folder, "two", "")
    script.say("user", "Write a message for this diff", cwd=str(folder), entrypoint="sdk-cli")
    script.say("assistant", "Add a price", entrypoint="sdk-cli")
    assert run("learn").stdout.endswith("Why do the invoices skip numbers?'\n")


def test_it_reads_this_project_once_and_suggests_a_question_that_works(shop):
    expected = {"turn": 1, "commit": 2, "instruction": 3, "decision": 2}
    assert learn("--dry-run")["added"] == expected
    assert "Nothing found" in run("list").stderr
    said = run("learn").stdout
    assert "3 sections of instruction files" in said
    assert learn()["added"] == {}
    assert "Postgres" in run(*shlex.split(said.splitlines()[-1])[1:]).stdout
    with Memory() as memory:
        assert memory.page(types=["commit"])[0].content == "Move orders to Postgres\n\nMySQL lost writes."
        assert {one.title: one.status for one in memory.page(types=["decision"])} == {
            "Use MySQL": "superseded",
            "Use Postgres": "accepted",
        }
        assert not memory.search("walrus")
    assert learn("--all")["added"] == {"turn": 1, "commit": 1}


def test_hooks_then_repeat_nothing_that_the_host_loads_or_that_no_longer_holds(shop):
    run("learn")
    briefing = Session(shop, "new").send("SessionStart")
    assert "Use Postgres" in briefing
    assert "Port the refunds" in briefing
    assert "Use MySQL" not in briefing
    assert "whole cents" not in briefing
    assert Session(shop, "a").send("UserPromptSubmit", prompt="Are amounts whole cents or floats?") == ""
    release = "Tag the release with a sprint"
    assert Session(shop, "b").send("UserPromptSubmit", prompt=release) == ""
    (shop / "CLAUDE.md").unlink()  # now another host's file is all that there is
    assert "sprint number" in Session(shop, "c").send("UserPromptSubmit", prompt=release)


def test_it_follows_edits_and_keeps_out_what_was_forgotten(shop):
    run("learn")
    with Memory() as memory:
        memory.forget(memory.search("sprint")[0].id, confirm=True)
        (shop / "CLAUDE.md").write_text("## Money\n\nAmounts are decimals.\n")
        learned = learn()
        assert (learned["updated"], learned["removed"], learned["left_out"]) == (1, 1, 1)
        assert [one.content for one in memory.page(types=["instruction"])] == ["Amounts are decimals."]


def test_it_honours_an_opt_out(shop):
    (shop / ".trinitas-no-hooks").touch()
    learned = learn("--all")
    assert learned["opted_out"] == [str(shop)]
    assert [name[:4] for name in learned["projects"]] == ["blog"]


def test_a_projects_mind_is_found_by_its_searches_only(shop, tmp_path):
    with Memory() as memory:
        minds = Minds(memory)
        minds.add("handbook", shop / "docs")
        minds.sync("handbook")
        assert {hit.ns for hit in memory.search("transactions")} == {"handbook"}
    assert "Nothing found" in run("search", "transactions", cwd=tmp_path / "blog").stderr


def test_it_reads_awkward_files_and_keeps_their_private_sections_out(shop):
    (shop / ".cursor/rules").mkdir(parents=True)
    (shop / ".cursor/rules/types.mdc").write_text("---\nglobs: *.py\n---\nAnnotate it.")
    (shop / "CLAUDE.md").write_text("## C#\nUse var.\n<private>\n## Clients\nWalrus Ltd\n</private>\n")
    (shop / "docs/adr/indexes.md").write_text(DECISION.format("Index the orders", "Accepted"))
    assert learn()["added"]["decision"] == 3
    with Memory() as memory:
        sections = {one.title: one.content for one in memory.page(types=["instruction"])}
    del sections["AGENTS.md: Releases"]
    assert sections == {"CLAUDE.md: C#": "Use var.", ".cursor/rules/types.mdc": "Annotate it."}


def test_a_worktree_keeps_what_only_the_main_tree_has(shop, monkeypatch):
    (shop / "CLAUDE.local.md").write_text("My database is on port 5544.")
    run("learn")
    git(shop, "worktree", "add", "../side")
    monkeypatch.chdir(shop.parent / "side")
    assert learn()["removed"] == 0


def test_the_log_neither_doubles_nor_revives_a_commit_that_a_session_made(shop, tmp_path):
    git(shop, "commit", "--allow-empty", "-m", "Sign the walrus deal")
    session = past_session(tmp_path, shop, "three", "Commit it")
    session.use("Bash", "", command="git commit -qm 'Sign the walrus deal'")
    assert learn("--dry-run")["added"]["commit"] == learn()["added"]["commit"] == 3
    run("forget", "--session", "three", "--yes")
    assert learn()["added"] == {}


def test_files_as_people_save_them(shop):
    (shop / ".cursor/rules").mkdir(parents=True)
    (shop / ".cursor/rules/style.MDC").write_text("--- \nglobs: *.py \n--- \nIndent with tabs.")
    (shop / "docs/adr/3-queue.md").write_text("# Use a queue\n\n**Date:** 14 March 2026\n")
    found = {record.content: record for record in learnt_here()}
    assert "Indent with tabs." in found
    assert not any("globs" in content for content in found)
    (queue,) = [record for record in found.values() if record.title == "Use a queue"]
    assert queue.created_at == times.parse("2026-03-14", "date")


def test_a_file_is_dated_by_its_last_commit_unless_it_has_been_edited(shop):
    for name in ("AGENTS.md", "CLAUDE.md"):
        (shop / name).write_text(f"The rule of {name}.")
    git(shop, "commit", "-am", "Rules", "--date=2024-05-06T12:00:00Z")
    (shop / "CLAUDE.md").write_text("A new rule.")
    years = {record.refs[0]: record.created_at.year for record in learnt_here()}
    assert years["AGENTS.md"] == 2024
    assert years["CLAUDE.md"] > 2024


@pytest.mark.parametrize(
    "damage",
    [
        {"sessionId": "cut \ud83d"},
        {"message": "\ud83d"},
        {"cwd": "/a\0b"},
    ],
    ids=ascii,
)
def test_one_damaged_transcript_stops_no_other(shop, tmp_path, damage):
    edit = {"type": "tool_use", "id": "t", "name": "Edit", "input": {"file_path": "../tax.py"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Done"}
    lines = [
        code_line("1", "user", "Lower the tax on books"),
        code_line("2", "assistant", [edit]),
        code_line("3", "user", [result]),
    ]
    write_lines(
        tmp_path / ".claude/projects/a/a.jsonl", [{"cwd": str(shop), **one, **damage} for one in lines]
    )
    with Memory(embeddings="off") as memory:
        Learner(memory.store, dry_run=False, progress=lambda left: None).run(None)
        assert memory.search("refunds gateway")[0].content == "Port the refunds to the new gateway"
