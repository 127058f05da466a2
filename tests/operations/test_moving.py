"""A stream goes to another install as docs/moving.md says."""

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("source", ["postgres", "mysql"])
def test_a_stream_moves_to_another_install_under_writes_with_no_backfill(request, new_rig, own_tailrace, source):
    other = own_tailrace()
    rig = new_rig(server=request.getfixturevalue(source))
    app, old = rig.application(), rig.tailrace
    app.create("merged", 50)
    app.create("appended", 50)
    settings = {"tables": {rig.full_name("appended"): {"target": {"write_mode": "append", "latest_view": True}}}}
    rig.run(**settings)
    rig.act("merged", "rebuild")
    rig.wait()
    settings["tables"][rig.full_name("merged")] = {"target": {"table": "merged__v2"}}
    writes = [f"UPDATE {table} SET n = n + 1 WHERE id = 1" for table in ("merged", "appended")]
    with rig.traffic(*writes):
        if source == "postgres":
            rig.sql("CREATE PUBLICATION moved FOR TABLE merged, appended")
            rig.sql(f"SELECT pg_create_logical_replication_slot('{rig.name}', 'pgoutput')")
            settings["source_options"] = {"slot": rig.name, "publication": "moved"}
        rig.wait()
        rig.pause()
        position = rig.stream()["checkpoint"]["position"]
        old.call("DELETE", rig.path)
        app.delete("merged", 2)

        for path, secrets in ((rig.source_path, {"password": rig.password}), (rig.destination_path, {})):
            shown = old.call("GET", path).items()
            given = {name: value for name, value in shown if name not in ("etag", "secrets", "has_secrets")}
            fields = {name: value for name, value in given.items() if value and not name.endswith("ed_at")}
            other.call("POST", "/connections", fields | secrets)
        rig.tailrace = other
        rig.create(**settings)
        options = {"backfill": False, "position": position}
        problems = other.call("POST", f"{rig.path}/validate", options)["problems"]
        # A new slot seems as old as the oldest, so the new publication is suspected.
        assert {each["code"] for each in problems if each["severity"] == "error"} <= {"altered_since_position"}
        other.call("POST", f"{rig.path}/start", options, force=True)
    rig.assert_equal("merged")
    rig.assert_equal("appended", suffix="_latest")
    history = rig.query("SELECT n FROM {dataset}.appended WHERE id = 1 ORDER BY n")
    assert history == [(n,) for n in range(1, len(history) + 1)]
    assert set(map(tuple, rig.warnings().values())) == {("backfill_not_started",)}

    assert {each["state"] for each in rig.verify().values()} == {"equal"}
    assert (rig.warnings(), rig.stream()["totals"]["rows_backfilled"]) == ({}, 0)
