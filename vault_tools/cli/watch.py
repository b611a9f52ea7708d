"""The `watch` command."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from vault_tools.cli.options import format_option, open_vault, vault_option
from vault_tools.cli.output import format_finding, print_json, printable, styled
from vault_tools.core.wording import count
from vault_tools.watch.events import WatchEvent
from vault_tools.watch.watcher import Watcher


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
