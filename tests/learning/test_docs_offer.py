"""`learn` offers the project's docs as a Mind."""

import json
import os
import shlex
import subprocess

import pytest

from tests.clients import PATIENCE, TRINITAS, run
from trinitas import Memory, Minds

pytestmark = pytest.mark.slow


@pytest.fixture
def docs(project):
    (project / "docs/adr").mkdir(parents=True)
    (project / "docs/adr/1-postgres.md").write_text("# Use Postgres\n\nOrders need transactions.")
    (project / "docs/refunds.md").write_text("# Refunds\n\nA refund takes five days.")
    return project / "docs"


def minds():
    return {one["id"]: one for one in json.loads(run("mind", "list", "--json").stdout)["minds"]}


def test_it_prints_a_command_that_works_once(docs):
    with Memory() as memory:
        Minds(memory).add("shop-docs")  # another project's
    assert "Mind" not in run("learn", "--dry-run").stdout + run("learn", "--json").stdout
    (command,) = [line for line in run("learn").stdout.splitlines() if "mind add" in line]
    assert "Mind" not in run("learn").stdout
    run(*shlex.split(command)[1:])
    assert [one["entry_count"] for one in minds().values()] == [0, 2]


@pytest.mark.parametrize("reason", ["is a Mind", "has no documents", "is opted out"])
def test_it_makes_no_offer(docs, reason):
    if reason == "is a Mind":
        run("mind", "add", "all", docs.parent)
    elif reason == "has no documents":
        (docs / "refunds.md").rename(docs / "conf.py")
    else:
        (docs.parent / ".trinitas-no-hooks").touch()
    done = run("learn")
    assert done.returncode == 0
    assert "Mind" not in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "expected"), [(b"y\n", [("shop-docs", 2, True)]), (b"n\n", [])])
def test_it_asks_on_a_terminal(docs, answer, expected):
    ours, theirs = os.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "r+b", buffering=0) as its_end:  # noqa: PTH123
        terminal.write(answer)
        subprocess.run([TRINITAS, "learn"], stdin=its_end, stdout=its_end, timeout=PATIENCE, check=True)
    assert [(id, one["entry_count"], one["read_only"]) for id, one in minds().items()] == expected
    assert "Mind" not in run("learn").stdout
