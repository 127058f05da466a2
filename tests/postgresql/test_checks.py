"""Problems are found before a stream starts, and the SQL that comes with each one fixes it."""

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1);"


def apply_fix(rig, problem):
    for statement in problem["sql"].splitlines():
        rig.admin.execute(statement)


def test_every_problem_comes_at_once_with_sql_that_fixes_it(new_rig, own_postgres):
    postgres = own_postgres(wal_level="replica")
    rig = new_rig(server=postgres)
    rig.admin.execute(f"ALTER ROLE {rig.name} NOREPLICATION; ALTER DATABASE {rig.name} OWNER TO postgres")
    rig.admin.execute(f"{TABLE} ALTER TABLE t OWNER TO {rig.name}; REVOKE SELECT ON t FROM {rig.name}")
    rig.create()
    problems = rig.problems()
    assert {code: (problem["severity"], problem["restarts_server"]) for code, problem in problems.items()} == {
        "wal_level": ("error", True),
        "replication_privilege": ("error", False),
        "create_privilege": ("error", False),
        "no_tables": ("error", False),
        "table_not_readable": ("warning", False),
        "wal_retention_unlimited": ("warning", False),
    }
    assert "= '50GB'" in problems["wal_retention_unlimited"]["sql"]
    assert rig.tailrace.refusal("POST", f"{rig.path}/start")["code"] == "validation_failed"
    assert rig.stream()["state"] == "not_started"

    for problem in problems.values():
        if problem["sql"]:
            apply_fix(rig, problem)
    postgres.crash()
    postgres.start()
    rig.reconnect()
    assert rig.problems() == {}
    rig.post("start")
    rig.assert_equal()


def test_a_managed_service_gets_its_flag_instead_of_sql(new_rig, own_postgres):
    rig = new_rig(server=own_postgres(wal_level="replica"))
    rig.admin.execute(f"ALTER ROLE {rig.name} NOREPLICATION")
    for role, service, flag, grant in (
        ("rds_superuser", "RDS", "rds.logical_replication to 1 in the parameter group", "GRANT rds_replication"),
        ("cloudsqlsuperuser", "Cloud SQL", "cloudsql.logical_decoding to on", "ALTER ROLE"),
        ("alloydbsuperuser", "AlloyDB", "alloydb.logical_decoding to on", "ALTER ROLE"),
    ):
        rig.admin.execute(f"CREATE ROLE {role}")
        found = {p["code"]: p for p in rig.tailrace.call("POST", f"{rig.source_path}/test")["problems"]}
        level, limit = found["wal_level"], found["wal_retention_unlimited"]
        assert level["fix"].startswith(f"On {service}, set {flag}")
        assert "51200 (megabytes)" in limit["fix"]
        assert (level["sql"], level["restarts_server"], limit["sql"], limit["restarts_server"]) == (
            None,
            True,
            None,
            False,
        )
        assert found["replication_privilege"]["sql"].startswith(grant)


def test_a_server_that_would_wait_for_us_or_has_no_slot_left_is_refused(new_rig, own_postgres):
    settings = {"synchronous_standby_names": "*", "synchronous_commit": "local", "max_replication_slots": "1"}
    rig = new_rig(server=own_postgres(**settings))
    rig.sql(TABLE)
    rig.sql("SELECT pg_create_physical_replication_slot('taken')")
    rig.create()
    assert {"synchronous_standby", "no_free_slot"} <= set(rig.problems())


@pytest.mark.parametrize(
    ("change", "code", "fix"),
    [
        ({"password": "wrong-secret"}, "source_refused", "password"),
        ({"database": "absent"}, "source_refused", "database"),
        ({"ssl_mode": "require"}, "source_refused", "TLS"),
    ],
)
def test_a_connection_that_fails_says_what_to_correct(rig, change, code, fix):
    rig.tailrace.call("PATCH", rig.source_path, {"password": rig.password} | change)
    report = rig.tailrace.call("POST", f"{rig.source_path}/test")
    [problem] = report["problems"]
    assert (report["valid"], problem["code"], fix in problem["fix"]) == (False, code, True)
    assert "wrong-secret" not in str(report) + rig.log()


def test_a_keyless_table_is_published_for_inserts_only_so_its_updates_still_work(rig):
    rig.sql("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
    rig.run()
    rig.sql("INSERT INTO t VALUES (2)")
    rig.assert_equal()
    assert rig.sql("UPDATE t SET n = n + 1").rowcount == rig.sql("DELETE FROM t").rowcount == 2
    [advice] = [warning for warning in rig.object("t")["warnings"] if warning["code"] == "inserts_only"]
    assert rig.warnings() == {"public.t": ["inserts_only"]}

    apply_fix(rig, advice)
    assert "inserts_only" not in rig.warnings().get("public.t", [])
    rig.sql("INSERT INTO t VALUES (5); DELETE FROM t")
    rig.wait()
    assert rig.query("SELECT n FROM {dataset}.t WHERE _tailrace.op = 'delete'") == [(5,)]


def test_a_keyless_table_can_be_left_out_instead(rig):
    rig.sql(TABLE + "CREATE TABLE keyless (n int)")
    rig.run(source_options={"keyless_tables": "leave_out"})
    assert rig.object("keyless")["error"]["code"] == "no_replica_identity"
    assert rig.value("SELECT array_agg(tablename::text) FROM pg_publication_tables") == ["t"]


@pytest.mark.parametrize(
    "table",
    [
        "CREATE TABLE u (id int PRIMARY KEY, n int); ALTER TABLE u REPLICA IDENTITY NOTHING",
        "CREATE TABLE u (id int PRIMARY KEY DEFERRABLE, n int)",
        "CREATE TABLE u (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF u DEFAULT;"
        "ALTER TABLE part REPLICA IDENTITY NOTHING",
        "CREATE UNLOGGED TABLE u (id int PRIMARY KEY, n int)",
    ],
    ids=["no identity", "deferrable key", "partition with no identity", "unlogged"],
)
def test_a_table_that_is_unsafe_to_publish_is_left_out_until_its_fix_is_applied(rig, table):
    rig.sql(f"{TABLE} {table}; INSERT INTO u VALUES (1, 1), (2, 2)")
    rig.run()
    assert rig.sql("UPDATE u SET n = 5").rowcount == 2
    left_out = rig.object("u")
    assert (left_out["state"], left_out["backfill"]["state"]) == ("left_out", "unsupported")
    apply_fix(rig, left_out["error"])
    rig.wait()
    rig.sql("DELETE FROM u WHERE id = 1")
    rig.assert_equal("u")


def test_an_identity_that_lacks_the_primary_key_is_refused(rig):
    rig.sql(TABLE + "CREATE TABLE u (id int PRIMARY KEY, code text NOT NULL UNIQUE)")
    rig.sql("ALTER TABLE u REPLICA IDENTITY USING INDEX u_code_key")
    rig.run()
    error = rig.object("u")["error"]
    assert (error["code"], error["sql"]) == (
        "replica_identity_lacks_key",
        "ALTER TABLE public.u REPLICA IDENTITY DEFAULT;",
    )


def test_generated_columns_do_not_make_the_applications_updates_fail(new_rig, own_postgres):
    rig = new_rig(server=own_postgres(version=18))
    for name, key in (("stored", ""), ("virtual", ""), ("keyed", "PRIMARY KEY")):
        kind = "STORED" if name == "stored" else "VIRTUAL"
        rig.sql(f"CREATE TABLE {name}_t (id int {key}, n int, twice int GENERATED ALWAYS AS (n * 2) {kind})")
        rig.sql(f"INSERT INTO {name}_t VALUES (1, 1)")
    rig.sql("ALTER TABLE stored_t REPLICA IDENTITY FULL; ALTER TABLE virtual_t REPLICA IDENTITY FULL")
    rig.run()
    for name in ("stored", "virtual", "keyed"):
        assert rig.sql(f"UPDATE {name}_t SET n = 5").rowcount == 1
    rig.assert_equal("keyed_t")
    assert rig.query("SELECT twice FROM {dataset}.stored_t ORDER BY 1") == [(2,), (10,)]
    advice = {warning["code"]: warning for warning in rig.object("virtual_t")["warnings"]}
    assert (advice["inserts_only"]["sql"], "generated_column_left_out" in advice) == (None, True)
    assert rig.warnings() == {"public.virtual_t": ["inserts_only", "generated_column_left_out"]}


def test_a_table_of_another_owner_is_left_out_until_its_fix_is_applied(rig):
    rig.sql(TABLE)
    owner = f"{rig.name}_owner"
    rig.admin.execute(f"CREATE ROLE {owner}; CREATE TABLE u (id int PRIMARY KEY); ALTER TABLE u OWNER TO {owner}")
    rig.admin.execute("INSERT INTO u VALUES (1)")
    rig.run()
    error = rig.object("u")["error"]
    assert error["code"] == "table_not_owned"
    apply_fix(rig, error)
    rig.assert_equal("u")


HIDE_ROWS = "ALTER TABLE u ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY few ON u USING (id < 2)"


def test_a_table_with_row_level_security_is_left_out_until_the_role_bypasses_it(rig):
    rig.sql(f"{TABLE} CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2); {HIDE_ROWS}")
    rig.run()
    error = rig.object("u")["error"]
    assert error["code"] == "row_level_security"
    apply_fix(rig, error)
    rig.assert_equal("u")


def test_a_policy_added_during_a_backfill_fails_it_instead_of_hiding_rows(rig):
    rig.sql("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2)")
    with rig.tailrace.holding("chunk_before_read"):
        rig.start()
        rig.tailrace.reached("chunk_before_read")
        rig.sql(HIDE_ROWS)
    assert rig.trouble() == {"public.u": "source_permission_denied"}
    apply_fix(rig, rig.problems()["row_level_security"])
    rig.backfill("u")
    rig.assert_equal()


def test_a_policy_that_would_hide_a_looked_up_row_parks_its_table_alone(rig):
    rig.sql(f"{TABLE} CREATE TABLE u (id int PRIMARY KEY, n int, large text)")
    rig.sql("ALTER TABLE u ALTER large SET STORAGE EXTERNAL; INSERT INTO u VALUES (2, 1, repeat('x', 9000))")
    rig.run()
    rig.sql(HIDE_ROWS)
    rig.admin.execute("UPDATE u SET n = 2")
    assert rig.trouble() == {"public.u": "source_permission_denied"}
    assert rig.stream()["state"] == "running"


def test_a_publication_that_filters_rows_or_columns_is_refused(rig, postgres_version):
    if postgres_version < 15:
        pytest.skip("publications have had filters since version 15")
    rig.sql(TABLE + "CREATE TABLE u (id int PRIMARY KEY, n int); CREATE TABLE whole (id int PRIMARY KEY)")
    rig.sql("INSERT INTO u VALUES (1, 1); CREATE PUBLICATION mine FOR TABLE t WHERE (id > 5), u (id), whole")
    rig.run(source_options={"publication": "mine"})
    errors = [rig.object(table)["error"] for table in "tu"]
    assert [error and error["code"] for error in errors] == ["publication_filters_table"] * 2
    for error in errors:
        apply_fix(rig, error)
    rig.wait()
    rig.sql("UPDATE t SET n = 2; UPDATE u SET n = 2")
    rig.assert_equal("t", "u")


def test_a_publication_that_hides_operations_or_uses_partition_names_is_refused(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT")
    rig.sql("CREATE PUBLICATION mine FOR TABLE t WITH (publish = 'insert')")
    rig.create(source_options={"publication": "mine"})
    for code in ("publication_filters_operations", "publication_not_via_root"):
        apply_fix(rig, rig.problems()[code])
    rig.post("start")
    rig.wait()
    rig.sql("INSERT INTO t VALUES (1)")
    rig.assert_equal()


def test_dropping_a_key_takes_the_table_out_of_the_way_of_updates(rig):
    rig.sql(TABLE)
    rig.run()
    rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    assert rig.trouble() == {"public.t": "key_lost"}
    assert rig.sql("UPDATE t SET n = 2").rowcount == 1


def test_a_dropped_key_is_seen_to_while_the_destination_holds_the_reader_up(rig):
    rig.sql(TABLE)
    rig.run()
    with rig.until_append_held():
        rig.sql("UPDATE t SET n = 2")
        rig.wait_refusal(timeout=1)
    rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    eventually(lambda: rig.value("SELECT bool_and(pubname LIKE '%inserts') FROM pg_publication_tables"), seconds=30)
    assert rig.sql("UPDATE t SET n = 3").rowcount == 1
