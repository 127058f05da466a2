"""Metrics, stored history and logs."""

import json
import re
import socket
import sqlite3
from contextlib import closing
from datetime import datetime

from prometheus_client.parser import text_string_to_metric_families

from tests.support.checkout import ROOT
from tests.support.waiting import eventually

ODD = "public.a\\b\n{c}"


def metrics(rig, **parameters):
    text = rig.tailrace.http.get("/metrics", params=parameters).raise_for_status().text
    return {
        (
            sample.name.removeprefix("tailrace_"),
            *(v for k, v in sorted(sample.labels.items()) if k != "stream"),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("stream", rig.name) == rig.name
    }


def test_metrics_count_what_reached_the_destination_for_each_stream_and_object(rig):
    rig.sql(
        "CREATE TABLE t (id int PRIMARY KEY, x text); INSERT INTO t SELECT generate_series(1, 300), repeat('x', 1000)"
    )
    rig.sql('CREATE TABLE "a\\b\n{c}" (id int PRIMARY KEY, n int)')
    rig.run(backfill={"chunk_rows": 100})
    rig.faults(append_delay_seconds=0.5)
    rig.sql('DELETE FROM t WHERE id <= 20; INSERT INTO "a\\b\n{c}" VALUES (1), (2)')
    rig.wait()
    rig.sql('ALTER TABLE "a\\b\n{c}" DROP id')
    rig.trouble()

    found = metrics(rig)
    expected = {
        ("stream_rows_backfilled_total",): 300,
        ("stream_changes_total",): 22,
        ("stream_errors_total",): 1,
        ("stream_state", "running"): 1,
        ("stream_state", "paused"): 0,
        ("stream_objects", "parked"): 1,
        ("object_changes_total", "public.t"): 20,
        ("object_changes_total", ODD): 2,
        ("object_errors_total", ODD): 1,
        ("object_backfill_rows_done", "public.t"): 300,
        ("object_state", "completed", "public.t", "flowing"): 1,
        ("workers_ready", "default"): 1,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert 300_000 < found["object_bytes_written_total", "public.t"] < found["stream_bytes_written_total",] < 400_000
    assert found["object_latency_seconds", "public.t"] >= 0.5
    assert found["stream_retained_log_bytes",] > 0
    assert found["stream_freshness_seconds",] == found["object_freshness_seconds", "public.t"]
    eventually(
        lambda: metrics(rig), lambda now: now["object_freshness_seconds", ODD] > now["stream_freshness_seconds",] + 1
    )
    assert not [key for key in metrics(rig, objects=False) if key[0].startswith("object_")]


def test_every_metric_is_documented(rig):
    names = re.findall(
        r"^# TYPE tailrace_(?:stream_|object_)?(\w+)", rig.tailrace.http.get("/metrics").text, re.MULTILINE
    )
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert len(names) > 20 and not [name for name in names if f"{name}`" not in manual]


def test_history_adds_up_to_what_was_copied(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    rig.run()

    def points():
        return rig.tailrace.call("GET", f"{rig.path}/history")["points"]

    def changes(points):
        times = [datetime.fromisoformat(point["at"]).timestamp() for point in points]
        return sum(
            p["changes_per_second"] * (end - start) for p, start, end in zip(points[1:], times, times[1:], strict=False)
        )

    eventually(points)
    rig.sql("INSERT INTO t SELECT generate_series(1, 700)")
    found = eventually(points, lambda found: round(changes(found)) == 700)
    assert max(point["latency_seconds"] or 0 for point in found) > 0
    assert found[-1]["freshness_seconds"] is not None and found[-1]["retained_log_bytes"] is not None
    assert rig.tailrace.call("GET", f"{rig.path}/history", seconds=86_400)["step_seconds"] == 300


def test_what_is_kept_of_the_past_is_bounded(new_rig, own_tailrace):
    seconds = 2 / 86_400
    rig = new_rig(tailrace=own_tailrace(watch_seconds=0.1, history_days=seconds, audit_days=seconds))
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    rig.run()
    first = eventually(lambda: rig.tailrace.call("GET", f"{rig.path}/history")["points"])[0]["at"]
    eventually(lambda: not rig.events() and not rig.tailrace.items("/audit-log"))
    assert eventually(
        lambda: rig.tailrace.call("GET", f"{rig.path}/history")["points"], lambda ps: ps and ps[0]["at"] > first
    )
    with closing(sqlite3.connect(rig.tailrace.data_dir / "control.db")) as database:
        assert database.execute("SELECT count(*) FROM samples").fetchone()[0] < 100


def test_every_line_of_a_json_log_is_json(rig):
    rig.sql('CREATE TABLE "a\\b\n{c}" (id int PRIMARY KEY, n int)')
    rig.run()
    rig.sql('ALTER TABLE "a\\b\n{c}" DROP id')
    rig.trouble()
    with closing(socket.create_connection(("127.0.0.1", rig.tailrace.port))) as connection:
        connection.sendall(b"not HTTP\r\n\r\n")
        connection.recv(1)
    records = {record["event"]: record for record in map(json.loads, rig.log().splitlines())}
    parked = records["object parked"]
    assert (parked["level"], parked["stream"], parked["object"]) == ("warning", rig.name, ODD)
    assert datetime.fromisoformat(parked["timestamp"]).tzinfo
    assert "uvicorn.error" in [record.get("logger") for record in records.values()]
