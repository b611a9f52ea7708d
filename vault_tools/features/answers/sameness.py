"""Whether two questions are the same, or only look alike."""

import re
import unicodedata
from collections import Counter

from vault_tools.features.answers.models import AgentError
from vault_tools.storage.files import digest_of

_CLOSING = "?!.,;:…。؟ "
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,}")
# Text in quotes, and a command's options.
_LITERAL = re.compile(r"""(?<!\w)(?:'[^'\n]{1,99}'|"[^"\n]{1,99}"|`[^`\n]{1,99}`|-\w+)(?!\w)""")

# Wordings that carry no meaning. Whatever is not listed does: a wrong reuse costs more than a call.
_PLAINER = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r",(?= )", ""),
        (r"\b(what|where|who|how|that|it)'s\b", r"\1 is"),
        (r"\b(?:can't|cannot)\b", "can not"),
        (r"\b(do|does|did|is|are|was|were|should|would|could)n't\b", r"\1 not"),
        (r"^please | please$", ""),
        (r"^(?:can|could|would) you (?:please )?(?:tell me|show me|explain) ", ""),
        (r"\bhow (?:(?:do|does|can|could|should|would|might) (?:i|we|you|one)|to) ", "how to "),
        # Before a word such as "in", an "a" is a name.
        (r"(?<!\S)(?:a|an|the|my|our) (?=\w)(?!(?:and|or|in|is|to|of|for|from|with|as|do)\b)", ""),
    )
)


def normalised(text: str) -> str:
    folded = unicodedata.normalize("NFC", text).casefold().translate(_QUOTES)
    return " ".join(folded.replace("？", "?").replace("！", "!").split()).rstrip(_CLOSING)


def question_hash(asked: str | AgentError) -> str:
    """An error is known by its message and file. Its line and trace change with every edit."""
    if isinstance(asked, str):
        key = normalised(asked)
    else:
        file = (asked.file or "").replace("\\", "/").removeprefix("./")
        key = (
            _ADDRESS.sub("", normalised(asked.message)) + "\n" + unicodedata.normalize("NFC", file)
        )
    return digest_of(key.encode(errors="surrogatepass"))


def differ_by_case(first: str, second: str, *, is_error: bool) -> bool:
    """Case counts where a program reads it: `KeyError: 'id'` is not `KeyError: 'ID'`."""

    def exact(text: str) -> str:
        text = " ".join(unicodedata.normalize("NFC", text).translate(_QUOTES).split())
        parts = [_ADDRESS.sub("", text).rstrip(_CLOSING)] if is_error else _LITERAL.findall(text)
        return " ".join(parts)

    one, other = exact(first), exact(second)
    return one != other and one.casefold() == other.casefold()


def bigrams(text: str) -> Counter[str]:
    joined = normalised(text).replace(" ", "")
    return Counter(joined[at : at + 2] for at in range(len(joined) - 1))


def dice(first: Counter[str], second: Counter[str]) -> float:
    size = first.total() + second.total()
    return 2 * (first & second).total() / size if size else 0.0


def mean_the_same(first: str, second: str) -> bool:
    """The same words in the same order, once those that carry no meaning are gone."""
    return _plain(first) == _plain(second)


def _plain(text: str) -> str:
    # The capital in "vitamin A" makes it no article.
    text = normalised(re.sub(r"(?<=\s)A(?=\s)", "a.", text.strip()))
    for pattern, plain in _PLAINER:
        text = pattern.sub(plain, text)
    return text
