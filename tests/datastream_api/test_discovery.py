"""`:discover`, level by level, and as Dataflow's template asks."""

from tests.datastream_api.support import fields_of, native_ends, profile_for, tables_of


def test_discover_fills_in_the_levels_below_the_tree_that_it_is_given(rest, rig):
    def discover(**request):
        return rest.call("POST", "connectionProfiles:discover", stored | request)["postgresqlRdbms"]

    rig.sql("""
        CREATE SCHEMA sales; CREATE TABLE sales.a (id int); CREATE TABLE "odd.name" (id int);
        CREATE TABLE t (id bigint PRIMARY KEY, v varchar(9), n numeric(8,2), at timestamp(3), f float8 NOT NULL,
        l int[])""")
    stored = {"connectionProfileName": native_ends(rig)[0]}
    assert discover() == {"postgresqlSchemas": [{"schema": "public"}, {"schema": "sales"}]}
    assert discover(hierarchyDepth=2)["postgresqlSchemas"][1:] == tables_of("sales", "a")["postgresqlSchemas"]
    assert discover(postgresqlRdbms=tables_of("public")) == tables_of("public", "odd.name", "t")
    [schema] = discover(postgresqlRdbms=tables_of("public", "t"))["postgresqlSchemas"]
    [table] = schema["postgresqlTables"]
    assert [column.pop("ordinalPosition") for column in table["postgresqlColumns"]] == [1, 2, 3, 4, 5, 6]
    assert table["postgresqlColumns"] == [
        {"column": "id", "dataType": "BIGINT", "primaryKey": True},
        {"column": "v", "dataType": "CHARACTER VARYING", "length": 9, "nullable": True},
        {"column": "n", "dataType": "NUMERIC", "precision": 8, "scale": 2, "nullable": True},
        {"column": "at", "dataType": "TIMESTAMP WITHOUT TIME ZONE", "precision": 3, "nullable": True},
        {"column": "f", "dataType": "DOUBLE PRECISION"},
        {"column": "l", "dataType": "ARRAY", "nullable": True},
    ]
    absent = rest.refusal("POST", "connectionProfiles:discover", stored | {"postgresqlRdbms": tables_of("public", "T")})
    assert absent["status"] == "NOT_FOUND"
    assert fields_of(rest.refusal("POST", "connectionProfiles:discover", stored | {"mysqlRdbms": {}})) == ["mysqlRdbms"]
    destination = {"connectionProfileName": native_ends(rig)[1]}
    assert fields_of(rest.refusal("POST", "connectionProfiles:discover", destination)) == ["connectionProfileName"]


def test_discover_takes_a_mysql_profile_that_is_not_stored_and_leaves_it_so(rest, new_rig, mysql):
    rig = new_rig(server=mysql)
    rig.sql("CREATE TABLE t (id bigint unsigned PRIMARY KEY, e enum('a (1)', 'b'), d decimal(5,1), v varchar(7))")
    before = rig.tailrace.items("/connections")
    request = {"connectionProfile": profile_for(rig), "fullHierarchy": True}
    [database] = rest.call("POST", "connectionProfiles:discover", request)["mysqlRdbms"]["mysqlDatabases"]
    columns = database["mysqlTables"][0]["mysqlColumns"]
    assert [column["dataType"] for column in columns] == ["BIGINT", "ENUM", "DECIMAL", "VARCHAR"]
    assert (database["database"], columns[2]["precision"], columns[3]["length"]) == (rig.name, 5, 7)
    assert rig.tailrace.items("/connections") == before
