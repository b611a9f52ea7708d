"""Two clones do random work. `SYNC_SEEDS=50` tries that many seeds."""

import os
import random
import re

import pytest

from tests.sync.machines import FACTS, cloned

WORD = re.compile(r"\bw\d{3}x\b")


def cited_word(machine, address):
    """Each exchange, fact and turn has a word of its own, which comes first in it."""
    path, _, block = address.partition("#")
    text = machine.text(path if path.endswith(".md") else f"{path}.md")
    if block:
        text = text[: text.index(block + "\n")]
        return WORD.findall(text)[-1]
    return WORD.search(text.partition("**Original:**")[2])[0]


def citations(machine):
    """The word of each fact or turn that cites something, with the word of what it cites."""
    facts = re.findall(
        r"(w\d{3}x)~* \^.*(?:\n  .*)*?\n  - \*\*Source:\*\* \[\[([^|\]]*)", machine.text(FACTS)
    )
    turns = (data.decode() for path, data in machine.files().items() if "context.md" in path)
    cites = r"(?s)Original:\*\* \w+ (w\d{3}x).*\*\*\[1\]\*\* [^\n]*?\[\[([^|\]]*)"
    found = [*facts, *(pair for text in turns for pair in re.findall(cites, text))]
    return {word: cited_word(machine, address) for word, address in found}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNC_SEEDS", "1"))))
def test_nothing_is_lost_nothing_returns_and_no_citation_changes(a, clock, seed):
    chance, b = random.Random(seed), cloned(a)
    knows, gone, meant = {a: set(), b: set()}, {a: set(), b: set()}, {}
    latest = {}

    def pull(one, other):
        if not one.pull(other):
            one.resolve()
            assert one.git("add", "-A") and one.git("commit", "-qm", "merged")
        knows[one] |= knows[other]
        gone[one] |= gone[other]
        one.vault.recover()  # As any write would.
        held = set(WORD.findall(repr(one.files())))
        assert held == knows[one] - gone[one]
        assert citations(one) == {w: c for w, c in meant.items() if {w, c} <= held}

    for step in range(200):
        one, other = chance.sample([a, b], 2)
        clock.advance(seconds=chance.choice([0, 0, 90]))
        action = chance.choices(["say", "fact", "turn", "forget", "pull"], [5, 4, 4, 3, 3])[0]
        word, held = f"w{step:03}x", sorted(knows[one] - gone[one])
        if action == "pull":
            pull(one, other)
        elif action == "forget" and held:
            gone[one].add(word := chance.choice(held[-8:] if chance.random() < 0.7 else held))
            one.memory.forget(word)
        elif action == "say":
            one.say(f"Said {word}", thread=chance.choice("tu"))
            knows[one].add(word)
        elif action != "forget":
            source = None
            if held and chance.random() < 0.7:
                hits = one.memory.recall(cited := chance.choice(held[-5:]), limit=3)
                hits = [hit for hit in hits if cited in hit.text and "research" not in hit.path]
                if source := next((hit.address for hit in hits), None):
                    meant[word] = cited_word(one, source)
            if action == "fact":
                key = chance.choice([None, "home", "job"])
                one.memory.remember(f"Fact {word}", key=key, source=source)
                latest.setdefault(key, []).append(word)
            else:
                learns = f"Learnt {word}" if chance.random() < 0.3 else None
                cite = (
                    f"[[{source.replace('.md', '')}|fact]]"
                    if source and FACTS in source
                    else source
                )
                one.turn(f"Asked {word}", cites=[cite] if cite else [], learns=learns)
            knows[one].add(word)
    for one, other in ((a, b), (b, a), (a, b)):
        pull(one, other)
    assert a.files() == b.files()
    keys = [fact.key for fact in a.memory.facts() if fact.key]
    assert len(keys) == len(set(keys))
    assert {f"Fact {word}" for word in latest[None] if word not in gone[a]} <= a.facts().keys()
    for machine in (a, b):
        assert machine.vault.check().findings == []
        assert [word for word in gone[a] if machine.traces(word)] == []
