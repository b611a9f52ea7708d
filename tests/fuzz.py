"""Coverage-guided fuzzing: `python -m tests.fuzz scanner|readers [libFuzzer options]`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["vault_tools"]):
    from tests.reading.test_fast_paths import assert_same
    from tests.support import DATA
    from tests.turns.records import PIECES
    from vault_tools import ContextManager, Investigation, ResearchManager, VaultError
    from vault_tools.index.scans import pack, unpack
    from vault_tools.markdown import escaping
    from vault_tools.markdown.canvas import parse_canvas
    from vault_tools.markdown.front_matter import load_properties
    from vault_tools.markdown.scanner import parse

NOTES = [
    file.read_text(encoding="utf-8")
    for file in sorted(DATA.rglob("*.md"))
    if file.name in ("context.md", "research.md", "research-state.md")
]
FOLDER = tempfile.TemporaryDirectory()
TURN = Path(FOLDER.name, "users/a/turns/turn_000001")


def as_text(data):
    """Bytes above ASCII stand for pieces of syntax, which chance would seldom find."""
    return "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data)


def scanner(data):
    text = as_text(data)
    for source in (text, f"---\n{text}\n---\n", f"> {text}", f"|a|b|\n|-|-|\n{text}"):
        note = parse(source)
        assert repr(unpack(pack(note))) == repr(note)
        assert all(source[k.start : k.end] == k.raw for k in note.links if k.property is None)
        load_properties(source)
        assert_same(source)
    with suppress(VaultError):
        parse_canvas('{"nodes": [{"type": "text", "text": "' + text + '"}]}')

    inline, quoted = escaping.escape_inline(text), escaping.quote(text)
    assert escaping.unescape_inline(inline) == text
    assert escaping.restore_prose(escaping.strip_prefixes(quoted)) == text
    note = parse(f"- {inline} [[L]] ^a\n\n{quoted}\n\n{escaping.fence(text)}\n\n## B\n[[L]] ^b")
    assert [block.id for block in note.blocks] == ["a", "b"] and not note.tags
    assert [(k.path, k.commented) for k in note.links if not k.quoted] == [("L", False)] * 2
    assert [heading.text for heading in note.headings] == ["B"] and not note.unclosed


def readers(data):
    """Damages a real note. Reading it may fail only with a `VaultError`."""
    if len(data) < 4:
        return
    text = NOTES[data[0] % len(NOTES)]
    at = int.from_bytes(data[1:3]) % len(text)
    text = text[:at] + as_text(data[4:]) + text[at + data[3] % 32 :]
    if "doc_type: investigation" in text:
        file = Path(FOLDER.name, "investigations/a/research-state.md")
        reads = [lambda: Investigation(file).resume(), lambda: Investigation(file).gate()]
    elif "# Research Document" in text:
        file, reads = TURN / "research.md", [ResearchManager(TURN).read]
    else:
        file, turn = TURN / "context.md", ContextManager(TURN)
        reads = [lambda: turn.original_query, *(lambda n=n: turn.read(n) for n in range(7))]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode(errors="replace"))
    for read in reads:
        with suppress(VaultError):
            read()


if __name__ == "__main__":
    target = {"scanner": scanner, "readers": readers}[sys.argv.pop(1)]
    atheris.Setup([*sys.argv, "-max_len=200", "-len_control=10"], target)
    atheris.Fuzz()
