import pytest
from makers import drive, write_video


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A stop sign is passed in 1.2 s."""
    return write_video(tmp_path_factory.mktemp("live") / "drive.mp4", drive(12))
