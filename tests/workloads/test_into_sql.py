"""Each sample database, into the other's engine."""

import pytest

from tests.support.sql_destination import sql_destination
from tests.workloads import test_pagila as pagila
from tests.workloads import test_sakila as sakila

pytestmark = pytest.mark.slow


def test_pagila_ends_equal_in_mysql_under_writes_and_a_kill_at_every_failpoint(
    new_rig, mysql, own_tailrace, public_data, pause
):
    rig = new_rig(destination=sql_destination(mysql), tailrace=own_tailrace(lease_seconds=3))
    pagila.load(rig, public_data)
    renting = "UPDATE rental SET return_date = now() WHERE rental_id = (SELECT (random() * 16000)::int)"
    with rig.traffic(renting, pause=pause), rig.tailrace.killing_at_every_failpoint():
        rig.start(backfill={"chunk_rows": 5000})
        rig.tailrace.reached("chunk_after_finish")
        pagila.change(rig)
    rig.assert_equal()
    objects = rig.objects()
    assert (len(objects), {item["state"] for item in objects.values()}) == (15, {"flowing"})


def test_sakila_ends_equal_in_postgresql_under_writes_and_a_kill_at_every_failpoint(
    new_rig, mysql, postgres, own_tailrace, public_data, pause
):
    rig = new_rig(server=mysql, destination=sql_destination(postgres), tailrace=own_tailrace(lease_seconds=3))
    sakila.load(rig, public_data)
    with rig.traffic(*sakila.RENTING, pause=pause), rig.tailrace.killing_at_every_failpoint():
        rig.start(backfill={"chunk_rows": 5000})
        rig.tailrace.reached("chunk_after_finish")
        sakila.change(rig)
    rig.assert_equal()
    assert {each["state"] for each in rig.verify().values()} == {"equal"}
    assert len(rig.objects()) == 16
