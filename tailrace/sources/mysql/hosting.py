"""How a fix is applied on the service that hosts the server."""

from dataclasses import dataclass

from tailrace.core.errors import Problem
from tailrace.network.mysql.connection import Connection


@dataclass(frozen=True)
class Hosting:
    name: str | None = None
    """None for a server that its users run themselves."""
    where: str = ""
    binlog_fix: str = ""
    retention_fix: str = ""
    can_persist: bool = False

    def setting(self, code: str, message: str, name: str, value: str, *, restarts: bool = False) -> Problem:
        if self.name is not None:
            fix = f"On {self.name}, set {name} to {value} in {self.where}."
            return Problem(code=code, message=message, fix=fix, restarts_server=restarts)
        if restarts:
            fix = f"Set {name} to {value} in the server's configuration. Then restart the server."
            return Problem(code=code, message=message, fix=fix, restarts_server=True)
        kept = "" if self.can_persist else ", and in the server's configuration too"
        sql = f"SET {'PERSIST' if self.can_persist else 'GLOBAL'} {name} = {value if value.isdigit() else repr(value)};"
        fix = f"Set {name} to {value}{kept}. Sessions that are open keep what they have."
        return Problem(code=code, message=message, fix=fix, sql=sql)


RDS = Hosting(
    "RDS",
    "the parameter group (the cluster's, on Aurora)",
    "On RDS, turn automated backups on. On Aurora, set binlog_format to ROW in the cluster's parameter group.",
    "On RDS, set `binlog retention hours`. Until that is set, a file is removed within minutes.",
)
CLOUD_SQL = Hosting(
    "Cloud SQL",
    "the instance's database flags",
    "On Cloud SQL, turn point-in-time recovery on; for a replica, binary logging.",
    "On Cloud SQL, raise the days of logs that point-in-time recovery keeps, and binlog_expire_logs_seconds.",
)


def detect_hosting(connection: Connection) -> Hosting:
    found, flavor = connection.variables("basedir", "aurora_version", "version", "version_comment"), connection.flavor
    if "rdsdbbin" in found["basedir"] or "aurora_version" in found:
        return RDS
    if "google" in (found["version"] + found["version_comment"]).lower():
        return CLOUD_SQL
    return Hosting(can_persist=not flavor.is_mariadb and flavor.version >= (8,))
