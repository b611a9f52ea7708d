import pytest

from vault_tools import Investigation


@pytest.fixture
def lead(root, clock):
    """SQ-1 is ana's, SQ-2 is bo's, and SQ-3 is no one's."""
    investigation = Investigation.create(root, "Which kiln?", clock=clock)
    for text, owner in (("What does it cost?", "ana"), ("Is it safe?", "bo"), ("How big?", None)):
        investigation.add_question(text, owner, ["maker", "user"], "web search", "forum")
    return investigation


@pytest.fixture
def ana(lead, clock):
    return Investigation(lead.path, agent="ana", clock=clock)


@pytest.fixture
def bo(lead, clock):
    return Investigation(lead.path, agent="bo", clock=clock)
