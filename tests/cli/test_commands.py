import json
import subprocess
import sys

import pytest

from tests.clients import run


def test_remember_search_and_call():
    saved = run("remember", "Привет:", "deploys are on Tuesdays", "--tag", "ops,ci", env={"LC_ALL": "C"})
    shown = run("search", "deploy", env={"LC_ALL": "C"}).stdout
    assert saved.stdout.strip() in shown and "#ops  #ci" in shown and "Привет: deploys" in shown
    as_json = json.loads(run("search", "deploy", "--json").stdout)
    assert as_json == json.loads(run("call", "search", "-", stdin=b'{"query": "deploy"}').stdout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_is_read_as_people_save_it(encoding):
    run("remember", "-", stdin="café line\r\nnext\r\n".encode(encoding))
    assert json.loads(run("search", "line", "--json").stdout)["results"][0]["content"] == "café line\nnext"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_stored_text_cannot_steer_the_terminal(flags):
    run("remember", "alarm \x1b]0;title\x07 \x9b2J")
    shown = run("search", "alarm", *flags).stdout
    assert "alarm" in shown and not set(shown) & set("\x1b\x07\x9b")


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
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and cause in done.stderr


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
