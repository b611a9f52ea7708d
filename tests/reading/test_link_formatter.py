import pytest
from hypothesis import given, strategies as st

from tests.turns.records import text
from vault_tools import LinkFormatter, VaultError
from vault_tools.core.paths import name_problem
from vault_tools.links.formatter import live_links
from vault_tools.links.resolver import Resolver
from vault_tools.markdown.scanner import parse

HERE, THERE = (f"users/alice/turns/turn_00081{n}/context.md" for n in (6, 5))
DUAL = "[{0}](../turn_000815/context.md) | [[users/alice/turns/turn_000815/context|{0}]]"


def test_shapes(root):
    links = LinkFormatter(root)
    assert links.dual_link(root / HERE, root / THERE, "label") == DUAL.format("label")
    assert links.markdown_link("a/x.md", "a/Big Oven.md", "l") == "[l](./Big%20Oven.md)"
    assert links.wikilink("v1.md.d/pic.png", "l") == "[[v1.md.d/pic.png|l]]"
    assert links.block_link("a/x.md", "claim-001", "l") == "[[a/x#^claim-001|l]]"
    assert links.dual_link("x.md", "y.md", "l", in_table=True) == r"[l](./y.md) \| [[y\|l]]"
    assert links.source_reference(HERE, THERE, 1, "On [[x]]") == (
        f'- [1] {DUAL.format("turn_000815")} - "On &#91;&#91;x]]"'
    )


def test_a_relative_root(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    assert LinkFormatter("vault").wikilink("vault/a/x.md", "l") == "[[a/x|l]]"


@pytest.mark.parametrize("target", ["../x.md", "a/../../x.md", ".trash/x.md", "a#b.md", "a[1].md"])
def test_unreachable_targets_are_refused(root, target):
    for form in (target, root / target):
        with pytest.raises(VaultError, match="no link can reach"):
            LinkFormatter(root).wikilink(form, "l")


names = st.lists(st.sampled_from([*"aB1 é和🍵%&();'`$!~=+,@{}.", "%20", "&amp;", "%%"]), max_size=6)


@given(names.map("".join).filter(lambda n: not name_problem(n)), text, st.booleans())
def test_both_halves_resolve(name, label, in_table):
    target = f"{name}/{name}.md"
    link = LinkFormatter("/vault").dual_link("a/b.md", target, label, in_table=in_table)
    links = parse(f"| h |\n|---|\n| {link} |" if in_table else link).links
    resolver = Resolver([target, "a/b.md"])
    assert [(resolver.resolve(k.path, "a/b.md"), k.dual) for k in links] == [
        (target, 1),
        (target, 2),
    ]
    assert in_table or len(live_links(link)) == 2
