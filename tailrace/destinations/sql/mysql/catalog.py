"""What MySQL's catalogue says of the destination's tables."""

import re
import secrets
from abc import ABC
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.destinations.sql.catalog import Description, Field, Marker
from tailrace.destinations.sql.errors import StatementError
from tailrace.destinations.sql.mysql.dialect import MysqlDialect
from tailrace.destinations.sql.mysql.types import NAMING
from tailrace.destinations.sql.names import OWN_PREFIX, SEQUENCE
from tailrace.destinations.sql.session import Session
from tailrace.destinations.sql.types import Family
from tailrace.network.mysql.connection import Connection

_FIELDS = """
SELECT column_name, column_type, collation_name, is_nullable = 'NO', column_default IS NOT NULL, extra, column_comment
FROM information_schema.columns WHERE {} ORDER BY ordinal_position"""
_INDEXES = "SELECT index_name, column_name, sub_part FROM information_schema.statistics WHERE {} ORDER BY seq_in_index"
_ADDITIONS = {
    "constraints": "table_constraints WHERE {0} AND constraint_type <> 'PRIMARY KEY'",
    "triggers": "triggers WHERE event_object_schema = {1} AND event_object_table = {2}",
    "partitions": "partitions WHERE {0} AND partition_name IS NOT NULL",
}
_DEPENDENTS = """
SELECT CONCAT('foreign key ', constraint_name, ' of ', constraint_schema, '.', table_name)
FROM information_schema.referential_constraints WHERE unique_constraint_schema = {0} AND referenced_table_name = {1}
AND NOT (constraint_schema = {0} AND table_name = {1}) ORDER BY 1"""
# Roles and patterns make grants hard to read. The server judges these before it finds that there is no such table.
_PROBES = {
    "SELECT": "SELECT 1 FROM {}",
    "INSERT": "INSERT INTO {} VALUES (1)",
    "UPDATE": "UPDATE {} SET n = 1",
    "DELETE": "DELETE FROM {}",
    "CREATE": "PREPARE probe FROM {creation}",
    "ALTER": "ALTER TABLE {} COMMENT ''",
    "DROP": "DROP TABLE {}",
    "CREATE TEMPORARY TABLES": "CREATE TEMPORARY TABLE {} (n int, n int)",
}
# No statement tells of this privilege without making a trigger.
_TRIGGER_GRANT = re.compile(r"GRANT (?:ALL PRIVILEGES|[A-Z_, ]*\bTRIGGER\b[A-Z_, ]*) ON (?:\*|[`\"](.+)[`\"])\.\* TO ")


class MysqlCatalog(Session, ABC):
    dialect: MysqlDialect
    _connection: Connection
    _lacking: dict[str, list[str]]
    """By database, the privileges that were found missing."""

    def has_schema(self, schema: str) -> bool:
        return bool(self.rows(f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {self._text(schema)}"))

    def markers(self, schema: str, names: Sequence[str]) -> dict[str, Marker | None]:
        chosen = f"table_schema = {self._text(schema)} AND table_name IN ({', '.join(map(self._text, names))})"
        found = self.rows(
            "SELECT table_name, column_name, column_comment FROM information_schema.columns "
            f"WHERE {chosen} AND (ordinal_position = 1 OR column_name = '{SEQUENCE}')"
        )
        comments = {table: None for table, *_ in found} | {t: text for t, name, text in found if name == SEQUENCE}
        # The server may keep the names of tables in small letters.
        shown = {name: name if name in comments or not self._folds_tables() else name.lower() for name in names}
        return {name: Marker.parse(comments[theirs]) for name, theirs in shown.items() if theirs in comments}

    def describe(self, schema: str, name: str) -> Description | None:
        chosen = self._chosen(schema, name)
        if not (found := self.rows(f"SELECT engine, table_rows FROM information_schema.tables WHERE {chosen}")):
            return None
        (engine, rows), fields, comments = found[0], [], {}
        for column, text, collation, is_required, has_default, extra, comment in self.rows(_FIELDS.format(chosen)):
            kind, comments[column] = self.dialect.type_named(text), comment
            if kind.family is Family.TEXT and (collation != self.dialect.exact_collation or kind.trims_spaces):
                kind = replace(kind, compares_loosely=True)
            is_generated = any(f"{way} GENERATED" in extra.upper() for way in ("VIRTUAL", "STORED"))
            has_default = bool(has_default) or is_generated or "auto_increment" in extra
            fields.append(Field(column, kind, bool(is_required), has_default, is_generated))
        indexes, flaw = defaultdict(list), None
        for index, column, prefix in self.rows(_INDEXES.format(chosen)):
            indexes[index].append(column or "")
            flaw = "has only a prefix of a column in its primary key" if prefix and index == "PRIMARY" else flaw
        if engine != "InnoDB":
            flaw = f"is of the {engine} engine, where InnoDB's transactions are needed" if engine else "is not a table"
        key, marker = indexes.pop("PRIMARY", []), Marker.parse(comments.get(SEQUENCE))
        return Description(schema, name, fields, key, list(indexes.values()), marker, flaw, rows or 0, NAMING.fold)

    def additions(self, described: Description) -> list[str]:
        parts = self._chosen(described.schema, described.name), *map(self._text, (described.schema, described.name))
        found = [
            what
            for what, rest in _ADDITIONS.items()
            if self.rows(f"SELECT 1 FROM information_schema.{rest.format(*parts)} LIMIT 1")
        ]
        if "triggers" not in found and not self._sees_triggers(described.schema):
            found.append("perhaps triggers, which are hidden without the TRIGGER privilege")
        return found

    def dependents(self, described: Description) -> list[str]:
        return [what for (what,) in self.rows(_DEPENDENTS.format(*map(self._text, (described.schema, described.name))))]

    def copy_grants(self, old: Description, new: Description) -> None:
        """Grants go by a table's name, as views do."""

    def problems(self) -> Iterator[Problem]:
        flavor = self._connection.flavor
        if flavor.version < ((10, 6) if flavor.is_mariadb else (8, 0, 17)):
            message = f"The server is of version {'.'.join(map(str, flavor.version))}."
            yield Problem(code="version_too_old", message=message, fix="Use MySQL 8.0.17 or MariaDB 10.6, or later.")
        [(is_read_only, has_log, log_format, flushing)] = self.rows(
            "SELECT @@read_only, @@log_bin, @@binlog_format, @@innodb_flush_log_at_trx_commit"
        )
        if is_read_only not in (0, "OFF"):
            yield Problem(code="destination_read_only", message="The server is read-only.", fix="Use a primary.")
        if has_log and log_format == "STATEMENT":
            message = "binlog_format is STATEMENT, under which InnoDB refuses writes at READ COMMITTED."
            yield Problem(
                code="binlog_format", message=message, fix="Set it to ROW.", sql="SET GLOBAL binlog_format = ROW;"
            )
        if flushing in (0, 2):
            yield Problem(
                code="commits_not_durable",
                message=f"innodb_flush_log_at_trx_commit is {flushing}, so a crash can lose committed rows.",
                fix="Set it to 1, in the server's configuration too.",
                sql="SET GLOBAL innodb_flush_log_at_trx_commit = 1;",
                severity="warning",
            )

    def privilege_problem(self, schema: str, existing: Description | None, *, alters: bool) -> Problem | None:
        if schema not in self._lacking:
            self._lacking[schema] = list(self._denied(schema))
        if not (lacking := [each for each in self._lacking[schema] if alters or each != "DROP"]):
            return None
        user, _, host = self.value("SELECT CURRENT_USER()").rpartition("@")
        account = f"{self._text(user)}@{self._text(host)}"
        return Problem(
            code="destination_privilege",
            message=f"The user lacks {', '.join(lacking)} on database {schema}.",
            fix="Run this in the destination, as an administrator, or set target.namespace to another database.",
            # All of them, since a grant on the database itself hides those that a pattern gave.
            sql=f"GRANT {', '.join(_PROBES)}, TRIGGER ON {self.dialect.name(schema)}.* TO {account};",
        )

    def _denied(self, schema: str) -> Iterator[str]:
        absent = self.dialect.name(schema, OWN_PREFIX + secrets.token_hex(8))
        creation = self._text(f"CREATE TABLE {absent} (n int PRIMARY KEY)")
        for privilege, probe in _PROBES.items():
            try:
                self.rows(probe.format(absent, creation=creation))
            except StatementError:
                continue
            except NeedsPersonError:
                yield privilege

    def _sees_triggers(self, schema: str) -> bool:
        patterns = [found[1] or "%" for (grant,) in self.rows("SHOW GRANTS") if (found := _TRIGGER_GRANT.match(grant))]
        return any(self.value(f"SELECT {self._text(schema)} LIKE {self._text(each)} ESCAPE X'5c'") for each in patterns)

    def _folds_tables(self) -> bool:
        return bool(self.value("SELECT @@lower_case_table_names"))

    def _chosen(self, schema: str, name: str) -> str:
        return f"table_schema = {self._text(schema)} AND table_name = {self._text(name)}"

    def _text(self, text: str) -> str:
        return self.dialect.literal(text)
