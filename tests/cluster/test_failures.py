"""A cluster loses a worker, its broker or its database, and its streams go on."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
from sqlalchemy import text

from tailrace.services.settings import Settings
from tests.support.cluster import url_of
from tests.support.server import is_alive, variables
from tests.support.waiting import eventually

RECOVERY_SECONDS = 30
TABLES = """
CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 1000) n;
CREATE TABLE big (id int PRIMARY KEY, n int); INSERT INTO big SELECT n, 0 FROM generate_series(1, {rows}) n;
CREATE TABLE keyless (id serial, n int); CREATE SEQUENCE fresh START 2000; ANALYZE t, big;
"""
TRAFFIC = (
    "UPDATE t SET n = n + 1 WHERE id = (SELECT (random() * 1000)::int); INSERT INTO keyless (n) VALUES (0)",
    "UPDATE t SET id = nextval('fresh') WHERE id = (SELECT (random() * 1000)::int)",
    "UPDATE big SET n = n + 1 WHERE id = (SELECT (random() * 20000)::int)",
    "DELETE FROM big WHERE id = (SELECT (random() * 20000)::int)",
)


def reader_lease(rig):
    return eventually(lambda: [lease for lease in rig.leases() if lease["queue"] == "readers"])[0]


def carries_on(rig):
    """Returns once a change that is made now has reached the destination, and the backfill has moved too."""
    marker = rig.sql("INSERT INTO t VALUES (nextval('fresh'), -1) RETURNING id").fetchone()[0]
    chunks = eventually(lambda: rig.tailrace.request("GET", rig.object_path("big")).json().get("backfill"))[
        "chunks_done"
    ]

    def progress():
        backfill = rig.object("big")["backfill"]
        has_moved = backfill["chunks_done"] > chunks + 1 or backfill["state"] == "completed"
        return has_moved, rig.query(f"SELECT id FROM {{dataset}}.t WHERE id = {marker}")

    eventually(progress, all, seconds=RECOVERY_SECONDS)


@contextmanager
def frozen(worker):
    processes = []
    try:
        # Parents first, so that none forks meanwhile.
        for _ in range(3):
            for process in worker.processes():
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    processes.append(process)
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_a_stream_under_load_outlives_the_loss_of_each_part(new_rig, own_cluster, full_size, pause):
    cluster = own_cluster().start_all(workers=2, schedulers=2)
    rig = new_rig(tailrace=cluster.api)
    rows = 1_000_000 if full_size else 40_000
    rig.sql(TABLES.format(rows=rows))
    with rig.traffic(*TRAFFIC, pause=pause):
        # Slow enough to be under way through all that follows.
        rig.start(backfill={"max_rows_per_second": rows // 200})
        rig.until_backfill("big", "active")
        carries_on(rig)

        victim = cluster.worker_of(reader_lease(rig))
        victim.kill_everything()
        carries_on(rig)
        cluster.start(victim)

        stale = cluster.worker_of(lease := reader_lease(rig))
        reader = stale.process(rig.reader_pid())
        with frozen(stale):
            carries_on(rig)
            assert reader_lease(rig)["worker_id"] != lease["worker_id"]
        eventually(lambda: not is_alive(reader))
        carries_on(rig)

        cluster.redis.client.flushall()
        cluster.schedulers[0].kill_everything()
        with rig.paused():
            cluster.redis.client.flushall()
        carries_on(rig)

        cluster.database.crash()
        assert cluster.api.request("GET", rig.path).json()["code"] == "database_unavailable"
        cluster.database.start()
        carries_on(rig)

        assert rig.object("big")["backfill"]["state"] == "active"
        rig.patch(backfill={"max_rows_per_second": None})
        rig.wait(timeout=300)
    rig.assert_equal("t", "big")
    rig.assert_no_row_lost("keyless")
    assert len(rig.events(kind="task_taken_over")) >= 2
    assert cluster.redis.password not in rig.log() and cluster.database.password not in rig.log()


@pytest.fixture
def cluster(own_cluster):
    return own_cluster(lease_seconds=4).start_all()


@pytest.fixture
def rig(new_rig, cluster):
    rig = new_rig(tailrace=cluster.api)
    rig.sql(TABLES.format(rows=10))
    return rig


@pytest.mark.slow
def test_a_message_that_is_delivered_again_starts_no_second_task(rig, cluster):
    [worker] = cluster.workers[0].processes()[0].children()
    rig.create()
    worker.suspend()
    # The worker's pending read takes one message, and the rest stay in Redis.
    eventually(lambda: cluster.redis.client.keys("tailrace.jobs.*"))
    rig.tailrace.request("POST", f"{rig.path}/start", force=True)
    [queue] = eventually(lambda: cluster.redis.client.keys("tailrace.readers.*"))
    message = cluster.redis.client.lindex(queue, 0)
    worker.resume()
    rig.wait()
    lease = reader_lease(rig)
    # Acknowledged at once, so Redis has nothing to hand out again when its visibility timeout passes.
    eventually(lambda: not cluster.redis.client.hlen("unacked"), seconds=10)

    cluster.redis.client.lpush(queue, *[message] * 3)
    eventually(lambda: not cluster.redis.client.llen(queue))
    eventually(lambda: len(worker.children()) == 1)
    rig.sql("INSERT INTO keyless (n) VALUES (1)")
    rig.assert_equal()
    assert (reader_lease(rig)["token"], rig.log().count("reader started")) == (lease["token"], 1)


@pytest.mark.slow
def test_a_retry_is_due_by_the_database_and_runs_once(rig, cluster):
    rig.run()
    rig.admin.execute(f"ALTER ROLE {rig.name} CONNECTION LIMIT 0")
    rig.sql("UPDATE t SET n = 1")
    rig.admin.execute("SELECT pg_terminate_backend(%s)", [rig.slot("active_pid")])
    rig.until_state("failed")
    cluster.schedulers[0].kill_everything()
    eventually(lambda: rig.stream()["state"] == "failed" and rig.stream()["retry_at"] and not rig.leases())
    assert rig.tailrace.request("POST", f"{rig.source_path}/test").json()["code"] == "no_scheduler"
    cluster.redis.client.flushall()
    rig.admin.execute(f"ALTER ROLE {rig.name} CONNECTION LIMIT -1")
    starts = rig.log().count("reader started")
    cluster.start(cluster.schedulers[0], cluster.new_scheduler())
    rig.wait(timeout=RECOVERY_SECONDS)
    rig.assert_equal()
    assert rig.log().count("reader started") == starts + 1


@pytest.mark.slow
def test_a_worker_that_lives_but_consumes_nothing_is_unready_and_is_restarted(rig, cluster):
    rig.run()
    [supervisor] = cluster.workers
    [consumer] = supervisor.processes()[0].children()
    reader = rig.reader_pid()

    cluster.redis.stop()
    eventually(supervisor.readiness, lambda answer: "broker" in answer["troubles"].get("worker", ""))
    eventually(cluster.schedulers[0].readiness, lambda answer: "broker" in answer["troubles"])
    rig.sql("UPDATE t SET n = 1")
    rig.assert_equal()
    assert rig.reader_pid() == reader

    consumer.send_signal(signal.SIGSTOP)
    try:
        cluster.redis.start()
        eventually(supervisor.readiness, lambda answer: "takes no messages" in answer["troubles"].get("worker", ""))
        assert supervisor.http.get("/healthz").json() == {"status": "ok"}
        eventually(lambda: not is_alive(consumer), seconds=RECOVERY_SECONDS)
    finally:
        with suppress(psutil.NoSuchProcess):
            consumer.kill()
    eventually(supervisor.readiness, lambda answer: answer["status"] == "ok")
    rig.sql("UPDATE t SET n = 2")
    rig.assert_equal()


def test_processes_that_freeze_at_the_lock_do_not_hold_the_others_up(own_postgres, cleanup):
    url = url_of(control := own_postgres())
    observer, holder = (cleanup.enter_context(closing(control.connect())) for _ in range(2))
    holder.execute("SELECT pg_advisory_lock(7001, 0)")
    program = "from tailrace.services.settings import Settings\nwith Settings().open_database().write(): pass"
    waiter = subprocess.Popen([sys.executable, "-c", program], env=os.environ | variables(database_url=url))
    cleanup.callback(waiter.wait)
    cleanup.callback(waiter.kill)

    def is_queued():
        # Any activity keeps the holder from being taken for frozen yet.
        holder.execute("SELECT")
        return observer.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount

    eventually(is_queued)
    waiter.send_signal(signal.SIGSTOP)
    eventually(lambda: not is_queued(), seconds=8)

    # Stopped inside a pipeline, where the server does not count it as idle.
    holder.pgconn.enter_pipeline_mode()
    holder.pgconn.send_query_params(b"SELECT", None)
    holder.pgconn.send_flush_request()
    holder.pgconn.flush()
    with closing(Settings(database_url=url).open_database()) as database, database.write("stream") as session:
        assert session.scalar(text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")) >= 2
