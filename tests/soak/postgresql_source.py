from tests.soak.source import APPENDED, KEYS, MERGED, Source

_VALUES = {
    "integer": "(random() * 1000)::int",
    "bigint": "(random() * 1000)::int",
    "numeric": "round((random() * 1000)::numeric, 2)",
    "text": "(random() * 1000)::int::text",
}
_COLUMNS = """
SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attname !~ '^(id|shard|body|wide)'
ORDER BY attnum
"""
_PARTITIONS = "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'parts'::regclass ORDER BY 1"


class PostgresSource(Source):
    values = _VALUES
    large_value = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 200))"

    def create(self):
        for table in (*MERGED[:-1], APPENDED):
            self._create(table)
        self._rig.sql(f"""
            CREATE SCHEMA staging;
            CREATE TABLE parts (id int PRIMARY KEY, shard int NOT NULL DEFAULT 0, body text, a int, b text)
            PARTITION BY RANGE (id);
            CREATE TABLE parts_0 PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (1000);
            INSERT INTO parts (id, a) SELECT n, n FROM generate_series(1, {KEYS}, 2) n;
            ALTER TABLE {APPENDED} REPLICA IDENTITY FULL""")

    def truncate(self):
        table = self._random.choice((*MERGED, APPENDED, "parts_0"))
        self._rig.sql(f"TRUNCATE {table}; {self._insert(table, 1, self._random.randint(0, 150))}")

    def add_column(self, default=""):
        self._alter(self._table(), f"ADD c{next(self._numbers)} {self._random.choice(list(_VALUES))} {default}")

    def add_column_with_default(self):
        self.add_column(self._random.choice(["DEFAULT '7'", "DEFAULT (random() * 9)::int"]))

    def rename_column(self):
        table, (column, _) = self._column()
        self._alter(table, f"RENAME {column} TO c{next(self._numbers)}")

    def retype_column(self):
        table, (column, old) = self._column()
        new = self._random.choice([each for each in _VALUES if each != old])
        self._alter(table, f"ALTER {column} DROP DEFAULT, ALTER {column} TYPE {new} USING {column}::numeric::{new}")

    def recompute_column(self):
        table, (column, kind) = self._column()
        self._alter(table, f"ALTER {column} TYPE {kind} USING ({column}::numeric + 1)::{kind}")

    def change_key(self):
        table = self._random.choice(MERGED)
        size = self._rig.value(f"SELECT indnkeyatts FROM pg_index WHERE indexrelid = '{table}_pkey'::regclass")
        self._alter(table, f"DROP CONSTRAINT {table}_pkey, ADD PRIMARY KEY ({'id, shard' if size == 1 else 'id'})")

    def attach_partition(self):
        first = 1000 * next(self._numbers)
        name = f"parts_{first}"
        self._rig.sql(f"CREATE TABLE staging.{name} (LIKE parts INCLUDING DEFAULTS)")
        self._rig.sql(self._insert(f"staging.{name}", first, 50))
        self._alter("parts", f"ATTACH PARTITION staging.{name} FOR VALUES FROM ({first}) TO ({first + 1000})")

    def drop_partition(self):
        if not self._extra_partitions():
            self.attach_partition()
        self._rig.sql(f"DROP TABLE {self._random.choice(self._extra_partitions())}")

    def _create(self, table):
        self._rig.sql(f"""
            CREATE TABLE {table} (id int PRIMARY KEY, shard int NOT NULL DEFAULT 0, body text, a int, b text);
            ALTER TABLE {table} ALTER body SET STORAGE EXTERNAL""")
        self._rig.sql(self._insert(table, self._random.randint(1, 50), KEYS // 2))

    def _transaction(self, statements):
        self._rig.sql(statements)

    def _insert(self, table, first, rows):
        columns = dict(self._columns(table))
        values = ", ".join(_VALUES[kind] for kind in columns.values())
        series = f"generate_series({first}, {first + rows - 1}) n"
        return f"INSERT INTO {table} (id, {', '.join(columns)}) SELECT n, {values} FROM {series} ON CONFLICT DO NOTHING"

    def _columns(self, table):
        return self._rig.sql(_COLUMNS, [table]).fetchall()

    def _extra_partitions(self):
        return [name for (name,) in self._rig.sql(_PARTITIONS) if name != "parts_0"]
