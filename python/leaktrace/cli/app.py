"""The `leaktrace` command: its subcommands, and how failures end."""

import logging
import os
import sys
import traceback
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from leaktrace.cli.output import EXIT_BROKEN_PIPE, EXIT_ERROR, EXIT_INTERRUPTED, describe, warn
from leaktrace.errors import Error

# Each is a module of this package with a function, or a Typer group, of the same name.
# A module imports heavy libraries inside its function, so that --help stays quick.
COMMANDS: list[str] = [
    # One a line, in the order of --help.
    "demo",
    "mark",
    "trace",
    "stream",
    "codewords",
    "decode",
    "plan",
    "simulate",
    "vault",
    "audit",
]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # Decoders remark on a damaged file in their own words, before we say what is wrong.
        for name in ("PIL", "tifffile", "imagecodecs"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module=r"PIL\.")
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would fail again as it flushes.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(EXIT_BROKEN_PIPE)
        except EOFError as error:  # Typer would exit with 1 for this.
            raise Error(describe(error)) from error


def _show_version(wanted: bool) -> None:
    if wanted:
        from leaktrace._native import VERSION

        print(f"leaktrace {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="After a failure, print a traceback for a bug report.")
    ] = False,
) -> None:
    """Mark each recipient's copy invisibly, and name the sources of a leak."""


def build_app() -> typer.Typer:
    """The Typer application with every command."""
    app = typer.Typer(
        cls=_Commands,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        command = getattr(import_module(f"{__package__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Every failure exits with 2, since 1 means that nobody was named."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Taken here, so that it may stand anywhere: people add it to the end of a command that failed.
    options_end = arguments.index("--") if "--" in arguments else len(arguments)
    debug = "--debug" in arguments[:options_end]
    arguments = [each for at, each in enumerate(arguments) if each != "--debug" or at > options_end]
    try:
        # On Windows, Typer would expand even a quoted "leak[1].jpg" or "a$b" into something else.
        build_app()(arguments, prog_name="leaktrace", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        if debug:  # It shows code and messages, never the values of variables.
            warn(traceback.format_exc().rstrip())
        warn(f"error: {describe(error)}")
        sys.exit(EXIT_ERROR)
