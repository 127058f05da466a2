"""A stream of very many small tables."""

COLUMNS = "id bigint PRIMARY KEY, customer int, status text, total numeric(10, 2), placed_at timestamptz, note text"


def create_tables(connection, count):
    """Each in a transaction of its own, or the server would run out of locks."""
    for number in range(count):
        connection.execute(f"CREATE TABLE table_{number} ({COLUMNS})")
    connection.execute("ANALYZE")


def wait_until_flowing(tailrace, path):
    while tailrace.request("POST", f"{path}/wait", timeout=500).json().get("code") == "wait_timed_out":
        pass
