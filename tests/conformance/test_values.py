"""The source itself says what each value should be."""

import pytest

from tests.support.random_tables import copy_by_both_paths


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_random_values_of_every_type_arrive_alike_by_both_paths(rig, app, seed, full_size):
    tables = copy_by_both_paths(rig, app, seed, 3000 if full_size else 150)
    rig.assert_equal()
    assert {name: rig.differences(each)[:3] for name, each in rig.verify().items()} == {name: [] for name in tables}
    assert not rig.events(kind="healing")
