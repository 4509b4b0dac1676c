"""`leaktrace stream`."""

import typer

from leaktrace.cli.stream.packages import package, pad, register
from leaktrace.cli.stream.revoking import revoke
from leaktrace.cli.stream.viewers import issue, keys

stream = typer.Typer(
    help="Serve every viewer a traceable stream, from a few encodes.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (package, pad, register, issue, revoke, keys):
    stream.command()(command)
