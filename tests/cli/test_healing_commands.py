"""`verify`, `recover`, `approvals`, and what can be done to one object."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.drift import plant
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
SETTINGS = """
streams:
  - name: {0}
    source: {0}-source
    destination: {0}-destination
    target: {{dataset: {0}, table: "{{table}}"}}
    policies:
      # on_truncate: ignore
    recovery: {{max_retained_log_bytes: 50GB}}
    verify: {{repair: yes}}
    approvals: {{table_bytes: 1.5 GiB, sweep_rows: 5, sweep_share: 0.25}}
"""


def test_drift_is_found_and_repaired(rig, cli):
    rig.sql("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 30) n")
    rig.sql("CREATE TABLE log (n int)")
    name = rig.name
    rig.run()
    planted = [{"id": "1", "n": 5}, *({"id": f"[red]\x1b[2J{n}", "n": 0} for n in range(10))]
    plant(rig, "t", planted, [{"id": "2"}])

    found = cli("verify", name, exits=9)
    id, *verdict = found.stdout.splitlines()[1].split()
    assert verdict == ["public.t", "different", "30", "39", "1", "10", "1"]
    assert "id = [red]\\x1b[2J" in found.stdout
    assert f"See the other 2: tailrace verifications differences {name} {id}" in found.stdout
    assert "public.log: Skipped. It has no key" in found.stderr
    rows = cli("verifications", "differences", name, id, "--kind", "different").stdout.splitlines()
    assert [row.split() for row in rows[1:]] == [["different", "id", "=", "1", "n", "no"]]
    assert f"tailrace verify {name} public.t --repair" in cli("objects", "list", name).stderr
    assert "1 repaired" in cli("verifications", "repair", name, id).stdout
    assert cli("verifications", "show", name, id, "--json").json()["repaired"] == 12
    assert cli("objects", "list", name, "--search", ".t").stdout.splitlines()[1].count(":") == 2
    assert cli("verify", name, "public.log", "--json", exits=1).json()["skipped"][0]["code"] == "keyless_table"

    with rig.tailrace.holding("verify_before_read"):
        late = cli("verify", name, "--timeout", "0", "--json", exits=7).json()
        [awaited] = cli("verify", name, "--no-wait", "--json").json()["items"]
        assert awaited["id"] == late["items"][0]["id"]
        ours, theirs = pty.openpty()
        variables = {"TAILRACE_TOKEN": rig.tailrace.token, "TERM": "xterm", "COLUMNS": "100", "LANG": "C.UTF-8"}
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)
        command = [sys.executable, "-m", "tailrace", "verify", name, "--url", rig.tailrace.url]
        with (
            subprocess.Popen(command, stdout=theirs, stderr=theirs, env=variables) as run,
            open(ours, "rb", 0) as screen,
        ):
            os.close(theirs)
            seen = b""
            while b"Verifications to go: 1" not in seen:
                seen += screen.read(4096)
            rig.post("pause")
            while b"verifying waits for it. Resume it." not in seen:
                seen += screen.read(4096)
        assert run.returncode == 8
    assert "is cancelled" in cli("verifications", "cancel", name, awaited["id"]).stdout
    listed = cli("verifications", "list", name).stdout.splitlines()
    assert [line.split()[2] for line in listed[1:]] == ["cancelled", "repaired"]
    rig.post("resume")
    rig.assert_equal()


def test_verify_ends_when_a_table_waits_for_approval_and_still_judges_the_others(rig, cli):
    for table in "at":
        rig.application().create(table, rows=30)
    rig.run(approvals={"sweep_rows": 5, "sweep_share": 0.25})
    plant(rig, "t", [{"id": n, "n": 0} for n in range(100, 130)], [])
    rig.backfill("t")
    approval = eventually(rig.approvals)["t"]

    found = cli("verify", rig.name, "--timeout", "60", exits=8)
    assert f"Verifying public.t waits for approval {approval['id']}." in found.stderr
    assert [line.split()[2] for line in found.stdout.splitlines()[1:3]] == ["equal", "pending"]
    rig.decide(approval, "approve")
    cli("verify", rig.name)
    rig.assert_equal()


def test_a_gap_is_recovered_and_objects_are_healed(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 30) n")
    rig.sql("CREATE TABLE log (n int)")
    name = rig.name
    cli("apply", "-f", "-", "--start", stdin=SETTINGS.format(name))
    exported = cli("export").stdout
    assert "max_retained_log_bytes: 50000000000" in exported and "table_bytes: 1610612736" in exported
    for text in (exported, SETTINGS.format(name)):
        cli("apply", "-f", "-", "--exit-code", stdin=text)
    assert "queries see it" in cli("wait", name, "--visible").stdout

    assert "--accept-gap" in cli("objects", "pause", name, "public.log", exits=1).stderr
    cli("objects", "pause", name, "public.log", "--accept-gap")
    cli("objects", "resume", name, "public.log")
    cli("objects", "start-backfill", name, "--where", "id < 4", exits=2)
    cli("objects", "start-backfill", name, "public.t", "--where", "id < 4")
    rig.wait()
    assert cli("objects", "chunks", name, "public.t").stdout.splitlines()[1].split()[1:4] == ["copy", "completed", "3"]
    rig.sql("DROP TABLE log")
    rig.wait()

    assert "Skip the changes from" in cli("recover", name, "--from", "latest", exits=2).stderr
    cli("recover", name, "--from", "latest", "--position", "0/0", exits=2)
    rig.pause()
    rig.sql("DELETE FROM t WHERE id > 10")
    eventually(lambda: not rig.slot("active"))
    rig.slot("pg_drop_replication_slot(slot_name)")
    assert "Refused: the source no longer" in cli("recover", name, "--dry-run").stdout
    recovered = cli("streams", "recover", name, "--from", "latest").stdout
    assert "are missing from the log. Objects are backfilled again" in recovered

    assert "approval" in cli("wait", name, exits=8).stderr
    [approval] = cli("approvals", "list", "--stream", name, "--json").json()["items"]
    troubles = cli("objects", "list", name).stderr
    assert f"tailrace approvals approve {approval['id']}" in troubles and "Remove the object" in troubles
    assert "To be deleted: 20 rows." in cli("approvals", "approve", approval["id"], exits=2).stderr
    assert cli("approvals", "show", approval["id"], "--json").json()["state"] == "pending"
    cli("approvals", "approve", approval["id"], "--yes")
    assert "approved already" in cli("approvals", "decline", approval["id"], exits=1).stderr
    assert " approved " in cli("approvals", "list", "--stream", name, "--all").stdout
    rig.wait()

    cli("objects", "rebuild", name, "public.t")
    rig.assert_equal()
    history = cli("streams", "schema-history", name, "--object", "public.t", "--json").json()["items"]
    assert {"swept", "rebuilt"} <= {each["kind"] for each in history}
