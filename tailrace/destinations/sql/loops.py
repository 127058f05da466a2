"""Keeps a stream from writing to what it reads, and from reading what it writes."""

from collections.abc import Collection

from tailrace.core.errors import Problem
from tailrace.core.identity import StreamIdentity
from tailrace.core.schema import Json, TableSchema
from tailrace.destinations.sql.catalog import Marker
from tailrace.destinations.sql.names import OWN_TABLES, SEQUENCE, full_name
from tailrace.destinations.sql.session import Session
from tailrace.network.ends import read_databases


def own_output(table: TableSchema, stream: StreamIdentity) -> Problem | None:
    """Another stream's copy may be copied on."""
    marker = next((Marker.parse(column.comment) for column in table.columns if column.name == SEQUENCE), None)
    if table.table in OWN_TABLES:
        message = "It is one of the tables in which a SQL destination keeps its own state."
    elif marker and marker.stream_id == stream.id:
        message = "This stream writes it, so copying it would never end."
    else:
        return None
    return Problem(code="replication_loop", message=message, fix="Exclude it, or narrow `include`.")


def own_input(session: Session, placement: Json, selected: Collection[tuple[str, str]]) -> Problem | None:
    """`selected` has the namespace and name of each of the stream's source tables."""
    fold = session.dialect.naming.fold
    written = fold(placement["schema"]), fold(placement["table"])
    if session.identity not in read_databases.values() or all((fold(a), fold(b)) != written for a, b in selected):
        return None
    return Problem(
        code="destination_is_source",
        message=f"The destination is the source's own database, and {full_name(placement)} is a table that it reads.",
        fix="Choose another target.namespace or target.table, or another database.",
    )
