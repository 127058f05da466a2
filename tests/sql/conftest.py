import pytest

from tests.support.sql_destination import sql_destination


@pytest.fixture
def sql_rig(request, new_rig):
    """Makes a rig from one fixture's server into another's."""

    def make(into, source="postgres", **others):
        server = request.getfixturevalue(into) if isinstance(into, str) else into
        return new_rig(server=request.getfixturevalue(source), destination=sql_destination(server), **others)

    return make


@pytest.fixture(params=["postgres", "mysql"])
def into(request):
    return request.param


@pytest.fixture
def rig(sql_rig, into):
    return sql_rig(into)


@pytest.fixture
def copy(rig):
    return rig.destination


@pytest.fixture
def app(rig):
    return rig.application()
