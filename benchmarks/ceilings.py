"""How fast PostgreSQL gives rows to a client that receives and discards them. Shares no code with Tailrace."""

import select
import time

import psycopg

_KIND = 25
_COMMIT = ord("C")


def copy_seconds(conninfo: str, rows: int) -> float:
    with psycopg.connect(conninfo, autocommit=True) as connection:
        started, link = time.perf_counter(), connection.pgconn
        link.exec_(b"COPY orders TO STDOUT (FORMAT csv)")
        received = 0
        while (size := link.get_copy_data(1)[0]) >= 0:
            if size:
                received += 1
            else:
                select.select([link.socket], [], [])
                link.consume_input()
        seconds = time.perf_counter() - started
        while link.get_result():
            pass
    if received != rows:
        raise RuntimeError(f"COPY gave {received:,} rows, not {rows:,}.")
    return seconds


def log_seconds(conninfo: str, transactions: int) -> float:
    """Reads the stream's own backlog, from a copy of its slot."""
    connection = psycopg.connect(conninfo, autocommit=True, replication="database")
    connection.execute("SELECT pg_copy_logical_replication_slot(slot_name, 'ceiling', true) FROM pg_replication_slots")
    [(names,)] = connection.execute("SELECT string_agg(pubname, ',') FROM pg_publication")
    started, link = time.perf_counter(), connection.pgconn
    link.exec_(f"START_REPLICATION SLOT ceiling LOGICAL 0/0 (proto_version '1', publication_names '{names}')".encode())
    received = 0
    while transactions:
        size, message = link.get_copy_data(1)
        received += size
        if size < 0:
            raise RuntimeError(f"The log ended early: {link.get_error_message()}")
        if size == 0:
            if received < 8192:
                # The server sends each change on its own, and goes faster when they are left to gather.
                time.sleep(0.001)
            received = 0
            link.consume_input()
        elif size > _KIND and message[_KIND] == _COMMIT:
            transactions -= 1
    seconds = time.perf_counter() - started
    connection.close()
    return seconds
