"""A fix needs the check that failed to have passed."""

import json

import pytest

from tests.code.shop import Shop
from tests.events.test_other_transcripts import imported
from tests.hosts.events import Session
from trinitas import Memory
from trinitas.events import checks, outcomes
from trinitas.events.readers.activity_log import ActivityLog
from trinitas.events.readers.base import Entry
from trinitas.hooks.tool_events import ToolEvent
from trinitas.records import Record
from trinitas.store import memories
from trinitas.store.filters import Filter

BROKEN = "E   KeyError: missing currency\n1 failed, 2 passed in 0.10s"
GREEN = "3 passed in 0.10s"
GO_GREEN = "ok  \tshop/cart\t0.3s"


def logged(*runs, edit=False):
    """Returns the memories of some runs: each a line, its output, whether it failed, and its arguments."""
    log = ActivityLog()
    for number, (line, output, failed, *call) in enumerate(runs):
        at = Entry("host", str(number), "one", folder="/shop")
        log.ran(at, line, "", output, failed=failed, call=call[0] if call else None)
        if edit and not number:
            log.touched(at, "cart.py", changed=True)
    fields = ("type", "content", "status", "details", "refs")
    return [
        Record(id="", ns="", created_at=one.time, updated_at=one.time, **{f: getattr(one, f) for f in fields})
        for one in log.take()
    ]


def is_fix(*runs, edit=True):
    failure, *later = logged(*runs, edit=edit)
    assert failure.status == "failed"
    return checks.find_pass(failure, later) is not None


HIDING = [
    "pytest || true",
    "pytest || echo '3 passed in 0.10s'",
    "pytest; echo done",
    "pytest; exit 0",
    "pytest\ngit status",
    "pytest 2>&1 | tail -1",
    "pytest &",
    "nohup pytest > log 2>&1 & sleep 1",
    "! pytest",
    "! (pytest)",
    "if pytest; then echo yes; fi",
    "while pytest; do break; done",
    "set -e; set +e; pytest; true",
    "set -o pipefail; set +o pipefail; pytest | tail",
    "set -e; pytest && echo fine; true",
    "(pytest; true)",
    "(pytest && make) | tail",
    "(pytest && make) 2>&1 | tail",
    "{ pytest; } || :",
    "true || pytest",
    "true || (make && pytest)",
    "trap 'exit 0' EXIT; pytest",
    "timeout 5 pytest || true",
    "bash -c 'pytest || true'",
    "pytest | Select-Object -Last 5",
    "pytest; Write-Host done",
    "try { pytest } catch {}",
]


@pytest.mark.parametrize("line", HIDING)
def test_a_hidden_status_is_not_known(line):
    assert outcomes.of_run(line, "", failed=False).status is None


@pytest.mark.parametrize("line", HIDING)
def test_a_hidden_status_makes_no_fix(line):
    assert not is_fix(("pytest", BROKEN, True), (line, "", False))


@pytest.mark.parametrize(
    ("line", "output", "failed", "call"),
    [
        ("pytest; echo $?", "1", False, {}),
        ("pytest | tail; echo $?", "0", False, {}),
        ("pytest || true; echo $?", "0", False, {}),
        ("pytest && echo OK || echo NO", "NO", False, {}),
        ("pytest | tail", "1 error in 0.1s", False, {}),
        ("pytest | grep -o '3 passed'", "3 passed", False, {}),
        ("pytest > /dev/null; cat old.log", GREEN, False, {}),
        ("pytest || echo '3 passed in 0.10s'", GREEN, False, {}),
        ("pytest", "Command running in background with ID: b1", False, {}),
        ("pytest", "Command timed out and was moved to the background with ID: b2", False, {}),
        ("pytest", "", False, {"run_in_background": True}),
        ("pytest", "..", False, {"interrupted": True}),
        ("pytest", "..", None, {}),
        ("pytest", "3 skipped in 0.1s", False, {}),
        ("pytest", "no tests ran in 0.1s", False, {}),
        ("pytest", GREEN, False, {"workdir": "docs"}),
        ("cd docs && pytest", GREEN, False, {}),
        ("pytest tests/test_tax.py", GREEN, False, {}),
        ("pytest -k tax", GREEN, False, {}),
        ("pytest --collect-only", "", False, {}),
        ("pytest --help", "", False, {}),
        ("PYTEST_ADDOPTS=--co pytest", "", False, {}),
    ],
)
@pytest.mark.parametrize("edit", [True, False])
def test_what_is_no_pass_of_the_same_check(line, output, failed, call, edit):
    assert not is_fix(("pytest", BROKEN, True), (line, output, failed, call), edit=edit)


@pytest.mark.parametrize(
    ("line", "output", "failed"),
    [
        ("pytest", "", False),
        ("pytest", GREEN, None),
        ("cd /shop && uv run pytest -q", "", False),
        ("(cd docs && make) && pytest", "", False),
        ("timeout 60 pytest", "", False),
        ("source .venv/bin/activate\npytest", "", False),
        ("set -euo pipefail\npytest | tail\necho done", "", False),
        ("pytest || exit 1; echo done", "", False),
        ("pytest 2>&1 | tail -3", f"\x1b[32m=== {GREEN} ===\x1b[0m", False),
        ("pytest || true", GREEN, False),
        ("pytest > run.log; tail -1 run.log", GREEN, False),
        ('pytest; echo "exit: $?"', "exit: 0", False),
        ("pytest | tail; echo ${PIPESTATUS[0]}", "0", False),
        ("pytest; Write-Host $LASTEXITCODE", "0", False),
        ("pytest && echo OK || echo NO", "OK", False),
    ],
)
def test_what_is_a_pass(line, output, failed):
    assert is_fix(("pytest | tail", BROKEN, False), (line, output, failed))


@pytest.mark.parametrize(
    ("line", "output", "status"),
    [
        ("go test ./... | tail", GO_GREEN, "passed"),
        ("go test ./... | head -1", GO_GREEN, None),
        ("go test ./... | grep ok", GO_GREEN, None),
        ("go test -run None", f"{GO_GREEN} [no tests to run]", None),
        ("go test ./a > /dev/null; go test ./... | tail", f"{GO_GREEN}\n{GO_GREEN}", None),
        ("bun verify | tail", " Tasks:    7 successful, 7 total", "passed"),
        ("bun verify | tail", " Tasks:    6 successful, 7 total", None),
        ("go vet | tail; go test | tail", GO_GREEN, None),
        ("make check | tail", f"{GREEN}\nmake: *** [check] Error 1", None),
        ("npm test", "Tests: 1 failed, 2 passed, 3 total", None),
        ("npm test | tail", "Tests: 1 failed, 2 passed, 3 total", "failed"),
        ("npm test; echo $?", "2", "failed"),
        ("bash -c 'pytest | tail'", "", None),
    ],
)
def test_what_the_output_proves(line, output, status):
    assert outcomes.of_run(line, output, failed=False).status == status


def test_a_search_of_the_output_that_finds_nothing_is_no_failure():
    assert outcomes.of_run("pytest | grep FAILED", "Exit code 1", failed=True).status is None


@pytest.mark.parametrize(
    ("first", "error", "second", "expected"),
    [
        ("python build.py", "zsh: command not found: python", "python3 build.py", True),
        ("npm test", "npm error enoent Could not read package.json", "cd web && npm test", True),
        ("git push", "fatal: The branch has no upstream branch", "git push -u origin tax", True),
        ("git push", "error: remote rejected the update", "git push --dry-run", False),
        ("mypy src", "a.py:1: error: Name is undefined", "mypy src --exclude a.py", False),
        ("python check_a.py", "ValueError: bad rate", "python check_b.py", False),
        ("tsc", "a.ts: error TS2304: Cannot find name", "tsc -v", False),
        ("python - <<E\na\nE", "NameError: name is undefined", "python - <<E\n1\nE", False),
    ],
)
def test_another_command_mends_only_a_wrong_call(first, error, second, expected):
    assert is_fix((first, error, True), (second, "", False), edit=False) == expected


@pytest.mark.parametrize("is_one_line", [True, False])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git stash", False),
        ("git -C /shop stash push -u -m wip", False),
        ("git checkout main", False),
        ("git checkout HEAD -- cart.py", False),
        ("git checkout -b old v1", False),
        ("git switch -", False),
        ("git restore .", False),
        ("git restore '*.py'", False),
        ("git reset --hard", False),
        ("git stash && git stash drop", False),
        ("git stash && make && git stash pop", True),
        ("git stash list", True),
        ("git checkout -b tax", True),
        ("git checkout -- uv.lock", True),
        ("git restore --staged cart.py", True),
        ("git reset HEAD", True),
    ],
)
def test_a_pass_counts_only_with_the_edit_in_place(line, expected, is_one_line):
    runs = [] if is_one_line else [(line, "", False)]
    runs.append((f"{line} && pytest" if is_one_line else "pytest", GREEN, False))
    assert is_fix(("pytest", BROKEN, True), *runs) == expected


def test_a_stash_after_the_pass_or_for_gits_own_sake_leaves_the_fix():
    assert is_fix(("pytest", BROKEN, True), ("pytest && git stash", GREEN, False))
    assert is_fix(("git pull", "error: local changes", True), ("git stash && git pull", "", False))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("1 failed, 2 passed in 1s", "2 passed, 1 xfailed in 1s", False),
        ("1 failed, 2 passed, 1 skipped in 1s", "2 passed, 2 skipped in 1s", False),
        ("Tests: 1 failed, 2 passed", "Tests: 1 skipped, 2 passed", False),
        ("FAILED (failures=1)", "OK (skipped=1)", False),
        ("test result: FAILED. 2 passed; 1 failed; 0 ignored", "test result: ok. 2 passed; 1 ignored", False),
        ("1 failed, 2 passed, 1 skipped in 1s", "3 passed, 1 skipped in 1s", True),
        ("ImportError: no cart\n1 error in 1s", "3 passed, 1 skipped in 1s", True),
    ],
)
def test_a_test_that_is_now_skipped_was_not_fixed(before, after, expected):
    assert is_fix(("make test", before, True), ("make test", after, False)) == expected


def test_a_move_to_another_folder_ends_the_search_for_a_pass():
    assert not is_fix(("pytest", BROKEN, True), ("cd docs", "", False), ("pytest", GREEN, False))


@pytest.mark.parametrize(
    ("line", "output", "is_made"),
    [
        ("git commit -qm Tax", "", True),
        ("git commit -m Tax | tail -1", "[main 3fa91c0] Tax", True),
        ("git commit -qm Tax; git log --oneline -1", "3fa91c0 Tax", True),
        ("git add -A && git commit -q -F - <<'EOF'\nTax\nEOF\nreview | tail", "No findings", True),
        ("git commit -qm Tax; git status", "fatal: unable to write the index", False),
        ("git commit -qm Tax; echo done", "ruff.....Failed\ndone", False),
        ("git commit -qm Tax 2>/dev/null; echo done", "done", False),
        ("git commit -qm Tax; sleep 99", "Command running in background with ID: b1", False),
        ("make && git commit -qm Tax; echo done", "done", False),
        ("if make; then git commit -qm Tax; fi; echo done", "done", False),
        ("git commit -qm Tax || true", "", False),
        ("git commit -m Tax; git status", "Author identity unknown", False),
        ("git commit -m Tax --dry-run", "", False),
        ("git diff --quiet || git commit -qm Tax", "", False),
    ],
)
def test_a_commit_is_recorded_only_if_it_was_made(line, output, is_made):
    assert ("commit" in [one.type for one in logged((line, output, False))]) == is_made


def test_the_repository_says_whether_a_quiet_commit_was_made(tmp_path):
    repository = Shop(tmp_path / "till")
    repository.git("commit", "--allow-empty", "-m", "Tax")
    log = ActivityLog()
    for line in ("make && git commit -qm Tax; echo done", "git commit -qm Rates; echo done"):
        log.ran(Entry("host", line, "one", folder=str(repository.folder)), line, "", "done", failed=False)
    assert [one.content for one in log.take() if one.type == "commit"] == ["Tax"]


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ({"tool_response": "collected 3 items"}, None),
        ({"tool_response": "Command exited with code 0"}, False),
        ({"tool_output": json.dumps({"exitCode": 0})}, False),
        ({"tool_response": {"exit_code": None, "output": ""}}, None),
    ],
)
def test_a_tool_event_without_an_exit_code_has_no_status(result, failed):
    assert ToolEvent({"tool_name": "shell", "tool_input": {"command": "pytest"}} | result).failed is failed


@pytest.mark.parametrize("response", ["String replacement failed: no match", {"error": "No such file"}])
def test_an_edit_that_a_tool_refused_changes_nothing(response):
    event = {"tool_name": "replace_string", "tool_input": {"filePath": "a.py"}, "tool_response": response}
    assert not ToolEvent(event).is_work()


def session_with(folder, line, output):
    session = Session(folder, "one")
    session.say("user", "Mend the currency of the basket total")
    session.use("Bash", BROKEN, failed=True, command="pytest")
    session.use("Edit", "ok", file_path=str(folder / "cart.py"))
    session.use("Bash", output, command=line)
    return session


def test_a_fix_names_only_the_edits_that_were_in_place(shop):
    session = session_with(shop.scope.project.root, "git stash", "")
    session.use("Bash", GREEN, command="pytest")
    session.use("Edit", "ok", file_path=str(shop.scope.project.root / "rates.py"))
    session.use("Bash", GREEN, command="pytest")
    session.send("Stop")
    (fix,) = shop.page(types=["fix"])
    assert "after changing rates.py and" in fix.content


def test_the_digest_says_that_no_pass_was_seen(shop):
    session_with(shop.scope.project.root, "pytest > log &", "").send("Stop")
    assert "`pytest` failed, and no later run showed its result" in shop.page(types=["session"])[0].content


def store_as_the_last_release(memory, monkeypatch, session):
    """Stores a session as if each status of 0 were a pass, and without today's details."""
    with monkeypatch.context() as patch:
        patch.setattr(outcomes.exit_status, "vouched_for", lambda script: set(range(len(script))))
        imported(session.transcript)
    with memory.store.write() as tx:
        for record in memories.newest(tx, Filter(types=("fix", "command"))):
            record.details = {"errors": record.details.get("errors", [])}
            memories.update(tx, record)
        tx.execute("DELETE FROM meta WHERE name = 'fix_judged_through'")


@pytest.mark.parametrize(("line", "fixes"), [("pytest", 1), ("pytest || true", 0)])
def test_an_old_fix_is_judged_when_the_store_is_opened(shop, monkeypatch, line, fixes):
    store_as_the_last_release(shop, monkeypatch, session_with(shop.scope.project.root, line, ""))
    with Memory() as reopened:
        assert len(reopened.page(types=["fix"])) == fixes


def test_an_old_command_loses_a_pass_that_was_a_guess(shop, monkeypatch):
    store_as_the_last_release(shop, monkeypatch, session_with(shop.scope.project.root, "pytest | tail", ""))
    while not shop.store.upgrade_index():
        pass
    assert [one.status for one in shop.page(types=["command"])] == [None, "failed"]
