"""The figures and lists in alerts and in the command line's output."""

import pytest

from tailrace.core.phrases import duration, some_of


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.34, "0.3 s"), (61.2, "61 s"), (120, "2 min"), (7199, "120 min"), (9000, "2.5 h")]
)
def test_a_duration_is_given_in_a_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(("count", "text"), [(1, "t0"), (2, "t0, t1"), (1502, "t0, t1 and 1,500 more")])
def test_a_long_list_says_how_much_it_leaves_out(count, text):
    assert some_of([f"t{number}" for number in range(count)], most=2) == text
