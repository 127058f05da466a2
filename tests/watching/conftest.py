import pytest

from tests.support.server import Server


@pytest.fixture(scope="module")
def tailrace(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("tailrace"), watch_seconds=0.3, log_format="json") as server:
        yield server
