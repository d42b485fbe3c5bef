"""A short run of the model. `scripts/stress sync` makes long ones."""

import pytest

from tests.sync.model import play


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_three_machines_and_two_teammates_agree_in_the_end(home, tmp_path, seed):
    play(tmp_path, seed, steps=100)
