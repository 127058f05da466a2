"""How a fix is applied on the service that hosts the server."""

from dataclasses import dataclass

from tailrace.core.errors import Problem
from tailrace.network.postgresql.connection import Connection


@dataclass(frozen=True)
class Hosting:
    name: str | None = None
    """None for a server that its users run themselves."""
    where: str = ""
    logical_flag: str = ""
    replication_role: str | None = None

    def setting(self, code: str, message: str, name: str, value: str, *, restarts: bool) -> Problem:
        effect = "This restarts the server." if restarts else "This needs no restart."
        if self.name is None:
            fix = f"Set {name} to {value}. " + ("Then restart the server." if restarts else effect)
            sql = f"ALTER SYSTEM SET {name} = '{value}';" + ("" if restarts else "\nSELECT pg_reload_conf();")
            return Problem(code=code, message=message, fix=fix, sql=sql, restarts_server=restarts)
        change = self.logical_flag if name == "wal_level" else f"{name} to {value}"
        fix = f"On {self.name}, set {change} in {self.where}. {effect}"
        return Problem(code=code, message=message, fix=fix, restarts_server=restarts)

    def grant_replication(self, role: str) -> str:
        if self.replication_role:
            return f"GRANT {self.replication_role} TO {role};"
        return f"ALTER ROLE {role} REPLICATION;"


# By the administrator role that each service creates. AlloyDB has Cloud SQL's as well, so it comes first.
_SERVICES = {
    "alloydbsuperuser": Hosting("AlloyDB", "the instance's database flags", "alloydb.logical_decoding to on"),
    "cloudsqlsuperuser": Hosting("Cloud SQL", "the instance's database flags", "cloudsql.logical_decoding to on"),
    "rds_superuser": Hosting(
        "RDS",
        "the parameter group (the cluster's, on Aurora)",
        "rds.logical_replication to 1",
        "rds_replication",
    ),
}


def detect_hosting(connection: Connection) -> Hosting:
    query = "SELECT rolname FROM pg_roles WHERE rolname = ANY(%s)"
    roles = {row.rolname for row in connection.execute(query, [list(_SERVICES)])}
    return next((hosting for role, hosting in _SERVICES.items() if role in roles), Hosting())
