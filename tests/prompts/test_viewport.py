import re

import pytest
from hypothesis import given, strategies as st

from vault_tools import TextViewport, VaultError

TEXT = "".join(f"line {n}\n" for n in range(1, 13))


def in_chunks(text, size):
    return lambda: (text[at : at + size] for at in range(0, len(text), size))


def all_pages(text, **options):
    start = 0
    while start is not None:
        page = TextViewport(start=start, **options).page(text)
        assert page.next_start is None or page.next_start > start
        yield page
        start = page.next_start


@given(st.text("ab\né\u2028", max_size=60), st.integers(1, 9), st.integers(1, 9))
def test_pages_join_to_the_text_however_it_is_chunked(text, size, chunk):
    pages = list(all_pages(in_chunks(text, chunk), page_size=size))
    assert "".join(page.text for page in pages) == text
    for page in filter(lambda page: page.text, pages):
        assert page.text == text[page.start : page.start + size]
        assert page.first_line == text.count("\n", 0, page.start) + 1


@given(
    st.text("ab\n", max_size=60),
    st.sampled_from([None, "a", "^b", "a$"]),
    st.none() | st.integers(1, 5),
    st.integers(1, 9),
)
def test_grep_and_tail_select_what_the_shell_would(text, grep, tail, size):
    lines = [x for x in text.splitlines(True) if re.search(grep or "", x.rstrip("\n"))]
    pages = all_pages(in_chunks(text, size), grep=grep, tail=tail, page_size=size)
    assert "".join(page.text for page in pages) == "".join(lines[-(tail or 0) :])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"grep": r"[29]$"}, " 2: line 2\n 9: line 9\n12: line 12\n"),
        ({"start": 14, "page_size": 10}, "3: line 3\n4: lin"),
        ({"tail": 2}, "11: line 11\n12: line 12\n"),
        ({"grep": "line 1", "tail": 1}, "12: line 12\n"),
        ({"grep": "line 1", "start": 7, "page_size": 12}, "10: line 10\n"),
        ({"start": 999}, ""),
    ],
)
def test_line_numbers_are_the_files_own(options, expected):
    assert TextViewport(line_numbers=True, **options).page(TEXT).text == expected


def test_long_lines_wrap_or_are_cut():
    text = "abcdefghij\nxy\n"
    assert TextViewport(column_width=4).page(text).text == "abcd\nefgh\nij\nxy\n"
    numbered = TextViewport(column_width=5, line_numbers=True)
    assert numbered.page(text).text == "1: abcde\n   fghij\n2: xy\n"
    assert TextViewport(column_width=4, wrap=False).page(text).text == "abcd…\nxy\n"
    assert TextViewport(column_width=None).page("x" * 300).text == "x" * 300


def test_a_line_of_megabytes_is_still_one_line():
    text = "x" * 3_000_000 + "\nend\n"
    cut = TextViewport(column_width=3, wrap=False, line_numbers=True).page(text)
    assert (cut.text, cut.next_start) == ("1: xxx…\n2: end\n", None)
    assert TextViewport(start=2_999_998, line_numbers=True).page(text).text == "1: xx\n2: end\n"


def test_grep_matches_decomposed_accents():
    assert TextViewport(grep="café").page("tea\ncafe\u0301\n").first_line == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grep": "("}, "not a valid regular expression"),
        ({"grep": "(?:(?:a{999}){999}){999}"}, "too large"),
        ({"grep": "a" * 20_000}, "too large"),
        ({"start": -1}, "start must be"),
        ({"page_size": 0}, "page_size must be"),
        ({"tail": "3"}, "tail must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(VaultError, match=message):
        TextViewport(**options)


def test_a_slow_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr("vault_tools.retrieval.viewport._SECONDS", 0.05)
    with pytest.raises(VaultError, match="too slow"):
        TextViewport(grep=r"(a|aa)+$").page("a" * 60 + "b")
