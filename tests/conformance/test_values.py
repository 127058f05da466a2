"""The source itself says what each value should be."""

from random import Random

import pytest


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_random_values_of_every_type_arrive_alike_by_both_paths(rig, app, seed, full_size):
    random, types, count = Random(seed), rig.values.generators(rig), 3000 if full_size else 150
    tables = {}
    for number, first in enumerate(range(0, len(types), 12)):
        chosen = list(types)[first : first + 12]
        app.create(f"t{number}", columns={f"c{place}": name for place, name in enumerate(chosen)})
        tables[f"t{number}"] = [
            [None if random.random() < 0.1 else types[name](random) for name in chosen] for _ in range(count)
        ]
    for table, rows in tables.items():
        rig.values.insert(rig, table, ([key, *row] for key, row in enumerate(rows)))
    rig.run(backfill={"chunk_rows": count // 2 + 1})
    for table, rows in tables.items():
        rig.values.insert(rig, table, ([key, *row] for key, row in enumerate(rows, count)))
        # Batches of a row or two take other branches than large ones.
        for key in random.sample(range(count), 3):
            app.update(table, key, id=-1 - key)
    rig.assert_equal()
    assert {name: rig.differences(each)[:3] for name, each in rig.verify().items()} == {name: [] for name in tables}
    assert not rig.events(kind="healing")
