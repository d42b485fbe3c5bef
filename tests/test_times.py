import pytest
from hypothesis import given
from hypothesis import strategies as st

from trinitas import InvalidInput, times


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T09:30:00Z",
        "2026-03-14t09:30z",
        "2026/03/14 09:30:00 UTC",
        "20260314T093000Z",
        "2026-03-14T10:30:00.0000000+01:00",
        1773480600,
        "1773480600.0",
        1773480600000,
    ],
)
def test_spellings_of_one_moment(spelling):
    assert times.iso(times.parse(spelling, "at")) == "2026-03-14T09:30:00Z"


@pytest.mark.parametrize("text", ["01/02/2026", "2026-02-30", "2026", "soon", "9" * 30, "nan", True])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(InvalidInput, match=r"at is not a time|at could have its day or its month first"):
        times.parse(text, "at")


@given(st.integers(-(10**12), 10**14))
def test_a_time_that_went_out_comes_back_the_same(milliseconds):
    assert times.to_ms(times.parse(times.iso(times.from_ms(milliseconds)), "at")) == milliseconds
