from functools import partial
from math import ceil

from tailrace.destinations.sql.config import SqlConfig
from tailrace.destinations.sql.destination import Access, SqlDestination
from tailrace.destinations.sql.mysql import types
from tailrace.destinations.sql.mysql.session import MysqlSession
from tailrace.network.addresses import AddressPolicy
from tailrace.network.mysql.connection import Dialer

_SETTINGS = {
    # A value that does not fit is an error, a zero date stays one, and only a quote is special in a text.
    "sql_mode": "'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO,"
    "NO_ENGINE_SUBSTITUTION'",
    "sql_safe_updates": 0,
    "unique_checks": 1,
    "max_sort_length": 4096,
}


class MysqlDestination(SqlDestination):
    naming = types.NAMING

    @staticmethod
    def access(config: SqlConfig, policy: AddressPolicy, timeout_seconds: float) -> Access:
        # A frozen worker must neither keep its locks nor commit late.
        patience = dict.fromkeys(("wait_timeout", "innodb_lock_wait_timeout"), ceil(timeout_seconds))
        dialer = Dialer(config, policy, "destination", _SETTINGS | patience)
        return Access(partial(MysqlSession, dialer), dialer.close)
