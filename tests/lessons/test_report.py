"""`trinitas report`."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.lessons.talk import learnt, talk
from tests.lessons.test_commands import DRAFTS, cli
from trinitas import times
from trinitas.reasoning.distilling import Distiller
from trinitas.sessions import injection_log
from trinitas.sessions.injection_log import Injection

NOON = times.now() - timedelta(hours=5)


def tell(memory, session, id, why="lesson, briefing", event="SessionStart", ns=None):
    log = Path(memory.settings.home, "hooks", f"{session}.injected")
    log.parent.mkdir(exist_ok=True)
    tokens = 10 if why.startswith("lesson") else 0
    entry = Injection(times.iso(NOON), session, event, 99, [(id, why)], ns or memory.ns, lesson_tokens=tokens)
    injection_log.append(log, entry)


def test_with_no_logs_it_claims_nothing(shop):
    assert "logged nothing" in cli("report")


@pytest.mark.parametrize("prompt_event", ["UserPromptSubmit", "beforeSubmitPrompt"])
def test_only_words_after_a_telling_in_that_session_are_a_repeat(shop, prompt_event):
    id = learnt(shop, DRAFTS, "open drafts")
    seconds_by_session = {"after": 60, "before": -60, "same-prompt": 1, "untold": 60}
    for session, seconds in seconds_by_session.items():
        talk(shop, session, f"drafts please, {session}", at=NOON + timedelta(seconds=seconds))
    for session in ("after", "after", "before"):
        tell(shop, session, id)
    tell(shop, "same-prompt", id, event=prompt_event)
    tell(shop, "untold", id, why="similar")
    tell(shop, "elsewhere", id, ns="blog")
    assert "last 5 messages" in cli("report")
    quotes = [f"drafts please, {session}" for session in seconds_by_session]
    answer = {"lessons": [{"action": "reinforce", "id": id, "quotes": quotes}]}
    Distiller(shop).submit(Distiller(shop).extract("lesson").id, answer)

    cli("ns", "merge", shop.ns, "renamed")
    found = json.loads(cli("report", "--json"))
    assert found["told"] == [{"id": id, "content": DRAFTS, "sessions": 3, "said_again": 1}]
    wanted = {"learnt": 1, "sessions": 4, "tellings": 3, "telling_tokens": 40, "learning_calls": 1}
    assert {name: found[name] for name in wanted} == wanted
    assert f"Since {NOON.astimezone():%Y-%m-%d}" in cli("report")
    cli("forget", id, "--yes")
    assert "pull requests" not in cli("report")
