"""One user's stored answers: where they are kept, and which of them a new question repeats."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import NamedTuple

from vault_tools.core.clock import with_offset
from vault_tools.core.errors import DocumentIOError, VaultError, warn
from vault_tools.core.paths import Audience, PathLike, fold, name_problem, user_folder
from vault_tools.documents.doctype import DocType
from vault_tools.documents.statements import statements_in
from vault_tools.features.answers.agent_error import AgentError
from vault_tools.features.answers.models import AnswerSettings
from vault_tools.features.answers.notes import StoredAnswer, is_a, read_answer
from vault_tools.features.answers.plugin import ANSWER, DOC_TYPES
from vault_tools.index.view import Select, View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import Vault

_FOLDER, _REPORT_FILE, _LATEST_FILE = "answers", "report.md", "latest.md"
_OWN_TYPES = tuple(doc_type.name for doc_type in DOC_TYPES)

# An answer's revision, time and path. Of the answers to one question, the greatest is the last.
_Rank = tuple[int, float, str]
_Alike = tuple[float, str]  # how similar an answer's question is, and its path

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


class Request(NamedTuple):
    """One question, with all that decides whether it was asked before."""

    question: str  # for an error, its message
    query: str  # what is sent
    error: AgentError | None
    source: str
    goal: str | None
    answerer: str
    notebook: str | None
    settings: AnswerSettings
    chain: Sequence[StoredAnswer] = ()

    @property
    def digest(self) -> str:
        """What it is known by: for an error, its message and file, which edits leave alone."""
        key = _normalised(self.error.message if self.error else self.question)
        if self.error:
            file = unicodedata.normalize("NFC", self.error.file or "").replace("\\", "/")
            key = _ADDRESS.sub("", key) + "\n" + file.removeprefix("./")
        return digest_of(key.encode(errors="surrogatepass"))

    def has_answerer_of(self, answer: PropertyReader) -> bool:
        notebook = answer.text("notebook") or None
        return (answer.text("answerer"), notebook) == (self.answerer, self.notebook)


def require_folder_name(kind: str, name: str) -> str:
    problem = name_problem(name) if isinstance(name, str) else "it is not text"
    if not problem and fold(name) == _LATEST_FILE:
        problem = "the latest answer has that name"
    if problem:
        raise VaultError(
            f"{name!r} cannot be a {kind}, which names a folder: {problem}; "
            "use letters, digits and hyphens"
        )
    return name


def answers_folder(user: str | None) -> str:
    """Where answers are kept. A user's quote that user's notes, so they go in that folder."""
    return _FOLDER if user is None else f"{user_folder(user)}/{_FOLDER}"


class AnswerArchive:
    """Finds and reads one user's stored answers. It looks at the vault once, for one call."""

    def __init__(self, vault: Vault, user: str | None) -> None:
        self.vault, self.user = vault, user
        self.folder = answers_folder(user)
        self.latest = f"{self.folder}/{_LATEST_FILE}"
        self._whole = vault.view()
        self.view = self._whole.narrowed(Audience(user, strict=True))
        self._policy, self.links = vault.policy, LinkFormatter(vault.root)

    def refresh(self) -> None:
        """Look at the vault again. A view is a window on its index, so ours follows."""
        self.vault.view()

    def report_of(self, session: str) -> str:
        return f"{self.folder}/{session}/{_REPORT_FILE}"

    def notes(self, doc_type: DocType) -> dict[str, PropertyReader]:
        found = self.view.find(Select(doc_type, under=self.folder))
        return {path: PropertyReader(note.properties) for path, note in found if note}

    def properties(self, path: str) -> PropertyReader:
        note = self.view.note(path)
        return PropertyReader(note.properties if note else {})

    def linked_from(self, path: str, key: str | None = None) -> list[str]:
        """The files that a note links to: in one property, or with no `key`, anywhere."""
        note = self.view.note(path)
        links = note.links if note else ()
        wanted = (link for link in links if key in (None, fold(link.property or "")))
        targets = (self.view.resolve(path, link).target for link in wanted)
        return list(dict.fromkeys(filter(None, targets)))

    def answers_from(self, path: str) -> list[str]:
        return [other for other in self.linked_from(path) if is_a(self.view, other, ANSWER)]

    def load(self, path: str) -> StoredAnswer:
        document = self.vault.document(path, ANSWER)
        if document is None:
            raise DocumentIOError(f"{path} has just been moved or deleted; try again")
        return read_answer(self.view, document)

    def may_quote(self, path: str) -> bool:
        """Whether a note may be cited: not ours, a template, or a list of all users' files."""
        if self.view.note(path) is None or self._policy.is_exempt(path):
            return False
        doc_type = self.view.doc_type(path)
        if doc_type and (doc_type.inert or doc_type.name in _OWN_TYPES):
            return False
        return fold(path) not in (fold(self.latest), f"{_FOLDER}/{_LATEST_FILE}")

    def version_of(self, path: str, since: int | None = None) -> str:
        """An entry of `cited_versions`. Git may change line endings, so they do not count."""
        # Reading comes first, as it tells the view of a change that it has not seen.
        read = self.view.read(path)
        if read is None or (since is not None and path in self.view.since(since).paths):
            return f"changed {path}"
        digest = digest_of(read[0].replace("\r\n", "\n").encode())
        return f"{digest[:12]} {path}"

    def chain_ending_at(self, note: PathLike) -> list[StoredAnswer]:
        path = self._whole.locate(note).path
        if not self.view.shows(path):
            raise VaultError(f"{path} is private; ask as its user to follow it up")
        if not is_a(self.view, path, ANSWER):
            raise VaultError(
                f"{path} is not an answer; give the note that an earlier question returned"
            )
        turns: dict[str, StoredAnswer] = {}
        while path not in turns and is_a(self.view, path, ANSWER):
            turns[path] = self.load(path)
            path = next(iter(self.linked_from(path, "follows")), path)
        return list(reversed(turns.values()))

    def precedent(self, request: Request) -> tuple[StoredAnswer | None, str | None]:
        """The answer that can be reused, and the note of a question that only looks alike."""
        same, alike = self._matches(request)
        return self._reusable(max(same)[2]) if same else None, max(alike)[1] if alike else None

    def revision_for(self, request: Request, now: datetime, path: str) -> int:
        """What makes a new answer outrank the earlier ones, even if the clock has gone back."""
        same, _ = self._matches(request)
        if not same:
            return 0
        revision, last_time, last_path = max(same)
        return revision + ((int(now.timestamp()), path) < (last_time, last_path))

    def _matches(self, request: Request) -> tuple[list[_Rank], list[_Alike]]:
        """The answers to this question, and those to similar ones with their similarity."""
        parent, is_error = [turn.path for turn in request.chain[-1:]], request.error is not None
        pairs, plain = _bigrams(request.question), _plain(request.question)
        digest, least = request.digest, request.settings.similarity
        same: list[_Rank] = []
        alike: list[_Alike] = []
        for path in self._candidates(digest, pairs, least):
            properties = self.properties(path)
            if not request.has_answerer_of(properties):
                continue
            question, follows = properties.text("question") or "", properties.get("follows")
            others = _bigrams(question)
            dice = 2 * len(pairs & others) / (len(pairs) + len(others) or 1)
            is_same = properties.text("question_hash") == digest or (
                # Every word of an error's message may be a name, so only questions can be reworded.
                dice >= least
                and not (is_error or "error_file" in properties)
                and _plain(question) == plain
            )
            is_same = is_same and not _differ_by_case(request.question, question, is_error)
            # "Why?" means something else in each chain.
            if is_same and (self.linked_from(path, "follows") == parent if parent else not follows):
                time = properties.time("created_at")
                revision = int(properties.number("revision") or 0)
                same.append((revision, time.timestamp() if time else 0, path))
            elif dice >= least and not (is_same and follows):
                alike.append((dice, path))
        return same, alike

    def _candidates(self, digest: str, pairs: set[str], least: float) -> list[str]:
        """Each answer with this hash or a Dice similarity of `least`, and few others."""
        # No text reaches that similarity with fewer pairs in common, so it has one of the rarest.
        needed = max(1, int(len(pairs) * least / (2 - least)))
        with self.view.lock:
            holders = sorted((self.view.keyed(_question_keys, pair) for pair in pairs), key=len)
            possible = set[str]().union(*holders[: len(pairs) - needed + 1])
            shared = Counter(path for paths in holders for path in possible.intersection(paths))
            found = {path for path, count in shared.items() if count >= needed}
            found.update(self.view.keyed(_question_keys, digest))
        return [path for path in found if fold(path).startswith(fold(self.folder) + "/")]

    def _reusable(self, path: str) -> StoredAnswer | None:
        try:
            stored = self.load(path)
        except DocumentIOError as error:
            warn(f"the question is asked again, as its stored answer cannot be read: {error}")
            return None
        since = stored.properties.time("created_at")
        versions = stored.properties.texts("cited_versions")
        return stored if all(self._still_holds(version, since) for version in versions) else None

    def _still_holds(self, version: str, since: datetime | None) -> bool:
        """Whether a cited note is as it was, and nothing that it states has expired since."""
        path = version.partition(" ")[2]
        if not self.may_quote(path) or self.version_of(path) != version:
            return False
        text, note, _ = self.view.read(path) or ("", None, "")
        ends = (each.expires_at for each in statements_in(path, text, note)) if note else ()
        now = with_offset(self.vault.clock())
        return not any(end and end <= now and (since is None or since < end) for end in ends)

    def is_newer(self, path: str, other: str) -> bool:
        try:
            first, second = (os.stat(self.vault.root / each).st_mtime_ns for each in (path, other))
        except OSError:
            return False
        return first >= second


def _question_keys(view: View, path: str) -> list[Hashable]:
    # The path is tested first, so that no other note is unpacked.
    if not (f"{_FOLDER}/" in fold(path) and is_a(view, path, ANSWER) and (note := view.note(path))):
        return []
    properties = PropertyReader(note.properties)
    return [properties.text("question_hash"), *_bigrams(properties.text("question") or "")]


def _bigrams(text: str) -> set[str]:
    """The text's pairs of characters. One that comes again is numbered, so that each counts."""
    joined = _normalised(text).replace(" ", "")
    counts = Counter(map(str.__add__, joined, joined[1:]))
    return {*counts, *(f"{pair}{n}" for pair, count in counts.items() for n in range(1, count))}


def _normalised(text: str) -> str:
    folded = unicodedata.normalize("NFC", text).casefold().translate(_QUOTES)
    return " ".join(folded.replace("？", "?").replace("！", "!").split()).rstrip(_CLOSING)


def _differ_by_case(first: str, second: str, is_error: bool) -> bool:
    """Case counts where a program reads it: `KeyError: 'id'` is not `KeyError: 'ID'`."""

    def exact(text: str) -> str:
        text = " ".join(unicodedata.normalize("NFC", text).translate(_QUOTES).split())
        parts = [_ADDRESS.sub("", text).rstrip(_CLOSING)] if is_error else _LITERAL.findall(text)
        return " ".join(parts)

    one, other = exact(first), exact(second)
    return one != other and one.casefold() == other.casefold()


def _plain(text: str) -> str:
    """The words that carry meaning, in their order."""
    # The capital in "vitamin A" makes it no article.
    text = _normalised(re.sub(r"(?<=\s)A(?=\s)", "a.", text.strip()))
    for pattern, plain in _PLAINER:
        text = pattern.sub(plain, text)
    return text
