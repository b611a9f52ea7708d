import pytest

from tests.watch.process import WatchProcess


@pytest.fixture
def watch():
    """Starts the real command on a vault, and waits until it is ready."""
    started = []

    def start(root, *options):
        started.append(WatchProcess(root, *options))
        started[-1].expect("ready")
        return started[-1]

    yield start
    for watcher in started:
        watcher.close()
