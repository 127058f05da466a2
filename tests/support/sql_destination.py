"""A PostgreSQL or MySQL server as a rig's destination: `new_rig(destination=sql_destination(server))`."""

import secrets
from contextlib import ExitStack, closing, suppress

import psycopg
import pymysql

from tailrace.sandbox.postgresql import PostgresServer
from tests.support import sql_rows
from tests.support.mysql_rig import Session


def sql_destination(server):
    return (PostgresDestination if isinstance(server, PostgresServer) else MysqlDestination)(server)


class _SqlDestination:
    """Its user has only what the manual asks for. `sql` runs as the superuser, where the tables need no prefix."""

    def __init__(self, server):
        self.server = server
        self.name, self.password = f"d{secrets.token_hex(5)}", secrets.token_hex(12)
        self._stack = ExitStack()

    def open(self, rig):
        self.rig = rig
        fields = self._create()
        self.reconnect()
        return {
            "host": "127.0.0.1",
            "port": self.server.port,
            "username": self.name,
            "password": self.password,
            **fields,
        }

    def close(self):
        self._stack.close()
        with suppress(psycopg.OperationalError, pymysql.Error):
            self._drop()
        assert self.password not in self.rig.log()

    def reconnect(self):
        self.db = self.connect()

    def target(self, **settings):
        return {"namespace": self.namespace, **settings}

    def value(self, query):
        return next((row[0] for row in self.sql(query)), None)

    def rows(self, columns, table="t"):
        return self.sql(f"SELECT {columns} FROM {table} ORDER BY 1")

    def tables(self):
        """Less Tailrace's own."""
        found = self.sql(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{self.namespace}'")
        return {name for (name,) in found if not name.startswith("_tailrace_")}

    def types(self, table="t"):
        """Less those of Tailrace's own columns."""
        with self.reader() as reader:
            found = reader.columns(self.namespace, table)
        return {name: column.declared for name, column in found.items() if not name.startswith("_tailrace_")}

    def both_sides(self, item, without):
        with sql_rows.reader(self.rig.server, self.rig.name) as source, self.reader() as copy:
            return sql_rows.both_sides(source, copy, item, without)

    def reader(self):
        return sql_rows.reader(self.server, self.name)


class PostgresDestination(_SqlDestination):
    engine, namespace = "postgresql", "replica"

    def _create(self):
        with self.server.connect() as admin:
            if admin.info.server_version >= 160000:
                admin.execute("SET scram_iterations = 1")
            admin.execute(f"CREATE ROLE {self.name} LOGIN PASSWORD '{self.password}'")
            admin.execute(f"CREATE DATABASE {self.name}")
            admin.execute(f"GRANT CREATE ON DATABASE {self.name} TO {self.name}")
        return {"type": "postgresql_destination", "database": self.name}

    def _drop(self):
        with self.server.connect() as admin:
            admin.execute("SET statement_timeout = '10s'; SET synchronous_commit = off")
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")

    def connect(self):
        connection = self._stack.enter_context(closing(self.server.connect(self.name)))
        connection.execute(f"SET search_path = {self.namespace}")
        return connection

    def sql(self, statements):
        cursor = self.db.execute(statements)
        return cursor.fetchall() if cursor.description else []

    def make(self, statements):
        """As the stream's user would, who then owns what they make."""
        self.sql(f"SET ROLE {self.name}; CREATE SCHEMA IF NOT EXISTS {self.namespace}; {statements}; RESET ROLE")

    def cut_connections(self):
        return self.value(
            f"SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = '{self.name}'"
        )

    def lock_waits(self):
        return self.value(
            f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{self.name}' AND wait_event_type = 'Lock'"
        )


class MysqlDestination(_SqlDestination):
    engine = "mysql"

    @property
    def namespace(self):
        return self.name

    def _create(self):
        with closing(Session(self.server)) as admin:
            admin.execute(f"""
                CREATE DATABASE {self.name}; CREATE USER {self.name} IDENTIFIED BY '{self.password}';
                GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER, CREATE TEMPORARY TABLES
                ON `{self.name}%`.* TO {self.name}""")
        return {"type": "mysql_destination"}

    def _drop(self):
        with closing(Session(self.server)) as admin:
            admin.execute(f"SET lock_wait_timeout = 2, innodb_lock_wait_timeout = 2; DROP DATABASE {self.name}")

    def connect(self):
        return self._stack.enter_context(closing(Session(self.server, self.name)))

    def sql(self, statements):
        return self.db.execute(statements)

    make = sql

    def cut_connections(self):
        found = self.sql(f"SELECT id FROM information_schema.processlist WHERE user = '{self.name}'")
        for (number,) in found:
            with suppress(pymysql.OperationalError):
                self.sql(f"KILL {number}")
        return len(found)

    def lock_waits(self):
        return int(self.sql("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")[0][1])
