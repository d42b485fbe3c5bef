"""A little of what `scripts/stress` does at length."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stress import fuzz, limits, sync_targets
from tests.stress.targets import TARGETS


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
@pytest.mark.slow
def test_input_past_a_limit_is_refused_by_name_within_1_gb():
    refused = dict(limits.refuse_messages(limits.MESSAGES)) | dict(
        limits.refuse_files(list(limits.FILES)[:2])
    )
    assert len(refused) == len(limits.MESSAGES) + 2


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in sync_targets.TARGETS)) for name in fuzz.NAMES],
)
@settings(max_examples=30)
@given(data=st.data(), chance=st.randoms(use_true_random=False))
def test_a_parser_only_refuses_as_it_means_to(name, data, chance):
    target, seeds = TARGETS[name]
    seed = data.draw(st.sampled_from(seeds))
    target(fuzz.with_another_value(seed, chance) or seed + data.draw(st.binary(max_size=20)))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('"at": 1', f'"at": {-(2**70)}'),
        ('"version": 1', f'"version": {-(2**70)}'),
        ("[null]", "[]"),
        ("t65ab", "tzz"),
    ],
)
def test_an_odd_value_in_another_machines_file_stops_no_sync(good, bad):
    target, seeds = TARGETS["machine-files"]
    assert good.encode() in seeds[-1]
    target(seeds[-1].replace(good.encode(), bad.encode()))
