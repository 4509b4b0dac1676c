"""`leaktrace trace`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leaktrace.bounds import rounded_up
from leaktrace.cli.options import (
    FalseAccusationOption,
    JsonOption,
    ReportOption,
    SameSourceOption,
    ThreadsOption,
    VaultOption,
)
from leaktrace.cli.output import EXIT_ERROR, describe, progress_bar, say, say_json, warn
from leaktrace.errors import InputError
from leaktrace.progress import unwatched
from leaktrace.workflow.wording import cautions, estimate, headline, supplied_by

if TYPE_CHECKING:
    from leaktrace.workflow.verdicts import Finding, Trace


def trace(
    leaks: Annotated[list[Path], typer.Argument(help="The leaked files.")],
    vault: VaultOption = None,
    report: ReportOption = None,
    same_source: SameSourceOption = False,
    false_accusation: FalseAccusationOption = 1e-6,
    works_tried: Annotated[
        int,
        typer.Option(min=1, help="Count at least this many works, to repeat a report's bounds."),
    ] = 1,
    threads: ThreadsOption = None,
    json: JsonOption = False,
) -> None:
    """Name the recipients whose copies a leak was made from.

    Exits with 0 if someone is named, 1 if nobody is, and 2 if any file could not be traced.
    """
    from leaktrace.files.durable import check_new
    from leaktrace.vault import Vault
    from leaktrace.workflow.trace import tracing
    from leaktrace.workflow.trace.report import write_report

    store = Vault(vault)
    if report:
        check_new(report)
    groups = [leaks] if same_source else [[leak] for leak in leaks]
    results = []
    with progress_bar("Tracing") as progress:
        for done, group in enumerate(groups):
            progress(done, len(groups))
            try:
                result = tracing.trace(
                    group,
                    vault=store,
                    same_source=True,
                    false_accusation=false_accusation,
                    works_tried=works_tried,
                    threads=threads,
                    progress=progress if len(groups) == 1 else unwatched,
                )
            except (InputError, OSError) as error:
                if len(groups) == 1:
                    raise
                warn(f"error: {describe(error)}")
                if json:  # Each leak keeps its line.
                    failure = {"error": describe(error), "type": type(error).__name__}
                    say_json({**failure, "leaks": [{"path": str(group[0])}]})
                continue
            results.append(result)
            if json:
                say_json(result.to_dict())
            else:
                for leak in result.leaks:
                    found = " and ".join(map(_original_of, leak.findings)) or "no original"
                    say(f"{leak.path} matches {found}.")
                say_verdict(result)
    if not all(result.recorded for result in results):
        warn("The vault cannot be written to, so later reports will not list this trace.")
    if report and results:
        write_report(results, report)
        warn(f"Wrote the report to {report}")
    if len(results) < len(groups):
        raise typer.Exit(EXIT_ERROR)
    if not any(result.accused for result in results):
        raise typer.Exit(1)


def _original_of(finding: "Finding") -> str:
    return finding.label if len(finding.work.tracks) > 1 else f"the original {finding.label}"


def say_verdict(result: "Trace") -> None:
    say(f"{result.outcome}: {headline(result)}")
    for each in result.accused:
        person = each.recipient
        former = f", also listed as {', '.join(person.former_names)}" if person.former_names else ""
        bound = rounded_up(each.false_accusation_bound)
        say(f"  {person}{former}  (false-accusation bound {bound})")
        for part in supplied_by(each, result):
            say(f"    seems to supply {part}")
    for caution in cautions(result):
        say(caution)
    if result.accused and result.unnamed_remain:
        say("Other copies seem to be in the mix, too faintly to name.")
    if said := estimate(result):
        say(said)
