import pytest

from tests.sync.machines import Machine


@pytest.fixture
def a(tmp_path, clock):
    """A vault with one turn, one fact and one exchange."""
    (tmp_path / "first").mkdir()
    machine = Machine(tmp_path / "first", clock)
    machine.turn("Which kiln?", learns="Kilns are hot.")
    machine.memory.remember("Lives in Lisbon", key="home")
    machine.say("Good morning", thread="greetings")
    clock.advance(hours=1)
    return machine
