import pytest

from vault_tools import TurnManager


@pytest.fixture
def turns(root, clock):
    return TurnManager("alice", root, clock=clock)


@pytest.fixture
def context(turns):
    return turns.create_turn("Which kiln?")[1]


@pytest.fixture
def retype():
    """A person's edit of a file."""

    def edit(file, old, new):
        text = file.read_bytes().decode()
        assert old in text
        file.write_bytes(text.replace(old, new, 1).encode())

    return edit
