import subprocess
import sys
import threading

import pytest

from tests.network import eventually
from trinitas import StoreError, scheduler


def begin(function, **options):
    """Start a function as the only job of a scheduler."""
    started = scheduler.Scheduler()
    started.start(scheduler.Job(function, None, retry_delay=0.01, **options))
    return started


def test_a_job_that_fails_is_started_again_and_each_cause_is_logged_once(caplog):
    errors = [ValueError("a bug"), StoreError("locked"), StoreError("locked")]
    rounds = []

    def job(_):
        if errors:
            raise errors.pop()
        while True:
            rounds.append(1)
            yield 0.01

    running = begin(job)
    eventually(lambda: len(rounds) > 1)
    running.stop()
    assert [(record.args[1].args[0], bool(record.exc_info)) for record in caplog.records] == [
        ("locked", False),
        ("a bug", True),
    ]


@pytest.mark.parametrize("must_finish", [True, False])
def test_a_stop_waits_only_for_a_job_that_must_finish(monkeypatch, must_finish):
    monkeypatch.setattr(scheduler, "STOP_SECONDS", 0)
    has_begun, may_end, has_ended = threading.Event(), threading.Event(), threading.Event()

    def job(_):
        has_begun.set()
        may_end.wait(0.3 if must_finish else 30)
        has_ended.set()
        yield 1

    running = begin(job, must_finish=must_finish)
    has_begun.wait()
    running.stop()
    assert has_ended.is_set() == must_finish
    may_end.set()


@pytest.mark.slow
def test_a_program_that_ends_while_the_model_is_busy_exits_cleanly(model):
    program = """
import time, trinitas
memory = trinitas.Memory()
for number in range(20):
    memory.create(f"Note {number} tells of a long voyage across the sea. " * 300)
while memory.pending_embeddings() == 20:
    time.sleep(0.05)
print(memory.pending_embeddings())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) > 0
