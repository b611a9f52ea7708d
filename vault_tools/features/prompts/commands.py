"""Commands that read part of a file, and that run context templates."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vault_tools.core.wording import count
from vault_tools.terminal import (
    emit,
    format_option,
    open_vault,
    print_json,
    print_table,
    typed_address,
    vault_option,
)

if TYPE_CHECKING:
    from vault_tools.features.prompts.runner import StepRunner

_POSITIVE = click.IntRange(min=1)


@click.command()
@click.argument("address", metavar="NOTE[#HEADING|#^ID]")
@click.option("--grep", metavar="PATTERN", help="Only lines that match this regular expression.")
@click.option("--start", type=click.IntRange(min=0), default=0, help="The first character, from 0.")
@click.option(
    "--size", type=_POSITIVE, default=16_384, show_default=True, help="Characters a page."
)
@click.option("--tail", type=_POSITIVE, help="Only this many last lines.")
@click.option("--line-numbers", is_flag=True, help="Show the file's own line numbers.")
@click.option(
    "--width",
    type=click.IntRange(min=0),
    default=256,
    show_default=True,
    help="Wrap longer lines; 0 leaves them.",
)
@click.option("--cut", is_flag=True, help="Cut long lines instead of wrapping them.")
@vault_option
@format_option()
def read_command(
    address: str,
    size: int,
    width: int,
    cut: bool,
    root: Path | None,
    output_format: str,
    **part: Any,
) -> None:
    """Print one page of a note, section, block or text file, as it would stand in a prompt."""
    from vault_tools.features.prompts.resources import ResourceManager
    from vault_tools.retrieval.viewport import TextViewport

    vault = open_vault(root)
    viewport = TextViewport(page_size=size, column_width=width or None, wrap=not cut, **part)
    view = ResourceManager(vault).read(typed_address(vault, address), viewport)
    emit(output_format, view, str(view))


@click.group()
def context_command() -> None:
    """Run the templates in Contexts/, and manage their cache."""


def _with_runner(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--vault` and `--format` to a command, which is given a `StepRunner` first."""

    @wraps(function)
    def run(root: Path | None, **values: Any) -> None:
        from vault_tools.features.prompts.runner import StepRunner

        vault = open_vault(root)
        # A bare name is a template's, even if the working folder has a folder of that name.
        if Path(values.get("template") or "").is_file():
            values["template"] = typed_address(vault, values["template"])
        function(StepRunner(vault), **values)

    return vault_option(format_option()(run))


def _variables(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [item.partition("=") for item in given]
    for name, equals, value in pairs:
        if not (name.strip() and equals):
            raise click.BadParameter(f'"{name}{equals}{value}" is not NAME=VALUE')
    return {name.strip(): value for name, _, value in pairs}


@context_command.command("run")
@click.argument("template")
@click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_variables,
    help="The value of {{NAME}}. May be repeated.",
)
@click.option("--fresh", is_flag=True, help="Run every step, and replace what is cached.")
@_with_runner
def run_command(
    runner: "StepRunner", template: str, variables: dict[str, str], fresh: bool, output_format: str
) -> None:
    """Run the steps of TEMPLATE, a name in Contexts/ or a path, and print their outputs."""
    run = runner.run(template, variables, fresh=fresh)
    texts = (
        f"## {step.id} ({'cached' if step.cached else 'ran'}: {step.reason})\n\n{step.output}"
        for step in run.steps
    )
    emit(output_format, run.to_dict(), "\n\n".join(texts))


@context_command.command("list")
@_with_runner
def list_command(runner: "StepRunner", output_format: str) -> None:
    """List the templates."""
    paths = runner.templates()
    emit(output_format, paths, paths)


@context_command.group("cache")
def cache_command() -> None:
    """List or clear the cached steps of this vault."""


@cache_command.command("list")
@click.argument("template", required=False)
@_with_runner
def cache_list_command(runner: "StepRunner", template: str | None, output_format: str) -> None:
    """List the cached steps of TEMPLATE, or of every template."""
    steps = runner.cached_steps(template)
    if output_format == "json":
        return print_json(steps)
    return print_table(
        ("Template", "Step", "Model", "Made", "Expires"),
        ((*step[:4], "expired" if step.expired else step.expires) for step in steps),
    )


@cache_command.command("clear")
@click.argument("template", required=False)
@_with_runner
def cache_clear_command(runner: "StepRunner", template: str | None, output_format: str) -> None:
    """Remove the cached steps of TEMPLATE, or of every template."""
    removed = runner.clear_cache(template)
    emit(output_format, {"removed": removed}, [f"Removed {count(removed, 'cached step')}."])
