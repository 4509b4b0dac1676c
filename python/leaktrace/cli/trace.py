"""`leaktrace trace`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leaktrace.cli.look_ups import say_look_ups
from leaktrace.cli.options import (
    FalseAccusationOption,
    JsonOption,
    ReportOption,
    SameSourceOption,
    ThreadsOption,
    VaultOption,
)
from leaktrace.cli.output import EXIT_ERROR, describe, progress_bar, say_json, warn
from leaktrace.cli.passwords import ask_password
from leaktrace.cli.verdicts import say_sifting, say_trace
from leaktrace.errors import InputError
from leaktrace.progress import unwatched

if TYPE_CHECKING:
    from leaktrace.workflow.verdicts import Sifting, Trace, Unreadable

_FOR_THE_REPORT = "For the report"


def trace(
    leaks: Annotated[
        list[Path],
        typer.Argument(
            help="The leaked files, or folders to sift. Or a stream's address or token."
        ),
    ],
    vault: VaultOption = None,
    report: ReportOption = None,
    case: Annotated[
        str | None, typer.Option(help="A case reference.", rich_help_panel=_FOR_THE_REPORT)
    ] = None,
    examiner: Annotated[
        str | None, typer.Option(help="Who made the trace.", rich_help_panel=_FOR_THE_REPORT)
    ] = None,
    found_at: Annotated[
        str | None, typer.Option(help="Where the leak was found.", rich_help_panel=_FOR_THE_REPORT)
    ] = None,
    same_source: SameSourceOption = False,
    false_accusation: FalseAccusationOption = 1e-6,
    works_tried: Annotated[
        int,
        typer.Option(min=1, help="Count at least this many works, to repeat a report's bounds."),
    ] = 1,
    keys: Annotated[
        Path | None,
        typer.Option(metavar="KEYS.toml", help="To look up tokens that release 0.1.0 made."),
    ] = None,
    threads: ThreadsOption = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Add the technical figures, and list every file.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Name the recipients whose copies a leak was made from.

    Exits with 0 if someone is named, 1 if nobody is, and 2 if a file that was given by name could
    not be traced. A stream's playlist, address or token is looked up in the records instead.
    """
    from leaktrace.files.durable import check_new
    from leaktrace.vault import Vault
    from leaktrace.workflow.trace import tracing
    from leaktrace.workflow.trace.report import write_report
    from leaktrace.workflow.trace.sifting import sift
    from leaktrace.workflow.trace.suspects import texts_among
    from leaktrace.workflow.verdicts import Sifting

    store = Vault(vault)
    if report:
        check_new(report)
    elif case or examiner or found_at:
        raise InputError("--case, --examiner and --found-at go into a report: add --report")
    texts, others = texts_among(leaks, store)
    if report and texts:
        if not others:
            raise InputError("a look-up is no verdict, and has no report: leave out --report")
        warn("The report leaves out the look-ups, which are no verdicts.")
    is_found = say_look_ups(texts, keys, store, json)
    if texts and not others:
        raise typer.Exit(0 if is_found else 1)
    is_batch = not same_source and (len(leaks) > 1 or leaks[0].is_dir())

    def password(path: Path) -> str | None:
        """A folder may hold any number of other people's encrypted files."""
        return ask_password(path) if path in leaks or not is_batch else None

    with progress_bar("Tracing") as progress:
        if is_batch:
            results = sift(
                others,
                vault=store,
                false_accusation=false_accusation,
                works_tried=works_tried,
                threads=threads,
                password=password,
                progress=progress,
                each=_say_line if json else unwatched,
                previews=bool(report),
            )
        else:
            result = tracing.trace(
                others,
                vault=store,
                same_source=True,
                false_accusation=false_accusation,
                works_tried=works_tried,
                threads=threads,
                password=password,
                progress=progress,
            )
            results = Sifting([result])
    failed = [each for each in results.unreadable if each.path in leaks]
    for each in failed:
        warn(f"error: {describe(each.error)}")
    if is_batch and not json:
        say_sifting(results, verbose)
    elif not json:
        say_trace(result, verbose)
    elif not is_batch:
        say_json(result.to_dict())
    if not all(each.recorded for each in results.traces):
        warn("The vault cannot be written to, so later reports will not list this trace.")
    if report and results.traces:
        write_report(results, report, case=case, examiner=examiner, found_at=found_at)
        warn(f"Wrote the report to {report}")
    if failed or not (results.hits or is_found):
        raise typer.Exit(EXIT_ERROR if failed else 1)


def _say_line(result: "Trace | Unreadable", so_far: "Sifting") -> None:
    from leaktrace.workflow.verdicts import Unreadable

    if isinstance(result, Unreadable):
        failure = {"error": describe(result.error), "type": type(result.error).__name__}
        say_json({**failure, "leaks": [{"path": str(result.path)}]})
    else:
        say_json({**result.to_dict(), "any_false_accusation": so_far.any_false_accusation})
