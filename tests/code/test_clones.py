"""Checks of memories where part of the code or of its history is elsewhere."""

import pytest

from tests.code.shop import TAX, Shop
from tests.repositories import git
from trinitas import Memory
from trinitas.install import doctor

pytestmark = pytest.mark.slow


def add_submodule(shop, source, path):
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", source.folder.as_uri(), path)
    shop.commit({})


def test_a_folder_that_became_a_submodule_was_not_deleted(shop, memory, tmp_path, monkeypatch):
    library = Shop(tmp_path / "library")
    library.commit({"tax.py": TAX})
    shop.commit({"other.py": "def send_invoice():\n    pass\n"})
    notes = [memory.capture(text) for text in ("compute_vat rounds.", "Rates are in src/tax.py.")]
    gone = memory.capture("send_invoice is slow.")
    shop.git("rm", "-r", "src", "other.py")
    commit = shop.commit({})
    assert all(memory.check(note.id).stale for note in notes)

    add_submodule(shop, library, "src")
    shop.git("worktree", "add", tmp_path / "second")  # where the submodule is an empty folder
    for folder in (shop.folder, tmp_path / "second"):
        monkeypatch.chdir(folder)
        with Memory() as there:
            assert [there.check(note.id).stale for note in notes] == [None, None]
            assert there.check(gone.id).stale == f"send_invoice is gone from other.py since {commit}"


def test_a_symbol_that_went_to_a_submodule_elsewhere_is_not_stale(shop, memory, tmp_path):
    note = memory.capture("compute_vat rounds.")
    shop.write({"src/tax.py": None})
    add_submodule(shop, Shop(tmp_path / "library"), "vendor/library")
    assert memory.check(note.id).stale is None


@pytest.mark.parametrize("kept_out", ["blob:none", "tree:0"])
def test_a_partial_clone_doubts_only_what_the_code_lacks(shop, memory, tmp_path, monkeypatch, kept_out):
    renamed, kept = memory.capture("compute_vat rounds."), memory.capture("is_exempt wants a paper.")
    shop.commit({"src/tax.py": TAX.replace("compute_vat", "work_out_vat")})
    shop.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", f"--filter={kept_out}", shop.folder.as_uri(), "partial")
    monkeypatch.chdir(tmp_path / "partial")
    packs = set((tmp_path / "partial/.git/objects/pack").iterdir())
    with Memory(ns=memory.scope.ns) as there:
        assert there.check(kept.id).unchecked is None
        doubt = there.check(renamed.id).unchecked
        assert doubt == "compute_vat is not in the code, and git lacks the history in this partial clone"
        assert any("partial clone" in check.finding for check in doctor._check_clone(tmp_path / "partial"))
    assert not list(doctor._check_clone(shop.folder))
    assert set((tmp_path / "partial/.git/objects/pack").iterdir()) == packs  # nothing was fetched
