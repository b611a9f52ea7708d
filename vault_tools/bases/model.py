"""What a base says. It loads no parser, as a query without a base needs none."""

from typing import NamedTuple

from vault_tools.core.paths import fold

JOINERS = ("and", "or", "not")


class Group(NamedTuple):
    """`not` holds when none of its members does. They are expressions, or groups with members."""

    joiner: str
    members: "list[Group | str]"


class Order(NamedTuple):
    column: str
    descending: bool


class BaseView(NamedTuple):
    name: str = ""
    filters: Group = Group("and", [])
    columns: tuple[str, ...] = ()
    sort: tuple[Order, ...] = ()
    group_by: Order | None = None
    limit: int | None = None
    summaries: dict[str, str] = {}


class Base(NamedTuple):
    filters: Group = Group("and", [])
    formulas: dict[str, str] = {}
    labels: dict[str, str] = {}
    summaries: dict[str, str] = {}
    views: tuple[BaseView, ...] = (BaseView(),)

    def view(self, name: str) -> BaseView | None:
        """The first, if no name is given. The exact spelling wins."""
        exact = (view for view in self.views if not name or view.name == name)
        loose = (view for view in self.views if fold(view.name).strip() == fold(name).strip())
        return next(exact, None) or next(loose, None)
