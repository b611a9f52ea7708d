"""The last report on the whole vault, which serves again for as long as no file changes."""

import os
from collections.abc import Callable

from vault_tools.checks.engine import Report
from vault_tools.checks.rule import Policy
from vault_tools.core.findings import Finding
from vault_tools.index.index import Index, Survey
from vault_tools.storage.journal import CONFLICTS, JOURNAL

_GROUP = "reports"

# Gives the report, and the policy under which it lasts, or None.
WholeCheck = Callable[[Survey | None], tuple[Report, Policy | None]]


def last_report_or(check: WholeCheck, index: Index, policy: Policy) -> Report:
    """For an index without a feed, which need not be loaded then. Call it under its lock."""
    if index.cache is None or _has_state_findings(index):
        return check(None)[0]
    survey = Survey.of(index.root)
    listing = survey.digest()
    stamp = listing, policy.fingerprint
    last = listing and index.cache.load(_GROUP).get("last")
    if last and last[0] == stamp:
        _, notes, links, findings, extras = last
        report = Report(notes, links, [Finding(*row) for row in findings])
        vars(report).update(extras)
        return report
    report, lasts_under = check(survey)
    if listing and lasts_under is policy and not (index.unreadable or _has_state_findings(index)):
        last = stamp, report.notes, report.links, [*map(tuple, report.findings)], vars(report)
        index.cache.save(_GROUP, {"last": last})
    return report


def _has_state_findings(index: Index) -> bool:
    """They come from the state folder, which no listing covers."""
    conflicts = (names for _, _, names in os.walk(index.root / CONFLICTS))
    return os.path.lexists(index.root / JOURNAL) or any(conflicts)
