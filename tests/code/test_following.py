"""Memories are checked against the files and symbols that they name."""

import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.code.shop import CART, TAX
from trinitas import Memory, times
from trinitas.code import anchors, checker
from trinitas.errors import InvalidInput
from trinitas.records import Record

WITHOUT_VAT = TAX[: TAX.index("def compute_vat")] + TAX[TAX.index("def is_exempt") :]
VAT = TAX[TAX.index("def compute_vat") : TAX.index("def is_exempt")]


def marks(memory, saved):
    checked = memory.check(saved.id)
    return checked.stale, checked.moved


def test_a_deleted_file_is_stale_and_ranks_lower(shop, memory):
    about_tax = memory.capture("Rounding of prices happens in src/tax.py, and only there.")
    by_ref = memory.capture("Rates are whole numbers.", refs=["src/tax.py:12"])
    other = memory.capture("Prices are shown with rounding to cents.")
    query = "where does rounding of prices happen"
    assert [hit.id for hit in memory.search(query)] == [about_tax.id, other.id]

    commit = shop.commit({"src/tax.py": None})
    first, second = memory.search(query)
    assert (first.id, first.stale) == (other.id, None)
    assert first.score >= second.score
    assert second.stale == marks(memory, by_ref)[0] == f"src/tax.py was deleted in {commit}"
    assert memory.recall(query)[1].stale
    assert memory.get(about_tax.id).version == 1

    shop.git("revert", "--no-edit", "HEAD")
    assert marks(memory, about_tax) == (None, None)


def test_a_deleted_symbol_is_stale_though_prose_still_names_it(shop, memory):
    gone, kept = memory.capture("compute_vat rounds to cents."), memory.capture("`is_exempt` wants a paper.")
    commit = shop.commit(
        {"src/tax.py": "# compute_vat was here\n" + WITHOUT_VAT, "NEWS.md": "No compute_vat."}
    )
    assert marks(memory, gone) == (f"compute_vat is gone from src/tax.py since {commit}", None)
    assert marks(memory, kept) == (None, None)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.go", "func (s *Store) saveOrder(o Order) error {\n}\n"),
        ("a.ts", "export const saveOrder = async (o: Order) => {\n}\n"),
        ("a.js", "class A {\n  async saveOrder(o) {\n  }\n}\n"),
        ("a.rs", "pub(crate) fn saveOrder(o: Order) {\n}\n"),
        ("A.java", "  public static List<Order> saveOrder(Order o) throws IOException {\n  }\n"),
    ],
)
def test_definitions_in_other_languages(shop, memory, path, code):
    shop.commit({path: code})
    saved = memory.capture("saveOrder is not atomic.")
    shop.commit({path: "\n"})
    assert "saveOrder" in marks(memory, saved)[0]


def test_moves_are_followed_and_edits_are_not_marked(shop, memory):
    file = memory.capture("VAT is worked out in tax.py.")
    symbol = memory.capture("`ShoppingCart.total_price` leaves out shipping.")
    shop.commit({"src/tax.py": TAX.replace("19", "21").replace("country)", "country, day)")})
    assert marks(memory, file) == (None, None)

    shop.commit(
        {"src/tax.py": None, "lib/vat.py": TAX, "src/cart.py": CART.replace("total_price", "subtotal")}
    )
    shop.commit({"lib/vat.py": None, "lib/money/vat.py": TAX})
    assert marks(memory, file) == (None, "src/tax.py is now lib/money/vat.py")
    assert marks(memory, symbol) == (None, "total_price is now subtotal in src/cart.py")

    commit = shop.commit({"lib/money/vat.py": None})
    assert marks(memory, file) == (f"src/tax.py was deleted in {commit}", None)


def test_a_symbol_that_moves_to_another_file(shop, memory):
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    shop.commit({"src/tax.py": WITHOUT_VAT, "src/vat.py": VAT.replace("100, 2", "100, 3")})
    assert marks(memory, saved) == (None, "compute_vat is now in src/vat.py")


def test_only_what_existed_then_is_anchored(shop, memory):
    shop.commit({"src/cart.py": None})
    about_the_past = memory.capture("src/cart.py held ShoppingCart.")
    about_the_future = memory.capture("Coupons belong in src/coupons.py. We will add apply_coupon there.")
    shop.write({"src/gifts.py": "def wrap_gift():\n    pass\n", "src/tax.py": None})
    about_new_work = memory.capture("Gifts are in src/gifts.py.")
    about_new_symbol = memory.capture("wrap_gift is free of charge.")
    about_a_deletion = memory.capture("I removed src/tax.py and compute_vat.")
    shop.commit({"src/coupons.py": "def apply_coupon(code):\n    return code\n"})
    shop.commit({"src/coupons.py": None, "src/gifts.py": None})
    for saved in (about_the_past, about_the_future, about_a_deletion):
        assert marks(memory, saved) == (None, None)
    assert marks(memory, about_new_work)[0]
    assert marks(memory, about_new_symbol)[0]


def test_a_deletion_counts_before_it_is_committed(shop, memory):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.write({"src/tax.py": None, "src/vat.py": TAX})
    assert marks(memory, saved) == (None, None)  # it may have moved
    saved = memory.capture("Totals are in src/cart.py.")
    shop.write({"src/cart.py": None, "src/vat.py": None})
    assert marks(memory, saved)[0] == "src/cart.py was deleted in the working tree"


def test_talk_is_placed_by_its_time_and_other_projects_are_left_alone(shop, memory, monkeypatch):
    turn = memory.store_turn("one", "assistant", "The bug is in compute_vat.")
    elsewhere = memory.capture("Their bug is in src/tax.py.", ns="blog")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{times.now_ms() // 1000 + 60} +0000")
    shop.commit({"src/tax.py": None})
    assert marks(memory, turn)[0]
    assert marks(memory, elsewhere) == (None, None)


def test_a_new_text_is_anchored_anew(shop, memory):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.commit({"src/tax.py": None})
    memory.update(saved.id, pinned=True)
    assert marks(memory, saved)[0]
    memory.update(saved.id, content="VAT was in src/tax.py, and is a service today.")
    assert marks(memory, saved) == (None, None)


def test_worktrees_packed_refs_and_shallow_clones(shop, memory, tmp_path, monkeypatch):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.git("worktree", "add", "-b", "old", tmp_path / "old")
    shop.commit({"src/tax.py": None})
    shop.git("pack-refs", "--all")
    shop.git("clone", "--depth=1", shop.folder.as_uri(), tmp_path / "shallow")
    assert marks(memory, saved)[0]
    for name in ("old", "shallow"):
        monkeypatch.chdir(tmp_path / name)
        with Memory() as there:
            assert [hit.stale for hit in there.search("VAT")] == [None]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
@pytest.mark.parametrize("script", [None, "exit 128", f"exec {shutil.which('sleep')} 5"])
def test_search_answers_when_git_is_missing_broken_or_slow(shop, memory, tmp_path, monkeypatch, script):
    memory.capture("VAT is in src/tax.py.")
    symbol, in_place = memory.capture("Ask is_exempt first."), memory.capture("Totals are in src/cart.py.")
    shop.commit({"src/tax.py": None})
    (tmp_path / "bin").mkdir()
    if script:
        (tmp_path / "bin/git").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(checker, "TIMEOUT_SECONDS", 0.2)
    missing = "src/tax.py is not in the working tree"
    assert [hit.stale for _ in range(2) for hit in memory.search("VAT")] == [missing, missing]
    assert memory.check(symbol.id).unchecked
    assert not memory.check(in_place.id).unchecked


def test_a_file_that_was_copied_and_later_deleted_has_moved(shop, memory):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.commit({"billing/vat.py": f"import os\n{TAX}"})
    shop.commit({"README.md": "A shop"})
    shop.commit({"src/tax.py": None})
    assert marks(memory, saved) == (None, "src/tax.py is now billing/vat.py")
    commit = shop.commit({"billing/vat.py": None})
    assert marks(memory, saved) == (f"src/tax.py was deleted in {commit}", None)


def test_a_copy_that_is_older_than_the_memory_counts_too(shop, memory):
    shop.commit({"billing/vat.py": TAX})
    saved = memory.capture("VAT is in src/tax.py.")
    shop.commit({"src/tax.py": None})
    assert marks(memory, saved) == (None, "src/tax.py is now billing/vat.py")


def test_an_empty_file_is_not_the_copy_of_another(shop, memory):
    shop.commit({"src/flags.py": ""})
    saved = memory.capture("Flags go in src/flags.py.")
    shop.commit({"lib/__init__.py": ""})
    commit = shop.commit({"src/flags.py": None})
    assert marks(memory, saved) == (f"src/flags.py was deleted in {commit}", None)


def test_names_reach_git_as_data(shop, memory, home):
    odd = ["--output=made.py", "a b [c].py", "$(touch made).py", "größe.py"]
    shop.commit({name: f"x = {number}\n" for number, name in enumerate(odd)})
    notes = [memory.capture(f"Note {number} on secret_name", refs=[name]) for number, name in enumerate(odd)]
    commit = shop.commit(dict.fromkeys(odd))
    assert [marks(memory, note)[0] for note in notes] == [f"{name} was deleted in {commit}" for name in odd]
    assert sorted(os.listdir(shop.folder)) == [".git", "src"]  # noqa: PTH208
    assert all(b"secret_name" not in file.read_bytes() for file in (home / "checkouts").iterdir())


@given(
    st.text(),
    st.recursive(
        st.none() | st.text() | st.integers() | st.sampled_from(["a" * 40, "--output=a", "-" + "a" * 39]),
        lambda inner: st.dictionaries(st.sampled_from(["time", "commit", "on_disk"]), inner),
    ),
)
@pytest.mark.slow
def test_any_text_and_details_give_an_anchor_that_is_safe_for_git(text, details):
    now = times.now()
    record = Record(id="a", ns="b", type="note", content=text, created_at=now, updated_at=now, branch="x")
    record.details = {"checkout": details, "commit": details}
    commit = anchors.of(record).written.commit
    if commit is not None:
        assert set(commit) <= set("0123456789abcdef")


@pytest.mark.parametrize(
    ("text", "ref"),
    [
        ("VAT is here.", "{root}/src/tax.py"),
        ("VAT is here.", "src\\tax.py"),
        ("VAT is here.", "src/tax.py:12:5"),
        ("VAT is in {root}/src/tax.py.", None),
    ],
)
def test_ways_to_write_a_path(shop, memory, text, ref):
    root = shop.folder.as_posix()
    saved = memory.capture(text.format(root=root), refs=[ref.format(root=root)] if ref else [])
    shop.write({"src/tax.py": None})
    assert marks(memory, saved)[0] == "src/tax.py was deleted in the working tree"
    commit = shop.commit({})
    assert marks(memory, saved)[0] == f"src/tax.py was deleted in {commit}"


def test_dots_in_a_files_name(shop, memory):
    shop.commit({"pages/[...slug].tsx": "x"})
    saved = memory.capture("It catches every route.", refs=["pages/[...slug].tsx"])
    shop.commit({"pages/[...slug].tsx": None})
    assert marks(memory, saved)[0]


def test_a_file_that_only_left_git_is_not_stale(shop, memory):
    shop.commit({"local.json": "{}"})
    saved = memory.capture("Ports are set in local.json.")
    shop.git("rm", "--cached", "local.json")
    shop.commit({".gitignore": "local.json"})
    assert marks(memory, saved) == (None, None)


def test_a_file_is_not_mistaken_for_a_namesake_in_a_folder(shop, memory):
    shop.commit({"setup.py": "a = 1\n", "plugin/setup.py": "b = 2\n"})
    saved = memory.capture("The version is in setup.py.")
    commit = shop.commit({"setup.py": None})
    assert marks(memory, saved)[0] == f"setup.py was deleted in {commit}"


def test_a_renamed_symbol_is_followed_to_where_it_is_now(shop, memory):
    saved = memory.capture("compute_vat rounds to cents.")
    renamed = TAX.replace("compute_vat", "vat_of")
    shop.commit({"src/tax.py": renamed})
    shop.commit({"src/tax.py": None, "lib/tax.py": renamed})
    assert marks(memory, saved) == (None, "compute_vat is now vat_of in lib/tax.py")
    shop.commit({"lib/tax.py": WITHOUT_VAT, "src/cart.py": CART + VAT.replace("compute_vat", "vat_of")})
    assert marks(memory, saved) == (None, "compute_vat is now vat_of in src/cart.py")


def test_a_symbol_is_not_mistaken_for_a_namesake(shop, memory):
    shop.commit({"old/a.py": CART + VAT, "old/b.py": "b = 1\n"})
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    shop.commit({"src/tax.py": WITHOUT_VAT, "src/vat.py": VAT})
    shop.commit({"old/a.py": CART, "old/b.py": "b = 1\n" + VAT})
    assert marks(memory, saved) == (None, "compute_vat is now in src/vat.py")
    shop.commit({"src/tax.py": TAX, "src/vat.py": "v = 1\n"})
    assert marks(memory, saved) == (None, None)


def test_a_confirmed_deletion_is_not_raised_again_when_it_is_committed(shop, memory):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.write({"src/tax.py": None})
    memory.confirm(saved.id)
    shop.commit({})
    assert marks(memory, saved) == (None, None)


def test_replacing_keeps_the_refs_that_still_hold(shop, memory):
    saved = memory.capture("VAT is added last.", refs=["src/tax.py:3", "src/cart.py"])
    shop.commit({"src/tax.py": None})
    with pytest.raises(InvalidInput, match="confirm"):
        memory.replace(saved.id, "VAT is added last.")
    assert memory.get(memory.replace(saved.id, "Billing adds VAT.").id).refs == ["src/cart.py"]


def test_a_failure_of_git_is_not_remembered_for_long(shop, memory, monkeypatch):
    saved = memory.capture("VAT is in src/tax.py.")
    shop.commit({"src/tax.py": None})
    monkeypatch.setattr(checker, "RETRY_SECONDS", 0)
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", "")
        assert marks(memory, saved) == ("src/tax.py is not in the working tree", None)
    assert "deleted" in marks(memory, saved)[0]


def test_a_symbol_is_followed_out_of_a_file_that_was_split(shop, memory):
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    shop.commit({"src/tax.py": None, "lib/tax.py": WITHOUT_VAT, "lib/vat.py": VAT})
    assert marks(memory, saved) == (None, "compute_vat is now in lib/vat.py")


def test_a_symbol_is_followed_out_of_a_file_that_was_renamed_first(shop, memory):
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    shop.commit({"src/tax.py": None, "lib/tax.py": TAX})
    shop.commit({"lib/tax.py": WITHOUT_VAT, "lib/vat.py": VAT})
    assert marks(memory, saved) == (None, "compute_vat is now in lib/vat.py")


def test_a_new_namesake_does_not_hide_a_move(shop, memory):
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    shop.commit({"src/tax.py": WITHOUT_VAT, "src/vat.py": VAT})
    shop.commit({"tools/report.py": "def compute_vat(rows):\n    return sum(rows)\n"})
    assert marks(memory, saved) == (None, "compute_vat is now in src/vat.py")


def test_a_symbol_that_was_renamed_and_rewritten_is_not_called_deleted(shop, memory):
    saved = memory.capture("compute_vat rounds to cents.")
    rewritten = "def levy_for(order):\n    yield from service.quote(order.lines)\n\n\n"
    commit = shop.commit({"src/tax.py": TAX.replace(VAT, rewritten)})
    fact = f"compute_vat is gone from src/tax.py since {commit}, which added levy_for there"
    assert marks(memory, saved) == (fact, None)


def test_a_namesake_with_another_body_is_not_called_a_move(shop, memory):
    saved = memory.capture("compute_vat in src/tax.py rounds to cents.")
    anywhere = memory.capture("compute_vat is quick.")
    other = "def compute_vat(rows):\n    print(sum(row.total for row in rows))\n"
    commit = shop.commit({"src/tax.py": WITHOUT_VAT, "report.py": other})
    fact = f"compute_vat is gone from src/tax.py since {commit}"
    fact += ", which added that name with other code to report.py"
    assert marks(memory, saved) == (fact, None)
    assert marks(memory, anywhere) == (None, None)
    memory.confirm(saved.id)
    assert marks(memory, saved) == (None, None)


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_code_that_came_and_went_on_a_branch_is_gone(shop, memory, how):
    shop.git("switch", "-c", "gifts")
    first = shop.commit({"src/gifts.py": "def wrap_gift():\n    pass\n", "src/cards.py": "card_fee = 1\n"})
    with Memory() as there:
        notes = [
            there.capture(text) for text in ("See src/gifts.py.", "wrap_gift is free.", "card_fee is 1.")
        ]
    shop.commit({"src/gifts.py": None})
    shop.git("switch", "main")
    assert [marks(memory, note) for note in notes] == [(None, None)] * 3
    shop.git("merge", how, "gifts")
    shop.commit({})
    facts = [
        f"{name} was in commit {first}, and is not in this checkout" for name in ("src/gifts.py", "wrap_gift")
    ]
    assert [marks(memory, note)[0] for note in notes] == [*facts, None]


def test_an_older_deletion_that_arrives_by_a_rebase_is_seen(shop, memory):
    shop.git("branch", "gifts")
    shop.commit({"src/tax.py": WITHOUT_VAT})
    shop.git("switch", "gifts")
    first = shop.commit({"src/gifts.py": "gift = 1\n"})
    with Memory() as there:
        saved = there.capture("compute_vat rounds to cents.")
        assert marks(there, saved) == (None, None)
        shop.git("rebase", "main")
        assert marks(there, saved)[0] == f"compute_vat was in commit {first}, and is not in this checkout"


def test_an_old_checkout_does_not_call_newer_code_gone(shop, memory):
    shop.git("branch", "old")
    shop.commit({"src/gifts.py": "def wrap_gift():\n    pass\n"})
    saved = memory.capture("wrap_gift in src/gifts.py is free.")
    shop.git("switch", "old")
    assert marks(memory, saved) == (None, None)


def test_a_name_has_not_left_a_file_that_had_it_twice(shop, memory):
    shop.commit({"src/cart.py": CART + CART.replace("ShoppingCart", "Basket")})
    saved = memory.capture("total_price in src/cart.py adds up the lines.")
    shop.commit({"src/cart.py": CART, "src/basket.py": CART.replace("ShoppingCart", "Basket")})
    assert marks(memory, saved) == (None, None)
