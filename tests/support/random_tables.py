"""Tables of every type that the source has, with random values."""

from random import Random


def copy_by_both_paths(rig, app, seed, count):
    """Starts the stream between two lots of rows, so that one is backfilled and the other comes from the log.

    Returns the names of the tables.
    """
    random, types = Random(seed), rig.values.generators(rig)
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
    return list(tables)
