"""The command group, and the one place where errors become exit statuses."""

import gc
import sys
from collections import Counter
from importlib import import_module
from typing import Any

import click

import rsgeo
from rsgeo.core.redact import note_urls
from rsgeo_cli.console import prepare_streams, reporting
from rsgeo_cli.exiting import exit_on_signals, quick_exit
from rsgeo_cli.flags import note_flags, with_flags

COMMANDS = (
    "map",
    "objects",
    "change",
    "assess",
    "sample",
    "zones",
    "regroup",
    "attributes",
    "train",
    "bench",
    "models",
    "cache",
    "live",
)


class Failure(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Each command is the `command` of the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"rsgeo_cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        _refuse_repeats(self, ctx, args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting():
                return super().invoke(ctx)
        except rsgeo.RsgeoError as error:
            raise Failure(with_flags(str(error))) from error


def _refuse_repeats(group: click.Group, parent: click.Context, args: list[str]) -> None:
    """Click would keep an option's last value and drop the others in silence."""
    if not args or not (command := group.get_command(parent, args[0])):
        return
    note_flags(command)
    ctx = click.Context(command, parent, args[0], resilient_parsing=True)
    _, rest, given = command.make_parser(ctx).parse_args(args[1:])
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[-1]} was given {times} times, but takes one value.", ctx)
    if isinstance(command, click.Group):
        _refuse_repeats(command, ctx, rest)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(rsgeo.__version__, prog_name="rsgeo")
def cli() -> None:
    """Land-cover maps from a georeferenced image, class names and a few clicked examples."""


def main() -> None:
    gc.set_threshold(100_000)  # at its usual pace the collector takes a tenth of a small job
    exit_on_signals()
    note_urls(sys.argv)
    prepare_streams()
    with quick_exit():
        try:
            sys.exit(cli(prog_name="rsgeo", standalone_mode=False))
        except click.ClickException as error:
            error.show(sys.stderr)  # Click's own choice of stream can bypass the redaction
            sys.exit(error.exit_code)
