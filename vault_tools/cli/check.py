"""Commands that report findings, once or as they appear."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vault_tools import __version__
from vault_tools.checks.engine import Report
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


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@vault_option
@format_option("text", "json", "github", "sarif")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the index.")
@click.option("--baseline", type=_FILE, help="Report only findings that this file lacks.")
@click.option("--write-baseline", type=_FILE, help="Accept the present findings into this file.")
@click.option("--fix", is_flag=True, help="First repair the links that have one right answer.")
@click.option("--dry-run", is_flag=True, help="With --fix: print a diff, and change nothing.")
def check_command(
    paths: tuple[Path, ...],
    root: Path | None,
    output_format: str,
    strict: bool,
    no_cache: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    fix: bool,
    dry_run: bool,
) -> None:
    """Report broken links and invalid notes, in the whole vault or in PATH only."""
    if dry_run and (write_baseline or not fix):
        raise click.UsageError("--dry-run goes with --fix, and not with --write-baseline")
    vault = open_vault(root or root_for_paths(paths), use_cache=not no_cache)
    selected = [found_from_here(path, vault.root) or path for path in paths]
    fixed = vault.fix(selected, dry_run=dry_run) if fix else None
    report = vault.check(selected)
    if write_baseline or baseline:
        from vault_tools.checks import reports

        if write_baseline:
            reports.write_baseline(report, write_baseline)
            click.echo(f"{count(len(report.findings), 'finding')} in {write_baseline}", err=True)
        for file in filter(None, (write_baseline, baseline)):
            report = reports.apply_baseline(report, file)
    if fixed is None:
        print_report(vault, report, output_format)
    else:
        _print_with_fixes(vault, report, fixed, output_format)
    click.get_current_context().exit(0 if report.passed(strict=strict) else 1)


def _print_with_fixes(vault: Vault, report: Report, fixed: "FixResult", output_format: str) -> None:
    if output_format == "json":
        return print_json({**report.to_dict(), **fixed._asdict()})
    verb = "fixed" if fixed.diff is None else "would fix"
    lines = [
        f"{f.path}:{f.line}:{f.column}: {verb} {f.rule}: {f.old} -> {f.new}" for f in fixed.fixes
    ]
    lines.append(f"{verb.capitalize()} {count(len(fixed.fixes), 'link')}")
    # Standard output holds one thing that a program can read: a diff, or a report for CI.
    aside = fixed.diff is not None or output_format != "text"
    click.echo("\n".join(map(printable, lines)), err=aside)
    if fixed.diff is None:
        return print_report(vault, report, output_format)
    return print_text(fixed.diff)


def summary(report: Report) -> str:
    counts = f"{count(len(report.errors), 'error')}, {count(len(report.warnings), 'warning')}"
    checked = f"{count(report.notes, 'note')} and {count(report.links, 'link')}"
    return f"Checked {checked}: {counts if report.findings else 'no findings'}"


def print_report(vault: Vault, report: Report, output_format: str) -> None:
    if output_format == "json":
        print_json(report.to_dict())
    elif output_format == "text":
        click.echo("\n".join([*map(format_finding, report.findings), summary(report)]))
    else:
        from vault_tools.checks.reports import github_annotation, repository_prefix, sarif

        prefix = repository_prefix(vault.root)
        if output_format == "sarif":
            print_json(sarif(report.findings, vault.plugins.rules.values(), prefix, __version__))
        else:
            print_lines([*(github_annotation(f, prefix) for f in report.findings), summary(report)])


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
