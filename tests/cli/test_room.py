import json
import os

import pytest

from tests.clients import run
from tests.lessons.talk import talk
from trinitas.backups import archive
from trinitas.cli import room


def some_text(kilobytes):
    return " ".join(os.urandom(5).hex() for _ in range(kilobytes * 91))


def test_the_room_is_told_by_kind_and_adds_up(memory, home):
    talk(memory, "s", "Read the payment log for me", some_text(200))
    id = memory.capture(some_text(60)).id
    memory.update(id, content=some_text(60))
    spooled = home / "hooks/spool-1/1.json"
    spooled.parent.mkdir(parents=True)
    spooled.write_bytes(b" " * 70_000)

    sizes = room.measure(memory.store)
    assert sizes["talk"] > 3 * sizes["notes"] > 30 * sizes["work"] > 0
    assert (sizes["spool"], sizes["backups"]) == (70_000, 0)
    assert sizes["history"] > 30_000
    assert sum(sizes.values()) >= memory.stats().file_bytes + 70_000
    lines = "\n".join(room.described(sizes, memory.settings))
    assert "trinitas cleanup" in lines
    assert "backups" not in lines


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_stats_shows_the_room_of_the_whole_store(memory):
    memory.capture(some_text(200))
    folder, _ = archive.back_up(memory.settings)
    sizes = json.loads(run("stats", "--json").stdout)["room"]
    assert sizes["backups"] == sum(file.stat().st_size for file in folder.iterdir())
    assert "MB  backups" in run("stats").stdout
    assert "MB" not in run("stats", "--ns", memory.ns).stdout
