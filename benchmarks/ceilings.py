"""How fast PostgreSQL gives rows to a client that receives and discards them. Shares no code with Tailrace.

A plain client reads what has arrived. A paced one sleeps whenever it has caught up, so that the server's output
gathers into fewer packets and wake-ups; on loopback that makes the server itself faster.
"""

import select
import time

import psycopg

_KIND = 25
_COMMIT = ord("C")
_COPY_PAUSE_SECONDS, _LOG_PAUSE_SECONDS = 0.005, 0.03


def copy_seconds(conninfo: str, rows: int, *, paced: bool) -> float:
    with psycopg.connect(conninfo, autocommit=True) as connection:
        started, link = time.perf_counter(), connection.pgconn
        link.exec_(b"COPY orders TO STDOUT (FORMAT csv)")
        received = 0
        while (size := link.get_copy_data(1)[0]) >= 0:
            if size:
                received += 1
            else:
                if not select.select([link.socket], [], [], 0 if paced else None)[0]:
                    time.sleep(_COPY_PAUSE_SECONDS)
                link.consume_input()
        seconds = time.perf_counter() - started
        while link.get_result():
            pass
    if received != rows:
        raise RuntimeError(f"COPY gave {received:,} rows, not {rows:,}.")
    return seconds


def log_seconds(conninfo: str, transactions: int, *, paced: bool) -> float:
    """Reads the stream's own backlog, from a copy of its slot."""
    connection = psycopg.connect(conninfo, autocommit=True, replication="database")
    slot = f"ceiling_{connection.info.backend_pid}"
    copy = f"SELECT pg_copy_logical_replication_slot(slot_name, '{slot}', true) FROM pg_replication_slots"
    connection.execute(f"{copy} WHERE NOT temporary")
    [(names,)] = connection.execute("SELECT string_agg(pubname, ',') FROM pg_publication")
    started, link = time.perf_counter(), connection.pgconn
    link.exec_(f"START_REPLICATION SLOT {slot} LOGICAL 0/0 (proto_version '1', publication_names '{names}')".encode())
    received = 0
    while transactions:
        size, message = link.get_copy_data(1)
        received += size
        if size < 0:
            raise RuntimeError(f"The log ended early: {link.get_error_message()}")
        if size == 0:
            if received < 8192:
                time.sleep(_LOG_PAUSE_SECONDS if paced else 0.001)
            received = 0
            link.consume_input()
        elif size > _KIND and message[_KIND] == _COMMIT:
            transactions -= 1
    seconds = time.perf_counter() - started
    connection.close()
    return seconds
