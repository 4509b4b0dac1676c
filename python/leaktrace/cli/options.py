"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leaktrace.cli.output import warn

if TYPE_CHECKING:
    from leaktrace.vault import Recipient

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
ToOption = Annotated[
    list[str] | None,
    typer.Option("--to", metavar="NAME", help='A recipient: a name, an email, or "Name <email>".'),
]
RecipientsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--recipients",
        metavar="LIST",
        help="A CSV or .xlsx file, with columns headed name, email or id.",
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="A CSV file's encoding, such as cp1252. [default: detected]",
    ),
]
RenamedOption = Annotated[
    bool, typer.Option("--renamed", help="A known id or email with new details is the same person.")
]
ReadmitOption = Annotated[
    bool, typer.Option("--readmit", help="Take on people who were erased, as new recipients.")
]
SameSourceOption = Annotated[
    bool, typer.Option("--same-source", help="The same people leaked them all: pool the evidence.")
]
FalseAccusationOption = Annotated[
    float,
    typer.Option(
        "--false-accusation", help="The greatest chance that a verdict names any innocent."
    ),
]


def listed_recipients(
    to: list[str] | None, lists: list[Path] | None, encoding: str | None = None
) -> "list[Recipient | str]":
    """Everyone given by --to and --recipients."""
    from leaktrace.workflow.recipient_lists import read_recipients

    listed: list[Recipient | str] = [*(to or [])]
    for path in lists or []:
        listed += read_recipients(path, encoding=encoding, notify=warn)
    return listed
