"""What was decided on a branch says so until that branch reaches the checkout."""

import time

import pytest

from tests.code.shop import TAX
from trinitas.git import runner


def decide_on_a_branch(shop, memory, before_committing):
    shop.git("switch", "-c", "try/stripe")
    if before_committing:
        saved = memory.capture("Payments go through Stripe.", "decision")
    shop.commit({"src/pay.py": "import stripe\n"})
    shop.commit({"src/tax.py": TAX + "\nFEE = 3\n"})
    if not before_committing:
        saved = memory.capture("Payments go through Stripe.", "decision")
    assert memory.check(saved.id).unmerged is None
    shop.git("switch", "main")
    shop.commit({"README.md": "A shop"})
    return saved


def test_a_branchs_decision_ranks_below_mains_and_corrects_nothing(shop, memory):
    on_main = memory.capture("Payments go through Adyen.", "decision")
    on_branch = decide_on_a_branch(shop, memory, before_committing=True)
    for first, second in (memory.search("do payments go through Stripe"), memory.recall()):
        assert (first.id, first.unmerged) == (on_main.id, None)
        assert second.id == on_branch.id
        assert "try/stripe" in second.unmerged
    assert memory.concerns() == []

    shop.git("switch", "try/stripe")
    assert [hit.unmerged for hit in memory.search("payments")] == [None, None]


@pytest.mark.parametrize("before_committing", [True, False])
@pytest.mark.parametrize("way", ["merge", "squash", "rebase", "abandon"])
def test_the_mark_goes_once_the_branch_has_arrived(shop, memory, way, before_committing):
    saved = decide_on_a_branch(shop, memory, before_committing)
    assert memory.check(saved.id).unmerged
    if way == "merge":
        shop.git("merge", "--no-edit", "try/stripe")
    elif way == "squash":
        shop.git("merge", "--squash", "try/stripe")
        shop.commit({})
    elif way == "rebase":
        shop.git("cherry-pick", "main..try/stripe")
    shop.commit({"src/pay.py": "import payments\n"})
    assert bool(memory.check(saved.id).unmerged) == (way == "abandon")
    shop.git("branch", "-D", "try/stripe")
    assert bool(memory.check(saved.id).unmerged) == (way == "abandon")


def test_code_that_came_with_a_squashed_branch_is_checked(shop, memory, monkeypatch):
    shop.git("switch", "-c", "gifts")
    shop.commit({"src/gifts.py": "def wrap_gift():\n    pass\n"})
    saved = memory.capture("wrap_gift is free of charge.")
    shop.git("switch", "main")
    shop.git("merge", "--squash", "gifts")
    shop.commit({})
    assert not memory.check(saved.id).is_doubtful
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 1} +0000")  # not in the memory's second
    shop.commit({"src/gifts.py": None})
    assert "wrap_gift" in memory.check(saved.id).stale


def test_code_that_a_checkout_has_yet_to_get_is_not_stale(shop, memory):
    shop.git("branch", "behind")
    shop.commit({"src/gifts.py": "def wrap_gift():\n    pass\n"})
    saved = memory.capture("wrap_gift is in src/gifts.py.")
    shop.git("switch", "behind")
    shop.commit({})
    assert not memory.check(saved.id).is_doubtful


@pytest.mark.parametrize("before_committing", [True, False])
def test_a_branch_that_goes_on_after_it_was_merged(shop, memory, before_committing):
    saved = decide_on_a_branch(shop, memory, before_committing)
    shop.git("reset", "--hard", "try/stripe")
    shop.git("switch", "try/stripe")
    shop.commit({"src/refunds.py": "import stripe\n"})
    shop.git("switch", "main")
    assert memory.check(saved.id).unmerged is None


@pytest.mark.parametrize("way", ["confirm", "repeat"])
def test_an_abandoned_branchs_decision_can_be_adopted(shop, memory, way):
    saved = decide_on_a_branch(shop, memory, before_committing=False)
    memory.confirm(saved.id) if way == "confirm" else memory.capture("Payments go through Stripe.")
    assert memory.check(saved.id).unmerged is None


def test_a_branch_that_has_arrived_is_not_compared_again(shop, memory, monkeypatch):
    saved = decide_on_a_branch(shop, memory, before_committing=False)
    shop.git("merge", "--squash", "try/stripe")
    shop.commit({})
    shop.git("branch", "-D", "try/stripe")
    assert memory.check(saved.id).unmerged is None
    shop.commit({})
    commands, run = [], runner.run
    monkeypatch.setattr(
        runner, "run", lambda *given, **options: commands.append(given[1]) or run(*given, **options)
    )
    assert memory.check(saved.id).unmerged is None
    assert "merge-base" not in commands
    shop.git("reset", "--hard", "HEAD~2")
    assert memory.check(saved.id).unmerged
