"""The `vault-tools` command. Subcommands come from plugins and load when they are run."""

import errno
import gc
import io
import os
import sys
from typing import Any

import click

from vault_tools.core.errors import PluginError, VaultError, warn
from vault_tools.core.version import __version__
from vault_tools.core.wording import choose_from
from vault_tools.vault.plugins import installed_plugins

COULD_NOT_RUN = 2
INTERRUPTED = 130
CLOSED_PIPE = 141


class _PluginCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(installed_plugins().commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        plugins = installed_plugins()
        if cmd_name not in plugins.commands:
            plugins.require_complete()
            ctx.fail(f'no command "{cmd_name}"; {choose_from(cmd_name, plugins.commands)}')
        if cmd_name not in ("check", "plugins", "watch"):
            for failure in plugins.failures.values():
                warn(failure)
        command = plugins.commands[cmd_name].load()
        if not isinstance(command, click.Command):
            raise PluginError(f'the plugin command "{cmd_name}" is not a click command')
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(c.name, c.summary) for c in installed_plugins().commands.values()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except VaultError as error:
            _fail(ctx, str(error))
        except OSError as error:
            # Python would otherwise fail again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if _is_closed_pipe(error):
                ctx.exit(CLOSED_PIPE)
            _fail(ctx, str(error))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            # Python's own exit code for a crash is 1, which CI would read as "findings".
            if os.environ.get("VAULT_TOOLS_DEBUG"):
                raise
            _fail(ctx, f"unexpected {error!r}; set VAULT_TOOLS_DEBUG=1 for a traceback to report")


def _fail(ctx: click.Context, message: str) -> None:
    from vault_tools.terminal import printable

    click.echo(f"error: {printable(message)}", err=True)
    ctx.exit(COULD_NOT_RUN)


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls it an invalid argument, as it does a bad file name, which it would name."""
    is_invalid = os.name == "nt" and error.errno == errno.EINVAL and error.filename is None
    return is_invalid or isinstance(error, BrokenPipeError)


@click.group(cls=_PluginCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="vault-tools")
def cli() -> None:
    """An Obsidian vault as the working memory of an AI pipeline.

    Exit codes: 0 clean, 1 findings, 2 could not run.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # A scan makes a great many small tuples and no cycles; collecting often only costs time.
    gc.set_threshold(1_000_000, 5, 5)
    try:
        # On Windows, click would expand variables, `~` and globs, even in a note's text.
        cli(prog_name="vault-tools", windows_expand_args=False)
    except SystemExit:
        # To a coding agent, code 2 from a hook means "erase the person's prompt".
        if sys.argv[1:2] != ["hook"]:
            raise
    finally:
        # Spares the interpreter one last pass over them as it exits.
        gc.freeze()
