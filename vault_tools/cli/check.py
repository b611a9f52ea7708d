"""Commands that report findings, once or as they appear."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vault_tools.checks.engine import Report
from vault_tools.core.paths import BASELINE_FILE
from vault_tools.core.version import __version__
from vault_tools.core.wording import count
from vault_tools.terminal import (
    format_finding,
    format_option,
    found_from_here,
    open_vault,
    print_json,
    print_lines,
    print_text,
    printable,
    styled,
    vault_option,
)
from vault_tools.vault.settings import root_for_paths
from vault_tools.vault.vault import Vault

if TYPE_CHECKING:
    from vault_tools.edits.records import FixResult

_FILE = click.Path(dir_okay=False, path_type=Path)
_GROUPS = {
    "rule": "By rule",
    "target": "By missing target",
    "target_folder": "By missing target's folder",
    "folder": "By folder",
}
_MOST_ROWS = 20


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@vault_option
@format_option("text", "json", "github", "sarif")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the index.")
@click.option("--baseline", type=_FILE, help="Report only findings that this file lacks.")
@click.option("--write-baseline", type=_FILE, help="Accept the present findings into this file.")
@click.option("--fix", is_flag=True, help="First repair the links that have one right answer.")
@click.option(
    "--only", multiple=True, metavar="REASON", help="With --fix: only for this reason, such as git."
)
@click.option("--dry-run", is_flag=True, help="With --fix: print a diff, and change nothing.")
@click.option("--since", metavar="REV", help="Report only findings that this git commit lacked.")
@click.option("--prune-baseline", is_flag=True, help="Drop the baseline's unneeded entries.")
@click.option("--statistics", is_flag=True, help="Count findings by rule, target and folder.")
def check_command(
    paths: tuple[Path, ...],
    root: Path | None,
    output_format: str,
    strict: bool,
    no_cache: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    fix: bool,
    only: tuple[str, ...],
    dry_run: bool,
    since: str | None,
    prune_baseline: bool,
    statistics: bool,
) -> None:
    """Report broken links and invalid notes, in the whole vault or in PATH only."""
    if dry_run and (write_baseline or prune_baseline or not fix):
        raise click.UsageError("--dry-run goes with --fix, and not with a change to a baseline")
    if only and not fix:
        raise click.UsageError("--only chooses among the repairs of --fix; add --fix")
    if write_baseline and (since is not None or prune_baseline):
        raise click.UsageError("--write-baseline accepts all; drop --since and --prune-baseline")
    vault = open_vault(root or root_for_paths(paths), use_cache=not no_cache)
    selected = [found_from_here(path, vault.root) or path for path in paths]
    if fix and since is not None:
        vault.check(selected, since)  # An unknown commit is refused before anything is changed.
    fixed = vault.fix(selected, dry_run=dry_run, only=only) if fix else None
    report = vault.check(selected, since)
    baseline = baseline or (vault.root / BASELINE_FILE if prune_baseline else None)
    if write_baseline or baseline:
        from vault_tools.checks import baseline as baselines

        if write_baseline:
            baselines.write_baseline(report, write_baseline)
            click.echo(f"{count(len(report.findings), 'finding')} in {write_baseline}", err=True)
            report = report.narrowed(())
        elif baseline:
            whole = vault.check() if selected or since else report
            whole = whole.narrowed([*whole.findings, *{*report.findings} - {*whole.findings}])
            report = baselines.apply_baseline(report, whole, baseline, vault.root, prune_baseline)
    extras: dict[str, Any] = {}
    if statistics:
        from vault_tools.checks import reports

        extras["statistics"] = reports.statistics(report.findings, vault.root)
    if fixed and output_format == "json":
        extras |= fixed._asdict()
    elif fixed:
        _print_fixes(fixed, output_format)
    if fixed and fixed.diff is not None and output_format != "json":
        print_text(fixed.diff)
    else:
        print_report(vault, report, output_format, extras)
    click.get_current_context().exit(0 if report.passed(strict=strict) else 1)


def _print_fixes(fixed: "FixResult", output_format: str) -> None:
    verb = "fixed" if fixed.diff is None else "would fix"
    lines: list[str] = []
    for fix in fixed.fixes:
        place = f"{fix.path}:{fix.line}:{fix.column}"
        lines += f"{place}: {verb} {fix.rule}: {fix.old} -> {fix.new}", f"  {fix.reason}"
    lines.append(f"{verb.capitalize()} {count(len(fixed.fixes), 'link')}")
    # Standard output holds one thing that a program can read: a diff, or a report for CI.
    aside = fixed.diff is not None or output_format != "text"
    click.echo("\n".join(map(printable, lines)), err=aside)


def summary(report: Report) -> str:
    counts = f"{count(len(report.errors), 'error')}, {count(len(report.warnings), 'warning')}"
    checked = f"{count(report.notes, 'note')} and {count(report.links, 'link')}"
    line = f"Checked {checked}: {counts if report.findings else 'no findings'}"
    if passed := report.passed_over:
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in passed.items())
        why = f"({reasons})" if len(passed) > 1 else next(iter(passed))
        line += f"; passed over {count(sum(passed.values()), 'file')} {why}"
    if unneeded := report.baseline.get("unneeded"):
        line += f"\nNo longer needed in the baseline: {count(unneeded, 'finding')}"
        line += "; run with --prune-baseline"
    elif "pruned" in report.baseline:
        line += f"\nPruned {count(report.baseline['pruned'], 'finding')} from the baseline"
    return line


def _statistics_lines(groups: dict[str, dict[str, int]]) -> list[str]:
    lines = []
    for name, counts in groups.items():
        rows = [f"{number:>7,}  {key}" for key, number in counts.items()]
        if (more := len(rows) - _MOST_ROWS) > 0:
            rows[_MOST_ROWS:] = [f"{'':9}and {more:,} more; --format json has all"]
        lines += [_GROUPS[name], *map(printable, rows)] if rows else []
    return lines


def print_report(
    vault: Vault, report: Report, output_format: str, extras: Mapping[str, Any] = {}
) -> None:
    table = _statistics_lines(extras.get("statistics", {}))
    if output_format == "json":
        print_json({**report.to_dict(), **extras})
    elif output_format == "text":
        click.echo("\n".join([*(table or map(format_finding, report.findings)), summary(report)]))
    else:
        from vault_tools.checks.reports import github_annotation, repository_prefix, sarif

        prefix = repository_prefix(vault.root)
        if output_format == "sarif":
            print_json(sarif(report.findings, vault.plugins.rules.values(), prefix, __version__))
        else:
            print_lines([*(github_annotation(f, prefix) for f in report.findings), summary(report)])
        if table:
            click.echo("\n".join(table), err=True)


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@vault_option
@format_option()
@click.option("--report", metavar="NOTE", help="Keep the findings in this note of the vault.")
@click.option("--poll", is_flag=True, help="Do without file events, as on network drives and WSL.")
def watch_command(
    folder: Path | None, root: Path | None, output_format: str, report: str | None, poll: bool
) -> None:
    """Check the vault, then report findings as they appear and clear, until Ctrl-C."""
    # A check needs neither.
    import signal

    from vault_tools.watch.watcher import Watcher, WatchEvent

    if folder and root:
        raise click.UsageError("name the vault once, as DIR or with --vault")
    vault = open_vault(folder or root)

    def show(event: WatchEvent) -> None:
        if event.message:
            click.echo(f"notice: {printable(event.message)}", err=True)
        if output_format == "json":
            print_json(event.to_dict(), indent=None)
        elif event.event == "ready":
            found = count(len(watcher.findings), "finding")
            click.echo(printable(f"Watching {vault.root}: {found}. Ctrl-C stops."))
        elif event.finding and event.event == "resolved":
            cleared = format_finding(event.finding._replace(hint=None))
            click.echo(f"{styled('resolved', 'green')} {cleared}")
        elif event.finding:
            click.echo(format_finding(event.finding))

    watcher = Watcher(vault, show, report=report, poll=poll)
    # Being told to stop is how a watch ends, so the exit code is 0.
    with suppress(KeyboardInterrupt):
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        watcher.run()
