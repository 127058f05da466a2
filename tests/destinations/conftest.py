"""Every destination passes these tests. They know it only by its rig: what the source has must be what it reads as."""

from functools import partial

import pytest

from tests.support.files import Files
from tests.support.sql_destination import sql_destination

_KINDS = ("bigquery", "bigquery in dialect", "avro in a folder", "json in a bucket", "parquet", "postgresql", "mysql")
# The sources' suite covers much the same for BigQuery.
_QUICK = ("avro in a folder", "postgresql")


@pytest.fixture(params=[pytest.param(kind, marks=[] if kind in _QUICK else pytest.mark.slow) for kind in _KINDS])
def rig_for(request, new_rig, tmp_path):
    """Makes a rig into this kind of destination."""
    kind, fixture = request.param, request.getfixturevalue
    destination = {
        "avro in a folder": lambda: Files(tmp_path, rotation_seconds=0.3),
        "json in a bucket": lambda: Files(storage=fixture("storage"), format="json", rotation_seconds=0.3),
        "parquet": lambda: Files(tmp_path, format="parquet", rotation_seconds=0.3),
        "postgresql": lambda: sql_destination(fixture("postgres")),
        "mysql": lambda: sql_destination(fixture("mysql")),
    }.get(kind, lambda: None)

    def make(**given):
        rig = new_rig(destination=destination(), **given)
        if kind == "bigquery in dialect":
            rig.target = partial(rig.target, dialect="datastream")
        return rig

    return make


@pytest.fixture
def rig(rig_for):
    return rig_for()


@pytest.fixture
def app(rig):
    return rig.application()
