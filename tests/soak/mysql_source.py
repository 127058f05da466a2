from tests.soak.source import APPENDED, KEYS, MERGED, Source

_COLUMNS = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_schema = DATABASE() AND table_name = %s AND column_name NOT REGEXP '^(id|shard|body|wide)' ORDER BY 1
"""
_PARTITIONS = """
SELECT partition_name FROM information_schema.partitions
WHERE table_schema = DATABASE() AND table_name = 'parts' AND partition_name <> 'p0' ORDER BY 1
"""
_KEY_SIZE = """
SELECT COUNT(*) FROM information_schema.statistics
WHERE table_schema = DATABASE() AND table_name = %s AND index_name = 'PRIMARY'
"""


class MysqlSource(Source):
    values = dict.fromkeys(("int", "bigint", "varchar"), "FLOOR(RAND() * 1000)") | {"decimal": "ROUND(RAND() * 999, 2)"}
    large_value = "REPEAT(RAND(), 400)"
    _types = {"int": "int", "bigint": "bigint", "varchar": "varchar(30)", "decimal": "decimal(12, 2)"}

    def create(self):
        for table in (*MERGED[:-1], APPENDED):
            self._create(table)
        self._create("parts", "PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (1000))")

    def truncate(self):
        table = self._random.choice((*MERGED, APPENDED, "p0"))
        self._rig.sql("ALTER TABLE parts TRUNCATE PARTITION p0" if table == "p0" else f"TRUNCATE {table}")
        self._rig.sql(self._insert("parts" if table == "p0" else table, 1, self._random.randint(0, 150)))

    @property
    def ddl(self):
        return super().ddl | {"swap_table": self.swap_table}

    def add_column(self, default=""):
        kind, place = self._random.choice(list(self._types.values())), self._random.choice(["", "FIRST", "AFTER id"])
        self._alter(self._table(), f"ADD c{next(self._numbers)} {kind} {default} {place}")

    def add_column_with_default(self):
        self.add_column("DEFAULT '7'")

    def rename_column(self):
        table, (column, kind) = self._column()
        self._alter(table, f"CHANGE {column} c{next(self._numbers)} {self._types[kind]}")

    def retype_column(self):
        table, (column, old) = self._column()
        self._leniently(
            table, f"MODIFY {column} {self._random.choice([t for k, t in self._types.items() if k != old])}"
        )

    def recompute_column(self):
        table, (column, kind) = self._column()
        self._leniently(table, f"MODIFY {column} {self._types[kind]} NOT NULL DEFAULT '0'")

    def change_key(self):
        table = self._random.choice(MERGED)
        key = "id, shard" if self._rig.value(_KEY_SIZE, [table]) == 1 else "id"
        self._alter(table, f"DROP PRIMARY KEY, ADD PRIMARY KEY ({key})")

    def swap_table(self):
        table = self._random.choice(MERGED[:-1])
        self._rig.sql(f"""
            CREATE TABLE _{table}_gho LIKE {table}; INSERT INTO _{table}_gho SELECT * FROM {table};
            ALTER TABLE _{table}_gho ADD c{next(self._numbers)} int DEFAULT 3 FIRST;
            RENAME TABLE {table} TO _{table}_del, _{table}_gho TO {table}; DROP TABLE _{table}_del""")

    def attach_partition(self):
        first = 1000 * next(self._numbers)
        self._alter("parts", f"ADD PARTITION (PARTITION p{first} VALUES LESS THAN ({first + 1000}))")
        self._rig.sql("CREATE TABLE _parts_new LIKE parts; ALTER TABLE _parts_new REMOVE PARTITIONING")
        self._rig.sql(self._insert("_parts_new", first, 50))
        # A table with columns that were added in place cannot be exchanged.
        self._rig.sql("ALTER TABLE parts FORCE; ALTER TABLE _parts_new FORCE")
        self._alter("parts", f"EXCHANGE PARTITION p{first} WITH TABLE _parts_new; DROP TABLE _parts_new")

    def drop_partition(self):
        if not self._rig.sql(_PARTITIONS):
            self.attach_partition()
        self._alter("parts", f"DROP PARTITION {self._random.choice(self._rig.sql(_PARTITIONS))[0]}")

    def _create(self, table, options=""):
        columns = "id int PRIMARY KEY, shard int NOT NULL DEFAULT 0, body text, a int, b varchar(30)"
        self._rig.sql(f"CREATE TABLE {table} ({columns}) {options}")
        self._rig.sql(self._insert(table, self._random.randint(1, 50), KEYS // 2))

    def _transaction(self, statements):
        """At times as XA, compressed, or with its large values left out of the log."""
        image = self._writes.choice(["FULL", "FULL", "NOBLOB"])
        ends = ("BEGIN", "COMMIT"), ("XA START 'x'", "XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
        [(begin, commit)] = self._writes.choices(ends, [5, 1])
        if self._rig.is_mysql(8, 0, 20):
            self._rig.sql(f"SET binlog_transaction_compression = {self._writes.randint(0, 1)}")
        self._rig.sql(f"SET binlog_row_image = {'FULL' if APPENDED in statements else image}")
        self._rig.sql(f"{begin}; {statements}; {commit}; SET binlog_row_image = FULL")

    def _insert(self, table, first, rows):
        columns = dict(self._columns(table))
        values, series = ", ".join(map(self.values.get, columns.values())), self._rig.series(first, first + rows - 1)
        return f"INSERT IGNORE INTO {table} (id, {', '.join(columns)}) SELECT n, {values} FROM {series}"

    def _leniently(self, table, action):
        self._rig.sql(f"SET sql_mode = ''; ALTER TABLE {table} {action}; SET sql_mode = DEFAULT")

    def _columns(self, table):
        return self._rig.sql(_COLUMNS, [table])
