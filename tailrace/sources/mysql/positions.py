"""Places in a server's binlog, as the engine's positions: `high` is a file's number, and `low` an offset in it."""

from dataclasses import asdict, dataclass, field

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.position import Position
from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.gtids import parse_gtids
from tailrace.sources.mysql.shape import Place

FIRST_OFFSET = 4
BINLOG_OFF = Problem(
    code="binlog_off",
    message="The server keeps no binlog.",
    fix="Set log_bin and a server_id in its configuration. Then restart the server.",
    restarts_server=True,
)


@dataclass(frozen=True)
class Bookmark:
    """What a position holds in order to be resumed from."""

    server: str
    file: str | None = None
    """None while the offset may lie before transactions that are in `gtids`."""
    created: int | None = None
    """When that file was begun, which tells it from a later one of the same name."""
    gtids: str | None = None
    prepared: dict[str, tuple[str, int]] = field(default_factory=dict)
    """By XA id, where the rows of each transaction that awaits its commit begin."""

    @classmethod
    def of(cls, position: Position) -> "Bookmark":
        return cls(**position.native)

    def at(self, place: Place) -> Position:
        text = self.gtids or (f"{self.file}:{place[1]}" if self.file else "the start of the log")
        native = asdict(self) | {"prepared": {xid: list(where) for xid, where in self.prepared.items()}}
        return Position(high=place[0], low=place[1], text=text, native=native)


def place_of(position: Position) -> Place:
    return position.high, position.low


def number_of_file(name: str) -> int:
    """Raises ValueError."""
    if not 0 < (number := int(name.rpartition(".")[2])) < 1 << 32:
        raise ValueError("a binlog file has no number")
    return number


def log_status(connection: Connection) -> tuple[str, int, str, str]:
    """The last file, its size, and the databases that alone are logged, and are not."""
    flavor = connection.flavor
    is_renamed = not flavor.is_mariadb and flavor.version >= (8, 2)
    if not (rows := connection.rows("SHOW BINARY LOG STATUS" if is_renamed else "SHOW MASTER STATUS")):
        raise NeedsPersonError(BINLOG_OFF)
    file, size, only, ignored, *_ = rows[0]
    return file, int(size), only, ignored


def log_end(connection: Connection) -> Position:
    """It counts commits that are logged and not visible yet."""
    file, size, *_ = log_status(connection)
    return Bookmark(connection.server, file).at((number_of_file(file), size))


def has_gtids(connection: Connection) -> bool:
    return connection.flavor.is_mariadb or connection.value("SELECT @@GLOBAL.gtid_mode") == "ON"


def executed_gtids(connection: Connection) -> str:
    is_mariadb = connection.flavor.is_mariadb
    text = connection.value("SELECT @@GLOBAL.gtid_binlog_pos" if is_mariadb else "SELECT @@GLOBAL.gtid_executed")
    return str(parse_gtids(text, is_mariadb=is_mariadb))


def latest(connection: Connection, *, may_use_gtids: bool) -> Position:
    """To start from. No set is known to go with an offset, since a commit is logged before it joins the set."""
    end = log_end(connection)
    if may_use_gtids and has_gtids(connection):
        return Bookmark(connection.server, gtids=executed_gtids(connection)).at((0, 0))
    return end


def log_files(connection: Connection) -> dict[str, int]:
    """Their sizes, the oldest first."""
    log_status(connection)
    return {name: int(size) for name, size, *_ in connection.rows("SHOW BINARY LOGS")}
