"""pgbench's tables, copied while pgbench writes. pgbench_history has no key."""

import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.waiting import eventually

KEYED = ("pgbench_accounts", "pgbench_branches", "pgbench_tellers")


@pytest.fixture
def scale(full_size):
    return 10 if full_size else 1


@pytest.fixture
def thinning(full_size):
    return 1 if full_size else 10


def initialize(rig, scale, thinning=1):
    """pgbench makes no fewer than 100,000 accounts. Of every `thinning`, one is kept."""
    command = [rig.server.programs / "pgbench", "--initialize", f"--scale={scale}", "--quiet", rig.conninfo]
    subprocess.run(command, check=True, capture_output=True)
    if thinning > 1:
        rig.sql(f"DELETE FROM pgbench_accounts WHERE aid % {thinning} > 0; ANALYZE pgbench_accounts")


@contextmanager
def writing(rig, rate):
    command = [rig.server.programs / "pgbench", "-n", "--client=2", "--time=3600", f"--rate={rate}", rig.conninfo]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as pgbench:
        try:
            eventually(lambda: rig.value("SELECT count(*) FROM pgbench_history"))
            yield
            assert pgbench.poll() is None
        finally:
            pgbench.terminate()
    eventually(
        lambda: (
            not rig.value(
                "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' AND datname = current_database()"
            )
        )
    )


def assert_copied(rig):
    rig.assert_equal(*KEYED)
    rig.assert_no_row_lost("pgbench_history")


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_pgbench_ends_equal_to_its_source(rig, scale):
    initialize(rig, scale)
    with writing(rig, rate=1000):
        rig.start(backfill={"chunk_rows": 10_000 * scale})
        rig.wait(timeout=600)
    assert rig.object("pgbench_accounts")["changes"] > 100
    assert_copied(rig)


@pytest.mark.timeout(900)
def test_a_verification_under_pgbench_raises_no_false_alarm(stale_rig, scale, thinning, full_size):
    rig = stale_rig
    initialize(rig, scale, thinning)
    with writing(rig, rate=50 * scale):
        rig.start(include=[f"public.{table}" for table in KEYED], backfill={"chunk_rows": 50_000 // thinning})
        rig.wait(timeout=600)
        for _ in range(2 if full_size else 1):
            found = rig.verify(timeout=300)
            assert [found[table]["state"] for table in KEYED] == ["equal"] * 3
            assert found["pgbench_tellers"]["changing_rows"] > 0
    rig.assert_equal()


@pytest.mark.timeout(900)
def test_pgbench_ends_equal_after_a_kill_at_every_failpoint(new_rig, own_tailrace, scale, thinning):
    rig = new_rig(tailrace=own_tailrace(lease_seconds=3))
    initialize(rig, scale, thinning)
    with writing(rig, rate=50 * scale):
        with rig.tailrace.killing_at_every_failpoint():
            rig.start(backfill={"chunk_rows": 5_000 * scale // thinning})
        rig.wait(timeout=600)
    assert_copied(rig)


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_several_streams_run_at_once_on_default_settings(new_rig, own_tailrace, thinning, full_size):
    tailrace = own_tailrace()
    rigs = [new_rig(tailrace=tailrace) for _ in range(5 if full_size else 2)]
    for rig in rigs:
        initialize(rig, scale=1, thinning=thinning)
    with ExitStack() as traffic:
        for rig in rigs:
            traffic.enter_context(writing(rig, rate=50))
            rig.start()
        for rig in rigs:
            rig.wait(timeout=600)
        assert len({rig.reader_pid() for rig in rigs}) == len(rigs)
    for rig in rigs:
        assert_copied(rig)
    assert "warning" not in rigs[0].log()
