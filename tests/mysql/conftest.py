"""A test runs on MySQL and on MariaDB, unless it is marked for one: `@pytest.mark.only("mysql")`."""

import pytest

from tests.support.mysql_replicas import Replica
from tests.support.relay import Relay


def pytest_generate_tests(metafunc):
    if "flavor" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only")
        # Most of the time of one with a server of its own goes on starting that.
        quick = () if "own_rig" in metafunc.fixturenames else ("mysql",)
        flavors = only.args if only else ("mysql", "mariadb")
        metafunc.parametrize(
            "flavor", [each if each in quick else pytest.param(each, marks=pytest.mark.slow) for each in flavors]
        )


@pytest.fixture
def rig(request, new_rig, flavor):
    return new_rig(server=request.getfixturevalue(flavor))


@pytest.fixture
def own_rig(request, new_rig, flavor):
    """Makes one on a server with these settings, which the test may harm."""
    return lambda **settings: new_rig(server=request.getfixturevalue(f"own_{flavor}")(**settings))


@pytest.fixture
def replica_of(cleanup):
    return lambda primary, **settings: cleanup.enter_context(Replica(primary, **settings))


@pytest.fixture
def relay_for(cleanup):
    def put_between(rig):
        relay = cleanup.enter_context(Relay(rig.server.port))
        rig.tailrace.call(
            "PATCH", rig.source_path, {"port": relay.port, "ssl_mode": "disable", "password": rig.password}
        )
        return relay

    return put_between
