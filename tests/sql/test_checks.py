"""What is wrong with a destination is said before anything is written, with its fix."""

import pytest

from tailrace.core.refusals import InvalidError
from tailrace.destinations.sql.mysql import types as mysql_types
from tailrace.destinations.sql.postgresql import types as postgresql_types
from tailrace.services.pasting import read_url, with_secrets_from_url

slow = pytest.mark.slow


def errors(report):
    return {each["code"]: each for each in report["problems"] if each["severity"] == "error"}


def into_its_own_source(rig, engine):
    """Points the destination at the source's database, by another of its names."""
    if engine == "mysql":
        rig.sql(f"GRANT ALL ON {rig.name}.* TO {rig.name}")
    own = {"host": "localhost", "username": rig.name, "password": rig.password}
    rig.tailrace.call("PATCH", rig.destination_path, own | ({"database": rig.name} if engine == "postgres" else {}))


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_pasted_url_means_a_source_unless_a_destination_is_asked_for(scheme):
    url, asked = f"{scheme}://me:secret@db/shop", f"{scheme}_destination"
    assert (read_url(url)[0], read_url(url, asked)[0]) == (scheme, asked)
    assert with_secrets_from_url(asked, {"secrets_from_url": url}) == {"password": "secret"}
    with pytest.raises(InvalidError):
        with_secrets_from_url(asked, {"secrets_from_url": "bigquery://project"})


@pytest.mark.parametrize("types", [postgresql_types, mysql_types])
def test_a_columns_type_can_hold_nothing_but_a_type(types):
    assert types.parse_type(" DECIMAL( 12 , 2 ) ").whole_digits == 10
    for text in (
        "int; DROP TABLE t",
        "text DEFAULT 1",
        "int primary key",
        "varchar(0)",
        "decimal(2,5)",
        "",
        "int(1,2)",
    ):
        with pytest.raises(ValueError, match=r"must be|has"):
            types.parse_type(text)


@pytest.mark.parametrize("naming", [postgresql_types.NAMING, mysql_types.NAMING])
def test_names_that_are_too_long_or_alike_are_given_short_ones_of_their_own(naming):
    wanted = [f"{stem * length}{end}" for stem in "xé" for length in (30, 62, 63, 200) for end in ("", "a", "A", "a_2")]
    given = naming.columns({name: name for name in wanted}, ())
    assert len({naming.fold(name) for name in given.values()}) == len(wanted)
    assert all(
        len(name.encode()) <= 63 if naming is postgresql_types.NAMING else len(name) <= 64 for name in given.values()
    )
    assert given["x" * 62 + "a"] == "x" * 62 + "a"


def test_a_stream_refuses_to_write_over_a_table_that_it_reads(sql_rig, into):
    rig = sql_rig(into, into)
    rig.application().create("t", rows=2)
    into_its_own_source(rig, into)
    rig.create(target={"table_policy": "recreate"})
    assert "destination_is_source" in rig.problems()
    rig.post("start", force=True)
    assert list(rig.trouble().values()) == ["destination_is_source"]
    assert rig.value("SELECT count(*) FROM t") == 2


@slow
def test_a_stream_does_not_copy_its_own_copies(sql_rig, into):
    rig = sql_rig(into, into)
    (app := rig.application()).create("t", rows=2)
    into_its_own_source(rig, into)
    rig.run(target={"table": "{table}_copy"})
    app.delete("t", 1)
    rig.wait()
    left_out = {name.partition(".")[2]: each["error"]["code"] for name, each in rig.objects().items() if each["error"]}
    own = ("t_copy", "_tailrace_tables", "_tailrace_tombstones", "_tailrace_buffers")
    assert left_out == dict.fromkeys(own, "replication_loop")
    assert rig.value("SELECT sum(id) FROM t_copy") == 2


@slow
def test_missing_privileges_are_named_with_the_grant_that_mends_them(rig, app, copy):
    app.create("t", rows=2)
    if copy.engine == "mysql":
        copy.sql(f"REVOKE CREATE, DELETE, CREATE TEMPORARY TABLES ON `{copy.name}%`.* FROM {copy.name}")
    else:
        copy.sql(
            f"REVOKE ALL ON DATABASE {copy.name} FROM {copy.name}; REVOKE TEMP ON DATABASE {copy.name} FROM PUBLIC"
        )
    rig.create()
    assert copy.engine == "postgresql" or "TEMPORARY" in rig.problems()["destination_privilege"]["message"]
    # PostgreSQL's schemas are looked at once the connection itself will do.
    for _ in range(2 if copy.engine == "postgresql" else 1):
        copy.sql(rig.problems()["destination_privilege"]["sql"])
    assert rig.post("validate")["valid"]
    assert not copy.tables()
    rig.post("start")
    rig.wait()
    app.delete("t", 1)
    rig.assert_equal()


@slow
def test_a_connections_test_names_a_wrong_password_and_commits_that_are_not_durable(rig, copy):
    report = rig.tailrace.call("POST", f"{rig.destination_path}/test")
    assert (report["valid"], [each["code"] for each in report["problems"]]) == (True, ["commits_not_durable"])
    rig.tailrace.call("PATCH", rig.destination_path, {"password": "not-the-password"})
    report = rig.tailrace.call("POST", f"{rig.destination_path}/test")
    assert list(errors(report)) == ["destination_refused"]
    assert "not-the-password" not in str(report) + rig.log()


@slow
def test_a_mysql_key_that_ignores_case_is_refused_with_the_ddl_that_mends_it(sql_rig):
    rig = sql_rig("mysql")
    rig.sql("CREATE TABLE t (id varchar(9) PRIMARY KEY); INSERT INTO t VALUES ('a'), ('A'), ('a ')")
    rig.destination.make("CREATE TABLE t (id varchar(9) COLLATE utf8mb4_bin PRIMARY KEY)")
    rig.create()
    rig.destination.sql(rig.problems()["destination_table_unfit"]["sql"])
    rig.post("start")
    rig.assert_equal()


@slow
def test_an_array_goes_into_a_users_json_column_only_once_its_type_says_so(sql_rig):
    rig = sql_rig("postgres")
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, tags int[]); INSERT INTO t VALUES (1, '{}'), (2, '{7}')")
    rig.destination.make("CREATE TABLE t (id int PRIMARY KEY, tags jsonb)")
    rig.create()
    assert "destination_table_unfit" in rig.problems()
    rig.patch(tables={"public.t": {"columns": {"tags": {"type": "jsonb"}}}})
    rig.post("start")
    rig.wait()
    assert rig.destination.rows("id, tags") == [(1, []), (2, [7])]


@slow
def test_a_preview_shows_a_sql_tables_rows_as_text(rig):
    rig.sql(
        "CREATE TABLE t (id int PRIMARY KEY, b bytea, note text); INSERT INTO t VALUES (1, '\\x0102', repeat('é', 999))"
    )
    rig.run()
    preview = rig.tailrace.call("POST", f"{rig.object_path('t')}/destination/preview")
    [(key, data, note, op, *_)] = preview["rows"]
    assert (preview["columns"][:3], key, data[2:], note, op) == (
        ["id", "b", "note"],
        "1",
        "0102",
        "é" * 500 + "…",
        "read",
    )


@slow
def test_a_type_that_would_round_or_cut_unseen_is_refused(sql_rig):
    rig = sql_rig("postgres")
    pairs = [("numeric[]", "numeric(5,1)[]"), ("timetz", "timetz(0)"), ("interval", "interval day"), ("text", "name")]
    for number, (ours, theirs) in enumerate([*pairs, ("varchar(2)[]", "varchar(2)[]")]):
        rig.sql(f"CREATE TABLE t{number} (id int PRIMARY KEY, c {ours})")
        rig.destination.make(f"CREATE TABLE t{number} (id int PRIMARY KEY, c {theirs})")
    rig.sql("CREATE TABLE chosen (id int PRIMARY KEY, c text[])")
    rig.create(tables={"public.chosen": {"columns": {"c": {"type": "varchar(2)[]"}}}})
    found = {each["object"]: each["code"] for each in rig.post("validate")["problems"] if each["object"]}
    assert found == {"public.chosen": "target_unfit"} | {f"public.t{n}": "destination_table_unfit" for n in range(4)}


@slow
def test_validation_refuses_more_text_columns_than_innodb_takes(sql_rig):
    rig = sql_rig("mysql")
    rig.application().create("t", columns={f"c{n}": "text" for n in range(250)})
    rig.create()
    assert "Exclude some columns" in rig.problems()["target_unfit"]["fix"]
