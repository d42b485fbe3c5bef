"""A timeline of a period tells only what a session did in that period."""

from datetime import UTC, datetime

import pytest

from tests.viewer.shop import ORDERS, ROUNDING, record_session, said
from trinitas.memory.digesting.digests import NOTHING_OF_NOTE
from trinitas.viewer.views.sessions import timeline

FIRST = ("cent off", "4be17c2", "vat_for_total", "tax.py")
SECOND = ("four seconds", "7f2a9e1", "scanned every order", "queries.py")


@pytest.fixture
def resumed(memory):
    record_session(memory, "one", ROUNDING, datetime(2026, 3, 2, 12, tzinfo=UTC))
    record_session(memory, "one", ORDERS, datetime(2026, 3, 16, 12, tzinfo=UTC))
    return memory


@pytest.mark.parametrize(
    ("period", "told", "untold"),
    [({"until": "2026-03-08"}, FIRST, SECOND), ({"since": "2026-03-09"}, SECOND, FIRST)],
)
def test_a_resumed_session_shows_the_work_of_the_period(resumed, period, told, untold):
    (digest,), (card,) = resumed.timeline(**period), timeline(resumed, **period)["items"]
    for text in (digest.content, str(card)):
        assert [word for word in told + untold if word in text] == list(told)
    assert (card["counts"]["commit"], card["is_part"]) == (1, True)


def test_a_period_that_holds_a_whole_session_shows_its_digest(resumed):
    (card,) = timeline(resumed, since="2026-03-01", until="2026-03-20")["items"]
    assert card["digest"]["content"] == resumed.page(types=["session"])[0].content
    assert (card["counts"]["commit"], card["is_part"]) == (2, False)


def test_a_period_with_only_thanks_claims_no_work(resumed):
    record_session(resumed, "one", [said("user", "Thanks!")], datetime(2026, 3, 25, 12, tzinfo=UTC))
    record_session(resumed, "one", ROUNDING[:5], datetime(2026, 4, 9, 12, tzinfo=UTC))
    assert [one.content for one in resumed.timeline(since="2026-03-20", until="2026-03-30")] == [
        NOTHING_OF_NOTE
    ]
