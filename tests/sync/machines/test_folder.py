"""The files in the folder, and all that may happen to them on the way."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyrage
import pytest

from tests.sync.machines.driver import settle
from trinitas.errors import InvalidInput
from trinitas.files.compressed import zstd
from trinitas.sync.machines import folder, sending

pytestmark = pytest.mark.sqlite_only


def test_names_and_sizes_say_nothing_and_an_idle_sync_writes_nothing(laptop):
    for text in ("Short.", "A rather longer note on the shop. " * 20):
        laptop.memory.capture(text)
        laptop.sync()
    files = laptop.files()
    key = pyrage.x25519.Identity.from_str(laptop.setup.key)
    assert {len(pyrage.decrypt(file.read_bytes(), [key])) for file in files} == {folder.SMALLEST_BYTES}
    assert not any(b"shop" in file.read_bytes() for file in files)
    laptop.sync()
    assert laptop.files() == files


@pytest.mark.skipif(not shutil.which("age"), reason="needs the age program")
def test_the_age_program_opens_a_file(laptop):
    laptop.memory.capture("Deploy on Mondays.")
    laptop.sync()
    command = ["age", "--decrypt", "--identity", "-", *laptop.files()]
    assert b"Mondays" in zstd.decompress(subprocess.check_output(command, input=laptop.setup.key.encode()))


def test_files_may_come_in_any_order(machine):
    laptop, desktop = machine("laptop", "here"), machine("desktop", "there")
    first = laptop.memory.capture("Deploy on Mondays.").id
    laptop.sync()
    earlier = laptop.files()
    second = laptop.memory.capture("Never on holidays.").id
    laptop.memory.link(second, first)
    laptop.sync()
    laptop.carry_to(desktop, [file for file in laptop.files() if file not in earlier])
    desktop.sync()
    desktop.memory.pin(second)  # an edit must not drop the link that is waiting
    desktop.sync()
    laptop.carry_to(desktop)
    desktop.sync()
    desktop.carry_to(laptop)
    laptop.sync()
    assert [link.id for link in laptop.memory.links(second)] == [first]
    assert laptop.state() == desktop.state()


@pytest.mark.parametrize("damage", ["empty", "half", "flipped", "other key", "bomb", "newer", "placeholder"])
def test_a_bad_file_is_named_and_read_once_it_is_whole(laptop, desktop, damage, monkeypatch):
    monkeypatch.setattr(folder, "LARGEST_BYTES", 2**20)
    laptop.memory.capture("In the bad file.")
    laptop.sync()
    (file,) = laptop.files()
    laptop.memory.capture("In the good file.")
    laptop.sync()
    whole, ours = file.read_bytes(), [pyrage.x25519.Identity.from_str(laptop.setup.key).to_public()]
    damaged = {
        "half": whole[: len(whole) // 2],
        "flipped": whole[:-1] + bytes([whole[-1] ^ 1]),
        "other key": pyrage.encrypt(b"", [pyrage.x25519.Identity.generate().to_public()]),
        "bomb": pyrage.encrypt(zstd.compress(bytes(2**21)), ours),
        "newer": pyrage.encrypt(zstd.compress(b'{"format":2}'), ours),
    }
    file.write_bytes(damaged.get(damage, b""))
    if damage == "placeholder":
        file.rename(file.with_name(f".{file.name}.icloud"))
    assert [file.name in one for one in desktop.sync().problems] == (
        [] if damage == "placeholder" else [True]
    )
    assert desktop.texts() == ["In the good file."]
    file.write_bytes(whole)
    assert (desktop.sync().problems, len(desktop.texts())) == ([], 2)


@pytest.mark.parametrize("harm", [os.unlink, lambda file: file.write_bytes(b"x")])
def test_a_machine_writes_its_lost_files_again(laptop, desktop, harm):
    laptop.memory.capture("Deploy on Mondays.")
    laptop.sync()
    harm(*laptop.files())
    laptop.sync()
    assert (desktop.sync().problems, desktop.texts()) == ([], ["Deploy on Mondays."])


def test_a_folder_that_has_gone_is_an_error_and_is_not_made_again(laptop):
    laptop.memory.capture("Deploy on Mondays.")
    laptop.sync()
    shutil.rmtree(laptop.setup.folder)
    with pytest.raises(InvalidInput, match="Mount its drive"):
        laptop.sync()
    assert list(laptop.folder.iterdir()) == []
    laptop.join()
    assert laptop.sync().sent == 1


@pytest.mark.parametrize("step", ["write", "version_of", "remove"])
def test_a_sync_that_is_cut_short_loses_nothing(machine, laptop, desktop, monkeypatch, step):
    id = desktop.memory.capture("The cellar door opens with a quince.").id
    desktop.memory.capture("The attic is unlocked.")
    settle(laptop, desktop)
    laptop.memory.forget(id, confirm=True)
    known, real = {file.name for file in laptop.files()}, getattr(folder.Folder, step)

    def die(self, what):
        return real(self, what) if isinstance(what, str) and what in known else 1 / 0

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder.Folder, step, die)
        laptop.sync()
    laptop.sync()
    third = machine("third")
    third.sync()
    assert third.texts() == ["The attic is unlocked."]
    assert "quince" not in laptop.folder_text()


def test_syncs_at_the_same_time_take_turns(laptop):
    laptop.memory.capture("Deploy on Mondays.")
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(lambda _: laptop.sync().sent, range(3))) == len(laptop.files()) == 1


@pytest.mark.slow
def test_files_are_bounded_and_do_not_pile_up(laptop, desktop, monkeypatch):
    monkeypatch.setattr(sending, "MOST_BYTES", 200_000)
    ids = [laptop.memory.create(f"{number} " + "word " * 12_000).id for number in range(6)]
    laptop.sync()
    assert len(laptop.files()) == 2
    note = laptop.memory.capture("Version 0.").id
    for number in range(20):
        laptop.memory.update(note, content=f"Version {number}.")
        laptop.sync()
    assert len(laptop.files()) < 5
    assert desktop.sync().received == len(ids) + 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_three_machines_agree_after_faulty_delivery(machine, seed):
    chance = random.Random(seed)
    machines = [machine(name, f"{name}-folder") for name in ("a", "b", "c")]
    made, forgotten = set(), set()
    for number in range(120):
        one, other = chance.sample(machines, 2)
        ids, roll = sorted(record.id for record in one.records()), chance.random()
        if roll < 0.15 or not ids:
            made.add(one.memory.create(f"Note {number}.").id)
        elif roll < 0.3:
            one.memory.update(chance.choice(ids), content=f"Edit {number}.", tags=[f"t{number % 3}"])
            one.memory.link(ids[0], ids[-1]) if len(ids) > 1 else None
        elif roll < 0.35:
            forgotten.add(id := chance.choice(ids))
            one.memory.forget(id, confirm=True)
        elif roll < 0.45 and one.files():
            chance.choice(one.files()).unlink()
        elif roll < 0.7:
            one.carry_to(other, [file for file in one.files() if chance.random() < 0.6])
        else:
            assert one.sync().problems == []
    for _ in range(3):
        for one in machines:
            one.sync()
            one.carry_to(machines[machines.index(one) - 1])
            one.carry_to(machines[machines.index(one) - 2])
    for one in machines:
        one.sync()
        assert one.state() == machines[0].state()
        assert not any(id in one.folder_text() for id in forgotten)
    assert machines[0].state().keys() == made - forgotten
