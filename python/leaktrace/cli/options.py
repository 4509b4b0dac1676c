"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

VaultOption = Annotated[
    Path | None,
    typer.Option(
        "--vault",
        metavar="DIR",
        help="The vault's folder. [default: $LEAKTRACE_VAULT, or in your data folder]",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Write a report that can be handed over."),
]
ThreadsOption = Annotated[
    int | None, typer.Option("--threads", min=1, help="Threads to use. [default: every core]")
]
