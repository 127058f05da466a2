"""Ours against files that Datastream itself wrote."""

import io
import json

import fastavro

from tests.support.files import events_in

_MYSQL_TABLES = {
    "mysql-backfill-all-types": """
        varchar_column varchar(20) PRIMARY KEY, tinyint_column tinyint, text_column text, date_column date,
        smallint_column smallint, mediumint_column mediumint, int_column int, bigint_column bigint,
        float_column float(10, 2), double_column double, decimal_column decimal(10, 2), datetime_column datetime,
        timestamp_column timestamp NULL, time_column time, year_column year, char_column char(10),
        tinyblob_column tinyblob, tinytext_column tinytext, blob_column blob, mediumblob_column mediumblob,
        mediumtext_column mediumtext, longblob_column longblob, longtext_column longtext,
        enum_column enum('1', '2', '3'), bool_column bool, other_bool_column bool, binary_column binary(20),
        varbinary_column varbinary(20), bit_column bit(7)
    """,
    "mysql-cdc-numbers": """
        id int PRIMARY KEY, bitty bit, booly bool, tiny tinyint, small smallint, medium mediumint, inty int, big bigint,
        floater float, doubler double, decimaler decimal(10, 2), tinyu tinyint unsigned, smallu smallint unsigned,
        mediumu mediumint unsigned, intyu int unsigned, bigu bigint unsigned
    """,
    "mysql-cdc-pk-update": """
        bool_field bool, int64_field bigint PRIMARY KEY, float64_field double, string_field varchar(255),
        bytes_field varbinary(255), timestamp_field timestamp NULL, date_field date, numeric_field decimal(38, 9),
        val int
    """,
    "mysql-cdc-users": "id int PRIMARY KEY, name varchar(200), age bigint, subscribed bit, plan char, startDate date",
}
_POSTGRESQL_TABLE = """
    integer_field int, integer_array_field int[], string_array text[], json_column json[], jsonb_column jsonb[],
    binary_content bytea, uuid_array uuid[]
"""


def schema_of(data):
    """As it is written, where fastavro's own view of it is tidied."""
    return json.loads(fastavro.reader(io.BytesIO(data)).metadata["avro.schema"])


def assert_same_schema(ours, theirs):
    ours, theirs = schema_of(ours), schema_of(theirs)
    # Datastream's later files give each column this default, and its earlier ones none.
    for field in theirs["fields"][-1]["type"]["fields"]:
        field.setdefault("default", None)
    assert ours | {"name": theirs["name"]} == theirs


def as_inserted(name, value):
    if name.endswith(("blob_column", "binary_column")) or name == "bytes_field":
        return bytes.fromhex(value)
    if name == "time_column":
        return f"{value // 3_600_000_000}:{value // 60_000_000 % 60}:{value // 1_000_000 % 60}"
    return value.replace(tzinfo=None) if hasattr(value, "tzinfo") else value


def test_mysql_tables_give_the_schemas_and_values_of_datastreams_own_files(files_rig, mysql, public_data):
    rig = files_rig(mysql)
    real = {name: (public_data / "datastream" / f"{name}.avro").read_bytes() for name in _MYSQL_TABLES}
    for name, columns in _MYSQL_TABLES.items():
        rig.sql(f"CREATE TABLE `{name}` ({columns})")
    rig.run()
    rig.sql("SET time_zone = '+00:00'")
    examples = {name: events_in(".avro", data)[0] for name, data in real.items()}
    for name, example in examples.items():
        values = [as_inserted(*member) for member in example["payload"].items()]
        rig.sql(f"INSERT INTO `{name}` VALUES ({', '.join(['%s'] * len(values))})", values)
    rig.wait()
    for name, example in examples.items():
        [(path, data)] = rig.destination.files(name).items()
        assert_same_schema(data, real[name])
        assert schema_of(data)["name"] == f"{rig.name}_{name.replace('-', '_')}"
        [event] = events_in(path, data)
        assert event["payload"] == example["payload"]
        assert (event["object"], event["read_method"]) == (f"{rig.name}_{name}", "mysql-cdc-binlog")
        assert list(map(type, event["sort_keys"][:3])) == list(map(type, example["sort_keys"]))


def test_a_postgresql_table_gives_the_schema_of_datastreams_own_file(rig, files, public_data):
    real = (public_data / "datastream" / "postgresql-cdc-arrays.avro").read_bytes()
    rig.sql(f"CREATE TABLE source_table ({_POSTGRESQL_TABLE})")
    rig.run()
    rig.sql(r"INSERT INTO source_table (binary_content) VALUES ('\xdeadbeef')")
    rig.wait()
    [(path, data)] = files.files().items()
    assert_same_schema(data, real)
    [event], [example] = events_in(path, data), events_in(".avro", real)
    assert schema_of(data)["name"] == schema_of(real)["name"]
    for field in ("object", "read_method", "payload"):
        assert event[field] == example[field]
    where = {name: event["source_metadata"][name] for name in ("tx_id", "lsn")}
    assert event["source_metadata"] == example["source_metadata"] | where
    assert list(map(type, event["sort_keys"])) == list(map(type, example["sort_keys"]))
    assert rig.value("SELECT pg_current_wal_lsn() - %s::pg_lsn", [where["lsn"]]) > 0
