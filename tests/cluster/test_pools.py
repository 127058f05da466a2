"""A connection in a pool is reached by that pool's workers alone."""

from contextlib import closing

import pytest

from tailrace.core.errors import TransientError
from tailrace.services import connections
from tailrace.services.control import Control
from tailrace.services.settings import Settings
from tailrace.workers import connectors
from tests.support.waiting import eventually


@pytest.mark.slow
def test_only_the_workers_of_its_pool_reach_a_connection(new_rig, own_cluster):
    cluster = own_cluster(lease_seconds=4, watch_seconds=0.5)
    # The password is only to be had inside the pool, so any other worker's attempt would fail, and show.
    outside = cluster.new_worker(egress_addresses="192.0.2.7")
    inside = cluster.new_worker("--pool=vpc", egress_addresses="198.51.100.0/28,2001:db8::1")
    cluster.workers = [outside, inside]
    api, *_ = cluster.start(cluster.api, cluster.new_scheduler(), outside)
    rig = new_rig(tailrace=api)
    inside.environment["SHOP_PASSWORD"] = rig.password
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 500)")
    api.call(
        "PATCH", rig.source_path, {"worker_pool": "vpc", "password": None, "password_from": {"env": "SHOP_PASSWORD"}}
    )

    refusal = api.request("POST", f"{rig.source_path}/test").json()
    assert (refusal["status"], refusal["code"], "--pool vpc" in refusal["fix"]) == (503, "no_worker", True)
    rig.create(backfill={"chunk_rows": 50})
    assert "No worker in pool vpc" in rig.post("start", force=True)["holdup"]
    eventually(lambda: api.items("/alerts", kind="no_worker", resolved=False))

    cluster.start(inside)
    assert api.call("POST", f"{rig.source_path}/test")["valid"]
    assert [table["name"] for table in api.call("POST", f"{rig.source_path}/discover")["items"]] == ["public.t"]
    assert rig.post("validate")["valid"]
    rig.assert_equal()
    assert {cluster.worker_of(lease) for lease in rig.leases()} == {inside}
    assert rig.stream()["holdup"] is None
    eventually(lambda: not api.items("/alerts", resolved=False))
    assert [tuple(pool.values()) for pool in api.items("/worker-pools")] == [
        ("default", 1, ["192.0.2.7"], []),
        ("vpc", 1, ["198.51.100.0/28", "2001:db8::1"], [f"{rig.name}-source"]),
    ]

    rig.pause()
    measured = rig.stream()["checkpoint"]["log_measured_at"]
    eventually(lambda: rig.stream()["checkpoint"]["log_measured_at"] != measured)
    assert api.request("DELETE", rig.path).status_code == 204
    assert rig.slot("slot_name") is None
    assert "warning" not in rig.log().replace("warning  ] alert raised", "")


def test_a_worker_that_is_given_another_pools_connection_does_not_connect(rig):
    rig.tailrace.call("PATCH", rig.source_path, {"worker_pool": "vpc", "password": rig.password})

    def check(*pools):
        settings = Settings(data_dir=rig.tailrace.data_dir, worker_pools=list(pools))
        with closing(settings.open_database()) as database, database.read() as session:
            return connectors.check(Control(settings, database), connections.get(session, f"{rig.name}-source"))

    assert not [problem for problem in check("default", "vpc") if problem.severity == "error"]
    with pytest.raises(TransientError, match="moved to pool vpc"):
        check("default")
