"""Stores and files that 0.1 and 0.2 wrote, in `format1/` and `format2/`.

In both, the user shared four decisions. A teammate corrected 500 to 200 and replaced weekly by daily, and
the user's tag `cache` on Redis is not exported. With 0.2, the user also tagged the old text `billing`, and
was last on a branch that says Valkey and forgets the walrus.
"""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.sync.team.teams import current, files, publish, read
from trinitas import Memory

ON_MAIN = {"Refunds over 200 need approval.", "Use Redis.", "Keep the walrus.", "Ship daily."}


@pytest.fixture(params=["format1", "format2"])
def sample(request, project):
    folder = Path(__file__).with_name(request.param)
    shutil.copytree(folder / "main", ".trinitas/memories")
    return folder


def test_their_files_merge_field_by_field(sample):
    with Memory() as memory:
        assert read(memory).conflicts == 0
        assert current(memory) == ON_MAIN
        assert memory.search("refunds")[0].tags == ["billing"] * (sample.name == "format2")


def test_their_store_comes_out_as_its_checkout_says_and_keeps_an_unexported_edit(sample, tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((sample / "memory.db.gz").read_bytes()))
    with Memory(tmp_path / "old.db", ns="shop") as memory:
        read(memory)
        assert current(memory) == ON_MAIN
        (redis,) = memory.page(tags=["cache"])
        assert (redis.content, redis.origin) == ("Use Redis.", None)
        outcome = publish(memory)
        assert (outcome.added, outcome.updated, outcome.conflicts) == (0, 1, 0)
        assert "Valkey" not in str(files(memory))
        assert current(memory) == ON_MAIN
