"""Short forms of what these tests do again and again."""


def claim(statement, confidence="M", perspective="maker", **more):
    return {"statement": statement, "confidence": confidence, "perspective": perspective, **more}


def record(agent, question, statement, site="a.example", tier=1, **more):
    """Records one claim, and gives its id."""
    claims = [claim(statement, **more)]
    return agent.record_source(question, f"https://{site}/", "2031-05-01", tier, claims).claims[0]


def text_of(investigation):
    return investigation.path.read_bytes().decode()


def edit(investigation, old, new):
    assert old in text_of(investigation)
    investigation.path.write_bytes(text_of(investigation).replace(old, new, 1).encode())
