import pytest

from tests.model_server import ModelServer


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        yield running.use(monkeypatch)
