"""What PostgreSQL's catalogue says of the destination's tables."""

from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tailrace.core.errors import Problem
from tailrace.destinations.sql.catalog import Description, Field, Marker
from tailrace.destinations.sql.names import SEQUENCE
from tailrace.destinations.sql.session import Session

MARKER_OF = (
    f"(SELECT col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = {{}} AND attname = '{SEQUENCE}')"
)
_RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_TABLE = f"""
SELECT c.oid, c.relkind, c.relpersistence, c.reltuples::bigint, {MARKER_OF.format("c.oid")}
FROM {_RELATIONS} WHERE n.nspname = {{}} AND c.relname = {{}}"""
_FIELDS = """
SELECT a.attname, format_type(b.oid, b.modifier), format_type(b.oid, -1), a.attnotnull,
       a.atthasdef OR a.attidentity <> '', a.attgenerated <> '', coalesce(NOT k.collisdeterministic, false)
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation k ON k.oid = a.attcollation,
LATERAL (SELECT coalesce(nullif(t.typbasetype, 0), t.oid) AS oid, greatest(t.typtypmod, a.atttypmod) AS modifier) b
WHERE a.attrelid = {} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
_INDEXES = """
SELECT indisprimary, indimmediate, ARRAY(
    SELECT a.attname::text FROM unnest(indkey::int2[]) WITH ORDINALITY k (number, place)
    JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = k.number WHERE k.place <= indnkeyatts ORDER BY k.place)
FROM pg_index WHERE indrelid = {}"""
_ADDITIONS = {
    "constraints": "SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype NOT IN ('p', 'n')",
    "triggers": "SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal",
    "row policies": "SELECT WHERE c.relrowsecurity",
    "grants on columns": "SELECT FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL",
    "partitions": "SELECT WHERE c.relkind = 'p'",
    "publications": "SELECT FROM pg_publication_rel WHERE prrelid = c.oid",
}
_DEPENDENTS = """
SELECT DISTINCT 'view ' || r.ev_class::regclass FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = {0}::regclass
UNION SELECT format('foreign key %I of %s', conname, conrelid::regclass) FROM pg_constraint
WHERE confrelid = {0}::regclass AND conrelid <> confrelid ORDER BY 1"""
# Without its row policies, the new table would show their rows to all who may read.
_GRANTS = """
SELECT a.privilege_type, CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, a.is_grantable
FROM pg_class c, aclexplode(c.relacl) a
WHERE c.oid = {}::regclass AND a.grantee <> c.relowner AND NOT c.relrowsecurity"""
_SERVER = """
SELECT current_setting('server_version_num')::int, current_setting('transaction_read_only')::bool,
       current_setting('server_encoding'), current_setting('fsync')::bool,
       has_database_privilege(current_database(), 'TEMPORARY')"""
_ROW_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE")


class PostgresCatalog(Session, ABC):
    def has_schema(self, schema: str) -> bool:
        return bool(self.rows(f"SELECT 1 FROM pg_namespace WHERE nspname = {self.dialect.literal(schema)}"))

    def markers(self, schema: str, names: Sequence[str]) -> dict[str, Marker | None]:
        text = self.dialect.literal
        found = self.rows(
            f"SELECT c.relname, {MARKER_OF.format('c.oid')} FROM {_RELATIONS} "
            f"WHERE n.nspname = {text(schema)} AND c.relname IN ({', '.join(map(text, names))})"
        )
        return {name: Marker.parse(comment) for name, comment in found}

    def describe(self, schema: str, name: str) -> Description | None:
        dialect = self.dialect
        if not (found := self.rows(_TABLE.format(dialect.literal(schema), dialect.literal(name)))):
            return None
        [(oid, kind, persistence, rows, comment)] = found
        fields = []
        for column, text, unsized, *flags, is_loose in self.rows(_FIELDS.format(oid)):
            named = dialect.type_named(text)
            fields.append(
                Field(
                    column, replace(named, unsized=unsized, compares_loosely=named.compares_loosely or is_loose), *flags
                )
            )
        indexes = self.rows(_INDEXES.format(oid))
        flaws = {
            "is not a table": kind not in "rp",
            "is unlogged, so a crash would empty it": persistence != "p",
            "has a deferrable primary key": any(is_primary and not at_once for is_primary, at_once, _ in indexes),
        }
        return Description(
            schema,
            name,
            fields,
            primary_key=next((columns for is_primary, _, columns in indexes if is_primary), []),
            indexes=[columns for is_primary, _, columns in indexes if not is_primary],
            marker=Marker.parse(comment),
            flaw=next((flaw for flaw, applies in flaws.items() if applies), None),
            estimated_rows=max(0, rows),
            fold=str,
        )

    def additions(self, described: Description) -> list[str]:
        tests = ", ".join(f"EXISTS ({query})" for query in _ADDITIONS.values())
        [found] = self.rows(f"SELECT {tests} FROM pg_class c WHERE c.oid = {self._named(described)}::regclass")
        return [what for what, is_there in zip(_ADDITIONS, found, strict=True) if is_there]

    def dependents(self, described: Description) -> list[str]:
        return [what for (what,) in self.rows(_DEPENDENTS.format(self._named(described)))]

    def copy_grants(self, old: Description, new: Description) -> None:
        for privilege, role, is_grantable in self.rows(_GRANTS.format(self._named(old))):
            self.rows(f"GRANT {privilege} ON {self.dialect.table(new)} TO {role}{' WITH GRANT OPTION' * is_grantable}")

    def problems(self) -> Iterator[Problem]:
        [(version, is_read_only, encoding, syncs, may_stage)] = self.rows(_SERVER)
        if version < 130_000:
            message = f"The server is of version {version // 10_000}."
            yield Problem(code="version_too_old", message=message, fix="Use PostgreSQL 13 or later.")
        if is_read_only:
            message = "The server is a standby, or the role's transactions are read-only."
            yield Problem(
                code="destination_read_only", message=message, fix="Use a primary, and a role that may write."
            )
        if encoding != "UTF8":
            message = f"The database's encoding is {encoding}, which cannot hold all text."
            yield Problem(code="database_encoding", message=message, fix="Use a database whose encoding is UTF8.")
        if not may_stage:
            yield self._lacking("make temporary tables", "GRANT TEMPORARY ON DATABASE {database} TO {role};")
        if not syncs:
            message = "fsync is off, so a crash of the server's machine can lose rows that it has acknowledged."
            fix, sql = "Turn it on.", "ALTER SYSTEM SET fsync = on;\nSELECT pg_reload_conf();"
            yield Problem(code="commits_not_durable", message=message, fix=fix, sql=sql, severity="warning")

    def privilege_problem(self, schema: str, existing: Description | None, *, alters: bool) -> Problem | None:
        dialect = self.dialect
        if not self.has_schema(schema):
            if self.value("SELECT has_database_privilege(current_database(), 'CREATE')"):
                return None
            return self._lacking(f"create schema {schema}", "CREATE SCHEMA {on} AUTHORIZATION {role};", schema)
        if not all(
            self.value(f"SELECT has_schema_privilege({dialect.literal(schema)}, '{each}')")
            for each in ("USAGE", "CREATE")
        ):
            return self._lacking(f"create tables in {schema}", "GRANT USAGE, CREATE ON SCHEMA {on} TO {role};", schema)
        if existing is None:
            return None
        name, parts = self._named(existing), (schema, existing.name)
        if alters and not self.value(
            f"SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = {name}::regclass"
        ):
            return self._lacking(f"alter {'.'.join(parts)}", "ALTER TABLE {on} OWNER TO {role};", *parts)
        if not self.value("SELECT " + " AND ".join(f"has_table_privilege({name}, '{p}')" for p in _ROW_PRIVILEGES)):
            grant = f"GRANT {', '.join(_ROW_PRIVILEGES)} ON {{on}} TO {{role}};"
            return self._lacking(f"read and write {'.'.join(parts)}", grant, *parts)
        return None

    def _lacking(self, what: str, sql: str, *on: str) -> Problem:
        [(role, database)] = self.rows("SELECT quote_ident(current_user), quote_ident(current_database())")
        return Problem(
            code="destination_privilege",
            message=f"The role may not {what}.",
            fix="Run this in the destination, as an administrator.",
            sql=sql.format(role=role, database=database, on=self.dialect.name(*on)),
        )

    def _named(self, described: Description) -> str:
        return self.dialect.literal(self.dialect.table(described))
