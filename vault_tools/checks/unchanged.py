"""The last report on the whole vault, which serves again for as long as no file changes."""

from collections.abc import Callable

from vault_tools.checks.engine import Report, state_findings
from vault_tools.checks.rule import Policy
from vault_tools.core.findings import Finding
from vault_tools.index.index import Index, Survey

_GROUP = "reports"

# Gives the report, and the policy under which it lasts, or None.
WholeCheck = Callable[[Survey | None], tuple[Report, Policy | None]]


def last_report_or(check: WholeCheck, index: Index, policy: Policy) -> Report:
    """For an index without a feed, which need not be loaded then. Call it under its lock."""
    if index.cache is None or any(state_findings(index.root, policy)):
        return check(None)[0]
    survey = Survey.of(index.root)
    listing = survey.digest()
    stamp = listing, policy.fingerprint
    last = listing and index.cache.load(_GROUP).get("last")
    if last and last[0] == stamp:
        _, notes, links, findings, passed_over = last
        return Report(notes, links, [Finding(*row) for row in findings], passed_over)
    report, lasts_under = check(survey)
    is_clean = not (index.unreadable or any(state_findings(index.root, policy)))
    if listing and lasts_under is policy and is_clean:
        last = stamp, report.notes, report.links, [*map(tuple, report.findings)], report.passed_over
        index.cache.save(_GROUP, {"last": last})
    return report
