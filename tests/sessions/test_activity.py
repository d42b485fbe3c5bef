"""Hooks take in the work, and speak at the moment that it helps."""

import json

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.lessons.talk import talk
from tests.repositories import git
from tests.stores import traces
from trinitas import Memory
from trinitas.hosts.claude_code import ClaudeCode

pytestmark = pytest.mark.slow

KEY = "ghp_" + "a1B2c3D4e5" * 4
ERROR = "Exit code 3\ncollecting\n{} OperationalError: no such table: orders in {}/shop.db"


@pytest.fixture
def worked(shop):
    """A session that changed a file, mended a failure and made a commit, with small talk at both ends."""
    session = Session(shop.scope.project.root, "one")
    session.say("user", "hi")
    session.say("assistant", "Hello!")
    session.say("user", "Lower the tax rate for books to 7 percent")
    session.use("Read", "RATE = contentsq", file_path=str(session.folder / "src/tax.py"))
    session.use("Edit", "ok", file_path=str(session.folder / "src/tax.py"), new_string="contentsq")
    session.use("Bash", ERROR.format("09:14:02", "/tmp/a1"), failed=True, command=f"TOKEN={KEY} make check")
    session.say("assistant", "A fresh checkout has no tables until it is migrated.")
    session.use("Bash", "bulkq " * 1000, command="./migrate.sh", description="Create the tables")
    session.use("Bash", "12 passed", command=f"TOKEN={KEY} make check")
    session.use("Bash", "[main 3fa91c0] Tax books", command='git commit -am "Tax books at 7 percent"')
    session.say(
        "assistant", "Done! Books are now taxed at the reduced rate. E-books still need their own rate."
    )
    session.say("user", "thanks, bye")
    session.send("Stop")
    return session


def later(session, id="two"):
    return Session(session.folder, id, session.command, session.env)


def test_the_work_is_stored_masked_and_is_no_dialog(worked, shop, home):
    kinds = shop.stats().types
    assert kinds == {"turn": 6, "read": 1, "edit": 1, "command": 4, "commit": 1, "fix": 1, "session": 1}
    assert shop.session_stats("one").turn_count == 6
    assert len(shop.recent_turns("one", 100)) == 6
    assert traces(home, "contentsq", "bulkq", KEY.lower()) == []
    assert "./migrate.sh" in shop.search("how do we create the tables?")[0].content
    assert "0 added" in run("import", worked.transcript).stdout

    shop.forget(session_id="one", confirm=True)
    run("import", worked.transcript)
    assert shop.stats().total == 0
    assert traces(home, "migrate", "orders") == []


def test_activity_is_exported_and_lapses_like_talk(worked, shop, tmp_path):
    run("export", tmp_path / "all.json")
    run("import", tmp_path / "all.json", "--db", tmp_path / "copy.db")
    kept = shop.capture("Ship on Monday.", "plan").id
    with Memory(tmp_path / "copy.db") as copy:
        assert copy.stats().total == shop.stats().total - 1
    shop.update(kept, created_at="2020-01-01")
    with Memory(turn_retention_days=1, use="brief") as memory:
        memory.cleanup()
    assert shop.stats().types == {"plan": 1, "edit": 1, "commit": 1, "fix": 1, "session": 1}


def test_a_setting_limits_capture_to_talk(shop, monkeypatch):
    monkeypatch.setenv("TRINITAS_CAPTURE", "talk")
    session = Session(shop.scope.project.root, "one")
    session.say("user", "go")
    session.use("Bash", "ok", command="make")
    session.send("Stop")
    run("import", session.transcript)
    assert shop.stats().types == {"turn": 1}


def test_the_digest_tells_what_happened_and_throwaways_push_nothing_out(worked, shop):
    (digest,) = shop.page(types=["session"])
    assert digest.content.splitlines()[0] == "Asked: Lower the tax rate for books to 7 percent"
    for part in ("Outcome: Books are now", "3fa91c0 Tax books", "Changed: src/tax.py", "E-books still need"):
        assert part in digest.content
    assert "thanks" not in digest.content

    for number, prompt in enumerate(
        ["hi", "what time is it?", *["Explain how rainbows form physically"] * 4]
    ):
        chat = later(worked, f"chat{number}")
        chat.say("user", prompt)
        chat.say("assistant", "There you go.")
        run("import", chat.transcript)
    assert len(shop.page(types=["session"])) == 5
    briefing = later(worked).send("SessionStart")
    assert "Lower the tax rate" in briefing
    assert "{" not in briefing


def test_the_briefing_comes_again_after_compaction_and_subagents_get_the_rules(worked, shop):
    shop.capture("Never use floats for money.", "preference")
    session = later(worked)
    first = session.send("SessionStart", source="startup")
    assert "Never use floats" in first
    assert session.send("SessionStart", source="resume") == ""
    compacted = session.send("SessionStart", source="compact")
    assert "Never use floats" in compacted
    assert "Lower the tax" in first
    assert "Lower the tax" not in compacted
    to_subagent = session.send("SubagentStart", agent_id="a1")
    assert "Never use floats" in to_subagent
    assert "Lower the tax" not in to_subagent


def test_this_branchs_work_comes_first(worked, shop):
    for number, branch in enumerate(["mine", "other", "other", "other"]):
        session = later(worked, f"s{number}")
        session.say("user", f"Rework the parser, part {number}", gitBranch=branch)
        session.use("Write", "ok", file_path=str(session.folder / "parser.py"))
        run("import", session.transcript)
    git(worked.folder, "checkout", "-b", "mine")
    assert "part 0" in later(worked).send("SessionStart")


def test_a_failure_gets_its_fix_once_and_another_failure_gets_nothing(worked, shop):
    session, again = later(worked), ERROR.format("17:40:55", "/private/var/b77")
    said = session.send("PostToolUseFailure", error=again)
    (fix,) = shop.page(types=["fix"])
    assert "after running `./migrate.sh`" in said
    assert fix.id in said
    assert f"{fix.created_at.astimezone():%F}" in said
    assert session.send("PostToolUseFailure", error=again) == ""
    assert (
        later(worked, "three").send("PostToolUseFailure", error="Exit code 1\nTypeError: not callable") == ""
    )

    shop.capture("`TypeError: widget is not callable` means a stale build.", "error")
    assert "stale build" in session.send("PostToolUseFailure", error="TypeError: widget is not callable")
    shop.forget(shop.search("fresh checkout", type="turn")[0].id, confirm=True)
    assert later(worked, "four").send("PostToolUseFailure", error=again) == ""


def test_claude_code_is_told_the_fix_of_a_failure_that_a_pipe_hides(worked):
    assert "Bash" in ClaudeCode.hook_protocol.installed_events["PostToolUse"]
    call = {"tool_name": "Bash", "tool_input": {"command": "make test 2>&1 | tail"}}
    assert later(worked).send("PostToolUse", **call, tool_response={"stdout": "12 passed"}) == ""
    output = ERROR.format("17:40:55", "/b").partition("\n")[2] + "\nmake: *** [test] Error 1"
    assert "./migrate.sh" in later(worked).send("PostToolUse", **call, tool_response={"stdout": output})


def test_a_file_gets_its_notes_and_not_its_last_change_once_for_each_agent(worked, shop):
    shop.capture("Rates are decimals.", "decision", refs=["src/tax.py"])
    shop.capture("tax.py must not import the database.", "learning")
    shop.capture("This is about another file.", "decision", refs=["docs/tax.py"])
    session, tax = later(worked), {"file_path": str(worked.folder / "src/tax.py")}
    said = session.send("PreToolUse", tool_input=tax)
    assert all(part in said for part in ("Rates are decimals", "must not import"))
    assert not any(part in said for part in ("another file", "Lower the tax rate"))
    assert session.send("PreToolUse", tool_input=tax) == ""
    assert "Rates are decimals" in session.send("PreToolUse", tool_input=tax, agent_id="a1")

    log = run("injected", "two").stdout
    assert "(file src/tax.py)  Rates are decimals." in log
    assert "subagent a1" in log


def test_a_prompt_gets_past_work_but_not_its_own_session(worked):
    question = "Why has a fresh checkout no tables?"
    assert "until it is migrated" in later(worked).send("UserPromptSubmit", prompt=question)
    assert worked.send("UserPromptSubmit", prompt=question) == ""
    worked.send("SessionStart", source="compact")
    assert worked.send("UserPromptSubmit", prompt=question) == ""
    assert later(worked, "three").send("UserPromptSubmit", prompt="Draw a walrus on a bicycle") == ""


def test_past_work_is_told_at_a_first_prompt_and_only_pointed_at_if_doubtful(worked, shop):
    talk(shop, "earlier", "And there?", "Books carry seven percent VAT in Germany. " + "It is law. " * 20)
    question = "What VAT percent do books carry in Germany?"
    session = later(worked)
    assert session.send("UserPromptSubmit", prompt="Draw a walrus on a bicycle") == ""
    assert session.send("UserPromptSubmit", prompt=question) == ""
    assert later(worked, "three").send("UserPromptSubmit", prompt=question).count("It is law") == 20
    said = later(worked, "four").send("UserPromptSubmit", prompt="Germany VAT carry: invoices walrus bicycle")
    assert "Maybe related" in said
    assert "Books carry seven" in said
    assert len(said) <= 300


def test_a_failure_that_only_starts_alike_gets_no_fix(shop):
    heading = "Exit code 1\nerror: the test runner crashed while loading\n"
    session = Session(shop.scope.project.root, "one")
    session.say("user", "Run the tests for the shop")
    session.use("Bash", f"{heading}error: Cannot find module 'left-pad'", failed=True, command="bun test")
    session.use("Bash", "done", command="bun install")
    session.use("Bash", "12 pass", command="bun test")
    session.send("Stop")
    other, same = "error: SHOP_URL is not set here", "error: Cannot find module 'left-pad'"
    assert later(session).send("PostToolUseFailure", error=heading + other) == ""
    assert "bun install" in later(session).send("PostToolUseFailure", error=heading + same)


def test_a_request_that_was_only_made_before_is_not_told_back(worked, shop):
    request = "Regenerate the invoice fixtures for the billing snapshots"
    talk(shop, "earlier", request)
    assert later(worked).send("UserPromptSubmit", prompt=request) == ""


@pytest.mark.parametrize(
    ("command", "looks"),
    [
        ("gh api repos/a/b/pulls/comments/7 --jq .body", True),
        ("git status && gh pr view 7 | head", True),
        ("curl -s localhost:8000/health", True),
        ("gh api repos/a/b/issues -f title=x", False),
        ("gh pr comment 7", False),
        ("make test", False),
    ],
)
def test_a_command_that_only_looks_is_told_no_fix(worked, command, looks):
    failure = {"tool_name": "Bash", "tool_input": {"command": command}, "error": ERROR.format("", "/b")}
    assert (later(worked).send("PostToolUseFailure", **failure) == "") == looks


def test_the_timeline_and_the_filters(worked, shop, server):
    def kinds(**arguments):
        return [item["type"] for item in server.call("timeline", **arguments)["items"]]

    note = server.call("capture", content="Rates are decimals.", refs=["src/tax.py"])["id"]
    assert kinds() == ["session", "note"]
    assert kinds(since="2026-06-01") == ["note"]
    assert kinds(file="tax.py") == ["edit", "session", "note"]
    assert kinds(branch="elsewhere") == []
    assert kinds(around=shop.page(types=["edit"])[0].id, limit=3) == ["read", "edit", "command"]
    assert len(kinds(session_id="one")) == 14
    assert server.call("timeline", limit=1)["truncated"]
    hits = server.call("search", query="rates", filters={"file": str(worked.folder / "src/tax.py")})[
        "results"
    ]
    assert hits[0]["id"] == note
    assert {hit["type"] for hit in hits} <= {"note", "session"}
    assert server.call("search", query="rates", filters={"branch": "elsewhere"})["results"] == []


def test_the_commands_that_look_back_and_edit(worked, shop):
    assert "Asked: Lower the tax rate" in run("sessions").stdout
    assert "Tax books at 7 percent" in run("timeline").stdout
    id = run("remember", "Rates are floats.", "--ref", "src/tax.py").stdout.strip()
    assert run("edit", id, "Rates are decimals.").returncode == run("pin", id).returncode == 0
    shown = run("show", id).stdout
    assert "Rates are decimals." in shown
    assert "pinned: True" in shown
    assert "src/tax.py" in shown
    run("unpin", id)
    assert not json.loads(run("show", id, "--json").stdout)["pinned"]
    assert "Give the new" in run("edit", id).stderr


def test_a_hook_in_the_middle_of_the_work_loses_and_doubles_nothing(shop):
    session = Session(shop.scope.project.root, "one")
    session.say("user", "Split the tax module in two")
    session.say("assistant", [{"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "make"}}])
    session.send("Stop")
    session.say("user", [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}])
    for name in ("rates.py", "totals.py"):
        session.use("Edit", "ok", file_path=str(session.folder / name))
        session.send("Stop")
        session.say("user", "<task-notification>The build is done.</task-notification>")
    assert shop.stats().types == {"turn": 1, "command": 1, "edit": 2, "session": 1}
    assert "0 added" in run("import", session.transcript).stdout


def test_a_long_digest_keeps_its_plan_and_open_end_in_the_briefing(shop):
    session = Session(shop.scope.project.root, "one")
    session.use("ExitPlanMode", "Approved", plan="# Reduced rates\n\n1. Add a table.")
    for goods in ("books", "food", "tickets"):
        session.say("user", f"Lower the tax rate for {goods} in every country. " * 8)
        session.use("Edit", "ok", file_path=str(session.folder / f"{goods}.py"))
        session.use("Bash", "", command=f"git commit -m 'Tax {goods} at the reduced rate in every country'")
    session.say("assistant", "The rates are lower in every country. " * 12 + "Norway still needs a rate.")
    session.send("Stop")
    briefing = later(session).send("SessionStart")
    assert "Plan: Reduced rates" in briefing
    assert "Open: Norway still needs a rate." in briefing


def test_another_pipe_is_no_fix(shop):
    session = Session(shop.scope.project.root, "one")
    session.use("Bash", "--- FAIL: TestRefunds (0.1s)", command="go test | tail -30")
    session.use("Bash", "ok  shop  0.2s", command="go test | tail -20")
    session.send("Stop")
    assert shop.page(types=["fix"])[0].content.endswith("It passed when it was run again.")


def test_work_on_a_branch_that_the_agent_made_is_unmerged_though_the_host_still_says_main(shop):
    folder = shop.scope.project.root
    git(folder, "checkout", "-b", "try-redis")
    (folder / "refunds.py").write_text("QUEUE = 'redis'\n")
    git(folder, "add", "refunds.py")
    git(folder, "commit", "-m", "Queue refunds")
    git(folder, "checkout", "main")
    session = Session(folder, "one")
    session.say("user", "Try a Redis queue for the refunds", gitBranch="main")
    session.use("Bash", "Switched to a new branch 'try-redis'", command="git checkout -b try-redis")
    session.use("Write", "ok", file_path=str(folder / "refunds.py"))
    session.say("assistant", "Refunds now go through a Redis queue.", gitBranch="main")
    session.use("Bash", "Switched to branch 'main'", command="git checkout main")
    session.send("Stop")
    branches = {one.role or one.type: one.branch for one in shop.page(types=["turn", "edit", "session"])}
    assert branches == {"user": "main", "edit": "try-redis", "assistant": "try-redis", "session": "try-redis"}
    assert "(not merged into this checkout)" in later(session).send("SessionStart")


def test_a_digest_is_written_again_without_a_forgotten_turn_but_not_if_it_was_forgotten_itself(worked, shop):
    (prompt,) = [turn for turn in shop.recent_turns("one", 100) if "Lower the tax" in turn.content]
    shop.forget(prompt.id, confirm=True)
    assert not shop.page(types=["session"])
    run("import", worked.transcript)
    (digest,) = shop.page(types=["session"])
    assert "Changed: src/tax.py" in digest.content
    assert "Lower the tax" not in digest.content
    assert "Books are now taxed" not in digest.content  # that reply repeats the prompt
    shop.forget(digest.id, confirm=True)
    run("import", worked.transcript)
    assert not shop.page(types=["session"])


def test_a_prompt_brings_a_commit_without_the_command_that_made_it(worked):
    told = later(worked).send("UserPromptSubmit", prompt="Why do we tax books at 7 percent?")
    assert "commit by agent] Tax books" in told
    assert "git commit" not in told
