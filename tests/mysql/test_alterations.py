"""Random DDL, with the server as the oracle for what it makes of a table."""

from collections import Counter
from itertools import count
from random import Random

import pymysql
import pytest

from tailrace.sources.mysql.sql.alterations import altered, read_table
from tailrace.sources.mysql.sql.statements import read_statement
from tailrace.sources.mysql.sql.tokens import Dialect, UnreadableError

TYPES = (
    *("int", "INTEGER(11) UNSIGNED", "int8", "tinyint(1)", "BOOLEAN", "middleint", "smallint zerofill", "year"),
    *("dec", "numeric(7)", "FIXED(9, 2)", "decimal(20,1) unsigned", "float", "float(30)", "real", "double precision"),
    *("char", "char(9) BINARY", "character varying(3)", "nvarchar(20)", "varchar(40) CHARSET latin1", "char(7) ascii"),
    *("varchar(9) COLLATE utf8mb4_bin", "char(6) CHARACTER SET binary", "long varchar", "text(70)", "mediumtext"),
    *("binary(12)", "varbinary(30)", "blob", "bit", "bit(9)", "datetime", "datetime(3)", "time(2)", "date", "json"),
    *("enum('1', '2 ', 'it''s', \"q\")", "enum('2', '1')", "set('1','2')", "ENUM('1','2') CHARSET latin1"),
)
CLAUSES = ("", "", "", "NULL", "NOT NULL", "DEFAULT NULL", "DEFAULT 1", "COMMENT 'first, after'", "/*!50600 UNIQUE */")
WHOLE = (
    *("DEFAULT CHARSET = latin1", "CHARACTER SET utf8mb4", "CONVERT TO CHARACTER SET utf8mb4", "ENGINE InnoDB"),
    *("CONVERT TO CHARSET latin1", "COMMENT = 'add, drop'", "ALGORITHM = COPY", "AUTO_INCREMENT 5"),
)


def command(random, names, fresh):
    old, new = random.choice(names), random.choice(["c{}", "`first {}`", "é{}"]).format(next(fresh))
    place = random.choice(["", "", "FIRST", f"AFTER {random.choice(names)}"])
    definition = f"{random.choice(TYPES)} {random.choice(CLAUSES)}"
    return random.choice(
        [
            f"ADD {random.choice(['', 'COLUMN'])} {new} {definition} {place}",
            f"add ({new} {definition}, d{next(fresh)} int)",
            f"MODIFY {old} {definition} {place}",
            f"MODIFY COLUMN {old} {definition} -- why\n",
            f"CHANGE {old} {new} {definition} {place}",
            f"RENAME COLUMN {old} TO {new}",
            f"DROP {old}",
            f"ADD UNIQUE KEY ({old})",
            f"ADD INDEX ({old}, id)",
            f"ALTER {old} DROP DEFAULT",
            random.choice(WHOLE),
        ]
    )


def values_by_column(rig, shape):
    rows = {each.number: rig.sql(f"SELECT `{each.name}` FROM t ORDER BY id") for each in shape.columns}
    return {number: [value for (value,) in found] for number, found in rows.items()}


def keys_of(shape):
    return sorted(sorted(each.name for each in shape.columns_of(key)) for key in shape.keys)


@pytest.mark.slow
def test_ddl_gives_the_columns_that_the_server_has_and_says_whose_values_it_has_changed(rig, full_size):
    random, fresh, outcomes = Random(1), count(), Counter()

    def catalogued():
        return read_table(rig.sql("SHOW CREATE TABLE t")[0][1], rig.name, Dialect(rig.is_mariadb))

    for step in range(5000 if full_size else 300):
        if step % 15 == 0:
            rig.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, a decimal(5, 2), b varchar(9), c int)")
            rig.sql("INSERT INTO t VALUES (1, 1.55, '1', 300), (2, NULL, 'é ', -2)")
            shape = catalogued()
        names = [f"`{column.name}`" for column in shape.columns if column.name != "id"] or ["gone"]
        text = f"ALTER TABLE t {', '.join(command(random, names, fresh) for _ in range(random.randint(1, 3)))}"
        dialect, before = Dialect(rig.is_mariadb, is_strict=random.random() < 0.5), values_by_column(rig, shape)
        try:
            rig.sql(f"SET sql_mode = '{'STRICT_ALL_TABLES' * dialect.is_strict}'; {text}")
        except pymysql.MySQLError:
            continue
        try:
            commands = read_statement(text, rig.name, dialect, lambda name: name).commands
            new = altered(shape, commands, rig.name, dialect, ignores=False)
        except UnreadableError:
            outcomes["not understood"] += 1
            shape = catalogued()
            continue
        assert new.reads_like(real := catalogued()), text
        assert [each.is_required for each in new.columns] == [each.is_required for each in real.columns], text
        assert keys_of(new) == keys_of(real), text
        after = values_by_column(rig, new)
        changed = {number for number, values in after.items() if values != before.get(number, [None, None])}
        assert changed <= {each.column for each in new.unlogged}, text
        outcomes["understood"] += 1
        shape = new
    assert outcomes["understood"] > max(100, 20 * outcomes["not understood"])
