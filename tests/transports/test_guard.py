"""The time that the guard gives to looking up tokens."""

import asyncio
import threading
import time

import pytest

from protocol.errors import UNAVAILABLE
from transports import guard


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(guard, "LOOK_UP_SECONDS", 0.5)
    monkeypatch.setattr(guard, "LOOK_UP_THREADS", 1)


def admit_together(look_up, count):
    async def admit_all():
        door = guard.Guard(lambda token: None, look_up=look_up)
        return await asyncio.gather(*(door.admit("http", "x") for _ in range(count)), return_exceptions=True)

    return asyncio.run(admit_all())


@pytest.mark.slow
def test_a_long_queue_that_moves_turns_nobody_away():
    peers = admit_together(lambda token: time.sleep(0.01) or "ann", 80)
    assert [peer.grant for peer in peers] == ["ann"] * 80


@pytest.mark.slow
def test_a_queue_that_is_stuck_is_turned_away_all_at_once():
    released, begun = threading.Event(), []
    errors = admit_together(lambda token: begun.append(token) or released.wait(30), 20)
    released.set()
    assert [error.code for error in errors] == [UNAVAILABLE] * 20
    assert len(begun) < 20
