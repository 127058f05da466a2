"""Writes, DDL, truncates and backfills among kills, restarts and faults, in an order that a seed decides."""

from collections import Counter
from contextlib import nullcontext
from random import Random

import pytest

from tests.soak.faults import Faults
from tests.soak.mongodb_source import MongodbSource
from tests.soak.mysql_source import MysqlSource
from tests.soak.postgresql_source import PostgresSource
from tests.soak.source import APPENDED, MERGED

SOURCES = {"postgres": PostgresSource, "mysql": MysqlSource, "mariadb": MysqlSource, "mongodb": MongodbSource}
FULL = {"faults": 10, "ddl": 6, "truncates": 2, "backfills": 2, "rebuilds": 1}
SHORT = {"faults": 3, "ddl": 4, "truncates": 1, "backfills": 1, "rebuilds": 1}


def plan(random, source, faults, sizes):
    """Each step's group, kind and function."""
    steps = [("faults", *each) for each in random.sample(list(faults.kinds.items()), sizes["faults"])]
    steps += [("ddl", *each) for each in random.choices(list(source.ddl.items()), k=sizes["ddl"])]
    steps += [("other", "truncate", source.truncate)] * sizes["truncates"]
    steps += [("other", "backfill", faults.backfill)] * sizes["backfills"]
    steps += [("other", "rebuild", faults.rebuild)] * sizes["rebuilds"]
    return random.sample(steps, len(steps))


@pytest.mark.timeout(1500)
@pytest.mark.parametrize(
    "server", ["postgres", *(pytest.param(each, marks=pytest.mark.slow) for each in ("mysql", "mariadb", "mongodb"))]
)
def test_the_copy_ends_equal(request, new_rig, own_tailrace, server, own_bigquery, seed, full_size, record_property):
    random, sizes = Random(seed), FULL if full_size else SHORT
    own = request.getfixturevalue(f"own_{server}")()
    rig = new_rig(tailrace=own_tailrace(lease_seconds=3), server=own, bigquery=own_bigquery)
    rig.with_stale_reads(random.choice([0, 1]))
    source = SOURCES[server](rig, random, Random(f"writes {seed}"))
    faults = Faults(rig, source, random)
    source.create()
    print(f"To run this again: make soak SEEDS={seed} ARGS='-k {server}'" + ("" if full_size else " SIZE="))
    rig.start(
        include=[f"{rig.namespace}.*"],
        target=rig.target(timeout_seconds=3),
        backfill={"chunk_rows": 100},
        policies={"on_drop": "delete_rows"},
        approvals={"kept_rows": False},
        recovery={"auto": True},
        tables={
            rig.full_name(APPENDED): {
                "target": {"write_mode": "append", "latest_view": True, "max_staleness_seconds": 0}
            }
        },
    )
    steps, done = plan(random, source, faults, sizes), Counter()
    for group, kind, step in steps:
        source.write()
        # Otherwise the reader would meet nearly every DDL at once.
        lags = group != "faults" and random.random() < 0.3
        print(f"{kind}{', while paused' if lags else ''}")
        with rig.paused() if lags else nullcontext():
            step()
            source.write()
        done[f"{group}/{kind}"] += 1
    rig.faults()
    rig.wait(timeout=300)
    rig.assert_equal(*MERGED)
    rig.assert_equal(APPENDED, suffix="_latest")
    found = rig.verify()
    assert {each["state"] for each in found.values()} == {"equal"}, {
        table: rig.differences(each) for table, each in found.items()
    }
    record_property("soak", dict(done))
