import pytest

from tests.model_server import ModelServer

NOTES = {
    "Kiln.md": (
        "# Kiln\n\nThe kiln stands in the shed.\n\n"
        "## Cooling\n\nLet the kiln cool for twelve hours before you open it. See [[Glaze]].\n\n"
        "## Repairs\n\nBricks are in the loft.\n\n"
        "Replace a broken thermocouple with a type K one. ^thermocouple\n"
    ),
    "Glaze.md": "Sieve the glaze twice, and stir it before dipping.\n",
    "Code.md": "## KeyError\n\nA KeyError for 'cone' means that the schedule lacks a cone.\n",
}


@pytest.fixture
def studio(make_vault):
    return make_vault(NOTES)


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        yield running.use(monkeypatch)
