import json
import subprocess
import sys

import pytest

from tests.clients import run
from tests.repositories import repository

pytestmark = pytest.mark.slow


def test_remember_search_and_call():
    saved = run("remember", "Привет:", "deploys are on Tuesdays", "--tag", "ops,ci", env={"LC_ALL": "C"})
    shown = run("search", "deploy", env={"LC_ALL": "C"}).stdout
    assert saved.stdout.strip() in shown
    assert "#ops  #ci" in shown
    assert "Привет: deploys" in shown
    as_json = json.loads(run("search", "deploy", "--json").stdout)
    assert as_json == json.loads(run("call", "search", "-", stdin=b'{"query": "deploy"}').stdout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_is_read_as_people_save_it(encoding):
    run("remember", "-", stdin="café line\r\nnext\rlast\r\n".encode(encoding))
    assert (
        json.loads(run("search", "line", "--json").stdout)["results"][0]["content"] == "café line\nnext\nlast"
    )


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_stored_text_cannot_steer_the_terminal(flags):
    run("remember", "alarm \x1b]0;title\x07 \x9b2J")
    shown = run("search", "alarm", *flags).stdout
    assert "alarm" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["remember", " "], "content is empty"),
        (["call", "serch"], "Did you mean search?"),
        (["call", "search", "{oops"], "not valid JSON"),
        (["search", "x", "--db", "."], "cannot be opened"),
    ],
)
def test_a_failure_is_one_line_and_exit_1(arguments, cause):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_wrong_usage_is_exit_2():
    assert run("search").returncode == run("nope").returncode == 2


def test_the_library_works_beside_modules_named_like_ours(tmp_path):
    for name in ("protocol", "transports"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    program = """
from trinitas import Memory
with Memory() as memory:
    memory.capture("Refunds need a second approval.", "decision", ["billing"])
    print(memory.search("refund")[0].tags)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['billing']"


@pytest.mark.sqlite_only
def test_list_recall_stats_and_forget():
    first = run("remember", "Use pnpm", "--type", "decision").stdout.strip()
    for text in ("one", "two"):
        run("remember", text, "--tag", "scratch")
    assert "Use pnpm" in run("recall").stdout
    assert "Use pnpm" in run("recall", "pnpm").stdout
    page = run("list", "-n", "2")
    assert "Use pnpm" in run("list", "--cursor", page.stderr.split()[-1]).stdout
    assert "pnpm" not in page.stdout
    assert "scratch 2" in run("stats").stdout

    assert "Add --yes" in run("forget", "--tag", "scratch").stderr
    assert run("forget", "--tag", "scratch", "--yes").stdout == "Erased 2.\n"
    assert json.loads(run("forget", first, "--json").stdout) == {"removed": 1, "erased": True}
    assert run("forget", first).returncode == run("forget").returncode == 1
    assert json.loads(run("stats", "--json").stdout)["total"] == 0


def test_a_project_follows_its_merged_namespace(tmp_path):
    project = repository(tmp_path / "shop")
    run("remember", "a kept fact", cwd=project)
    before = json.loads(run("ns", "list", "--json", cwd=project).stdout)["current"]
    assert run("ns", "merge", before, "team").stdout == "Moved 1 into team.\n"
    assert run("ns", "list", cwd=project).stdout == "* team  1\n"
    assert "a kept fact" in run("search", "fact", cwd=project).stdout
    assert "has no memories" in run("ns", "merge", before, "team").stderr


def test_the_repl_carries_on_after_a_mistake():
    done = run("repl", stdin=b"note don't panic\r\nnote\nwhat\n\ntask buy milk\nsearch panic\ntasks\nlist\n")
    assert (done.returncode, done.stdout.count("don't panic"), done.stdout.count("buy milk")) == (0, 2, 2)
    assert "content is empty" in done.stderr
    assert "no command 'what'" in done.stderr
