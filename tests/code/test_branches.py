"""What was decided on a branch says so until that branch reaches the checkout."""

import pytest

from tests.code.shop import TAX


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
        assert (first.id, first.unmerged, first.newer) == (on_main.id, None, None)
        assert second.id == on_branch.id and "try/stripe" in second.unmerged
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


def test_code_that_came_with_a_squashed_branch_is_checked(shop, memory):
    shop.git("switch", "-c", "gifts")
    shop.commit({"src/gifts.py": "def wrap_gift():\n    pass\n"})
    saved = memory.capture("wrap_gift is free of charge.")
    shop.git("switch", "main")
    shop.git("merge", "--squash", "gifts")
    shop.commit({})
    assert not memory.check(saved.id).is_doubtful
    shop.commit({"src/gifts.py": None})
    assert "wrap_gift" in memory.check(saved.id).stale
