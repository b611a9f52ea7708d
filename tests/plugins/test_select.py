"""Asking a view for notes by their properties, tags and text, in an order."""

import os
from datetime import UTC, date, datetime

import pytest

from vault_tools import Scope, Vault, VaultError
from vault_tools.extend import Select

FILES = {
    "Dal.md": "---\nserves: 4\nmade: 2031-03-04T23:30:00-02:00\nwith: [rice, Naan]\nhot: true\n"
    "tags: [food/indian]\nid: 1234567890123456789\n---\nRed\nlentils\n",
    "Soup 10.md": "---\nServes: '10'\nmade: 2031-03-05T00:30:00Z\nwith: naan bread\nhot: false\n"
    "id: 1234567890123456788\n---\nCrème #Food\n",
    "Soup 2.md": "---\nserves: 4.0\nwith: '>5'\nmade:\n---\n#foodie\n",
    "dal.png": "",
    "users/bob/Stew.md": "---\nserves: 4\n---\nlentils #food\n",
}


@pytest.fixture
def find(make_vault):
    root = make_vault(FILES)
    os.utime(root / "Soup 10.md", (1e9, 1e9))
    view = Vault(root, scope=Scope("ann")).view()
    return lambda **parts: ", ".join(entry.title for entry in view.find(Select(**parts)))


@pytest.mark.parametrize(
    ("condition", "titles"),
    [
        (("serves", "==", 4), "Dal, Soup 2"),
        (("serves", ">", 9), "Soup 10"),
        (("serves", "<=", "4"), "Dal, Soup 2"),
        (("with", "==", "naan"), "Dal"),
        (("with", "!=", "naan"), "Soup 10, Soup 2"),
        (("with", "==", ">5"), "Soup 2"),
        (("hot", "==", False), "Soup 10"),
        (("hot", "==", 1), ""),
        (("id", "==", 1234567890123456789), "Dal"),
        (("made", "==", None), "Soup 2"),
        (("made", "!=", None), "Dal, Soup 10"),
        (("made", "==", date(2031, 3, 4)), "Dal"),
        (("made", ">=", "2031-03"), "Dal, Soup 10"),
        (("made", ">", datetime(2031, 3, 5, 1, tzinfo=UTC)), "Dal"),
    ],
)
def test_where(find, condition, titles):
    assert find(where=[condition]) == titles


def test_tags_and_text(find):
    assert find(tags="#FOOD") == "Dal, Soup 10"
    assert find(tags=["food", "food/indian"]) == find(text="red LENTILS") == "Dal"
    assert find(text="dal") == find(text="lentils") == "Dal"
    assert find(text="creme") == find(text="soup", where=[("serves", ">", 4)]) == "Soup 10"


def test_order_comes_before_the_limit_and_gaps_come_last(find):
    assert find(order="file.name", text="soup") == "Soup 2, Soup 10"
    assert find(order="made") == "Soup 10, Dal, Soup 2, dal.png"
    assert find(order="made:DESC") == "Dal, Soup 10, Soup 2, dal.png"
    assert find(order=["serves", "file.name:desc"], limit=2) == "Soup 2, Dal"
    assert find(order="serves:desc", limit=1) == find(order="file.mtime", limit=1) == "Soup 10"


@pytest.mark.parametrize(
    "parts",
    [
        {"doc_type": "recipe"},
        {"under": None},
        {"limit": -1},
        {"limit": "3"},
        {"tags": [1]},
        {"text": None},
        {"where": {"serves": 4}},
        {"where": ("serves", ">", 4)},
        {"where": [("serves", "=", 4)]},
        {"where": [("serves", ">", None)]},
        {"where": [("with", "==", ["rice"])]},
        {"order": "serves:down"},
        {"order": "file.colour"},
    ],
)
def test_a_bad_question_is_refused_even_if_nothing_matches(find, parts):
    with pytest.raises(VaultError, match=r"give|write"):
        find(**{"under": "Nowhere", **parts})
