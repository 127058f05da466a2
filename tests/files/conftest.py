import pytest

from tests.support.files import Files


@pytest.fixture
def files_rig(new_rig, tmp_path):
    """Makes a rig that writes to a folder, or to `storage`, with these settings as its target."""

    def make(server=None, tailrace=None, storage=None, **target):
        return new_rig(server=server, tailrace=tailrace, destination=Files(tmp_path, storage, **target))

    return make


@pytest.fixture
def rig(files_rig):
    return files_rig()


@pytest.fixture
def files(rig):
    return rig.destination
