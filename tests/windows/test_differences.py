"""What once failed only on Windows. These run everywhere, and `scripts/suite windows` runs them there."""

import re
import time

import msgspec
import pytest

from trinitas import times
from trinitas.files.private_files import atomic_write
from trinitas.git import roots
from trinitas.hooks import context
from trinitas.results import brief


def test_a_root_as_vs_code_spells_it(tmp_path):
    (folder := tmp_path / "Zoë's shop").mkdir()
    uri = re.sub(r"^file:///(\w):", lambda drive: f"file:///{drive[1].lower()}%3A", folder.as_uri())
    assert roots.project_in([uri]).name == roots.project_in([folder.as_uri()]).name


def test_a_file_is_replaced_once_its_reader_is_done(tmp_path, monkeypatch):
    (path := tmp_path / "tokens.json").write_bytes(b"old")
    with path.open("rb") as reader:
        monkeypatch.setattr(time, "sleep", lambda seconds: reader.close())
        with atomic_write(path) as file:
            file.write(b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("day", ["1965-03-14", "4000-03-14"])
def test_a_day_outside_the_clocks_range(memory, day):
    moment = times.parse(f"{day} 12:00", "time")
    assert str(context.day_of(times.iso(moment))) == day
    record = memory.get(memory.capture("The shop opened.").id)
    assert brief.item(msgspec.structs.replace(record, created_at=moment))["date"] == day
