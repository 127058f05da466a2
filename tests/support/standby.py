import threading
from contextlib import contextmanager

from tests.support.waiting import eventually


@contextmanager
def commit_held_back(rig, statement):
    with commits_held_back(rig) as commit:
        commit(statement)
        yield


@contextmanager
def commits_held_back(rig):
    """Until the block ends, what its function commits is in the log, and invisible: it waits for an absent standby."""

    def name_standby(name):
        rig.admin.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        rig.admin.execute("SELECT pg_reload_conf()")

    def is_waiting(connection):
        return rig.value(
            "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s", [connection.info.backend_pid]
        )

    def commit_waits(statement):
        connection = rig.connect()
        thread = threading.Thread(target=connection.execute, args=[statement])
        threads.append(thread)
        thread.start()
        eventually(lambda: is_waiting(connection) or not thread.is_alive())
        return thread.is_alive()

    def commit(statement):
        assert commit_waits(statement)

    threads = []
    name_standby("absent")
    try:
        # The setting takes hold a moment after the reload.
        eventually(lambda: commit_waits("SELECT pg_logical_emit_message(true, 'probe', '')"))
        yield commit
    finally:
        name_standby("")
        for thread in threads:
            thread.join()
