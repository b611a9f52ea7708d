"""One page of a text with its header, as it goes into a prompt."""

from typing import Literal, NamedTuple

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.wording import count, one_line
from vault_tools.links.fragments import Address
from vault_tools.markdown.escaping import fence_marker
from vault_tools.retrieval.content import Absence, Content, NoTextError, Stream, use_content
from vault_tools.retrieval.viewport import TextViewport
from vault_tools.storage.store import Store

Status = Literal["live", "snapshot", "stale"] | Absence

_STALE = "stale snapshot (the source has changed or gone since it was taken)"


class ResourceView(NamedTuple):
    """One page of a resource. `str()` gives it with its header, as it goes into a prompt.

    `shown` says which part `text` is. Without text, `status` says why, and `shown` explains.
    """

    name: str
    status: Status
    size: int | None  # of the whole file, in bytes
    digest: str | None  # of the whole file
    shown: str
    text: str | None = None
    first_line: int | None = None
    last_line: int | None = None
    next_start: int | None = None

    def __str__(self) -> str:
        facts = [f"Status: {_STALE if self.status == 'stale' else self.status}"]
        if self.size is not None:
            facts.append(f"Size: {count(self.size, 'byte')}")
        if self.text is None:
            body = one_line(self.shown, 1000) + "."
        else:
            more = self.next_start is not None
            facts.append(f"Shown: {self.shown}")
            facts.append(f"Next page: start {self.next_start}" if more else "No further page")
            body = fenced(self.text)
        return f"Resource: {one_line(self.name, 1000)}\n{' | '.join(facts)}\n{body}"


def fenced(text: str) -> str:
    """Exactly `text`, in a fence that nothing in it can close."""
    marker = fence_marker(text)
    ending = "" if text.endswith("\n") or not text else "\n"
    return f"{marker}\n{text}{ending}{marker}"


def view_of(
    name: str, status: Status, content: Content | Stream, viewport: TextViewport
) -> ResourceView:
    page = viewport.page(content.text, content.first_line)
    if page.first_line is None:
        shown = "no lines" + (f" from character {page.start}" if page.start else "")
    else:
        shown = f"lines {page.first_line}-{page.last_line}, characters {page.start}-{page.end}"
    if viewport.grep:
        shown += f', matching "{one_line(viewport.grep, 80)}"'
    if viewport.tail:
        shown += f", of the last {count(viewport.tail, 'line')}"
    lines = page.first_line, page.last_line
    return ResourceView(
        name, status, content.size, content.digest, shown, page.text, *lines, page.next_start
    )


def live_view(store: Store, address: Address, viewport: TextViewport) -> ResourceView:
    """Of the file as it is now, which is not held in memory if it is large."""
    name = str(address)
    try:
        return use_content(store, address, lambda text: view_of(name, "live", text, viewport))
    except NoTextError as error:
        return statement_of(name, error)


def read_page(store: Store, address: Address, viewport: TextViewport) -> ResourceView:
    """Like `live_view`, but only a binary file gives no text: any other absence is an error."""
    view = live_view(store, address, viewport)
    if view.text is None and view.status != "binary":
        raise (VaultError if view.status == "unreadable" else NotFoundError)(view.shown)
    return view


def statement_of(name: str, error: NoTextError) -> ResourceView:
    return ResourceView(name, error.status, error.size, None, str(error))
