"""`leaktrace demo`."""

from pathlib import Path
from typing import Annotated

import typer

from leaktrace.cli.options import ReportOption
from leaktrace.cli.output import progress_bar, say, warn
from leaktrace.cli.verdicts import say_verdict


def demo(
    picture: Annotated[
        Path | None, typer.Argument(help="Your own picture. [default: one that is drawn]")
    ] = None,
    recipients: Annotated[int, typer.Option(help="How many get a copy.")] = 100,
    colluders: Annotated[int, typer.Option(help="How many of them average their copies.")] = 5,
    report: ReportOption = None,
) -> None:
    """Mark a picture, mix some of the copies, and trace the mix. Your vault is not touched."""
    from leaktrace.files.durable import check_new
    from leaktrace.workflow import demo as story
    from leaktrace.workflow.trace.report import write_report

    if report:
        check_new(report)
    with progress_bar("Copies") as progress:
        result = story.demo(
            picture, recipients=recipients, colluders=colluders, progress=progress, notify=warn
        )
    say_verdict(result.trace)
    named = {each.recipient.name for each in result.trace.accused}
    truth = set(result.colluders)
    say(f"Really mixed: {', '.join(result.colluders)}")
    say(f"Named {len(named & truth)} of {len(truth)}, and {len(named - truth)} innocents.")
    if report:
        write_report(result.trace, report)
        warn(f"Wrote the report to {report}")
    if not named:
        raise typer.Exit(1)
