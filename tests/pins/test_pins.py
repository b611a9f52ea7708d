"""What is pinned must be contained in what there is: additions pass, and changes fail."""

import difflib
import json

import pytest

from tests.pins import commands, tools, writers
from tests.support import DATA

# Lists that may gain items. Any other list must keep its length.
GROWING = {"order", "read-only order", "rules", "plugins", "init ../fresh"}


def differences(old, new, where="", growing=False):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                grows = growing or (not where and key in GROWING)
                yield from differences(value, new[key], f"{where}/{key}", grows)
            else:
                yield f"{where}/{key} is gone"
        if "properties" in old and "required" in new and "required" not in old:
            yield f"{where} now requires {new['required']}"
    elif isinstance(old, list) and isinstance(new, list) and growing:
        rest = iter(new)
        for item in old:
            if all(any(differences(item, other, where, True)) for other in rest):
                yield f"{where} has lost, changed or moved {item!r}"
                return
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}/{number}")
    elif old != new or type(old) is not type(new):
        yield f"{where} was {old!r} and is {new!r}"


def pinned(name):
    return json.loads((DATA / "pins" / f"{name}.json").read_bytes())


def test_stored_bytes(tmp_path):
    written = writers.observe(tmp_path)
    changes = [
        line
        for name, lines in pinned("writers").items()
        for line in difflib.unified_diff(lines, written.get(name, []), name, name, n=1, lineterm="")
    ]
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize(("name", "module"), [("commands", commands), ("tools", tools)])
def test_json(name, module, tmp_path):
    changes = list(differences(pinned(name), module.observe(tmp_path)))
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize(
    ("new", "passes"),
    [
        ({"order": ["a", "x", "b"], "c": [{"k": 1, "more": 2}], "d": 3}, True),
        ({"order": ["b", "a"], "c": [{"k": 1}]}, False),
        ({"order": ["a", "b"], "c": [{"k": True}]}, False),
        ({"order": ["a", "b"], "c": [{"k": 1}, {"k": 1}]}, False),
        ({"order": ["a", "b"], "c": [{}]}, False),
    ],
)
def test_only_additions_pass(new, passes):
    assert any(differences({"order": ["a", "b"], "c": [{"k": 1}]}, new)) != passes
