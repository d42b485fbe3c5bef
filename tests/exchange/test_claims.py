"""An imported conversation may be anybody's, until the user says that it is theirs."""

from pathlib import Path

import pytest

from tests.exchange.samples import ASKED, SAMPLES
from tests.lessons.test_commands import cli
from trinitas import Distiller, Memory
from trinitas.results import bylines


@pytest.mark.parametrize("name", ["session.jsonl", "conversations.json"])
def test_no_lesson_is_read_from_its_prompts_until_they_are_claimed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text(SAMPLES[name][0], encoding="utf-8")

    def standing():
        with Memory() as memory:
            (prompt,) = (one for one in memory.page(ns="*") if one.content == ASKED)
            return bylines.of(prompt), Distiller(memory).calls_left()

    assert "--mine" in cli("import", name)
    assert standing() == ("import as user", 0)
    assert "--mine" not in cli("import", name, "--mine")
    assert standing() == (None, 1)
    cli("import", name)
    assert standing() == (None, 1)
