"""`leaktrace mark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leaktrace.cli.identity import SamePersonOption
from leaktrace.cli.options import (
    EncodingOption,
    JsonOption,
    RecipientsOption,
    RenamedOption,
    ThreadsOption,
    ToOption,
    VaultOption,
    listed_recipients,
)
from leaktrace.cli.output import EXIT_ERROR, progress_bar, say, say_json, warn
from leaktrace.workflow.wording import BACK_UP, counted, withstands

if TYPE_CHECKING:
    from leaktrace.vault import Track
    from leaktrace.workflow.mark.marking import MarkResult
    from leaktrace.workflow.mark.originals import Refusal


def mark(
    files: Annotated[list[Path], typer.Argument(help="Originals, or folders of them.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write a folder for each recipient.")
    ],
    to: ToOption = None,
    recipients: RecipientsOption = None,
    encoding: EncodingOption = None,
    renamed: RenamedOption = False,
    same_person: SamePersonOption = None,
    keep_sound: Annotated[
        bool, typer.Option("--keep-sound", help="Pass a film's sound on as it is, unmarked.")
    ] = False,
    vault: VaultOption = None,
    threads: ThreadsOption = None,
    json: JsonOption = False,
) -> None:
    """Make an invisibly marked copy of each file for each recipient.

    Run it again to finish an interrupted run or to add recipients. Exits with 2 if any file was
    refused.
    """
    from leaktrace.workflow.mark import marking

    listed = listed_recipients(to, recipients, encoding)
    with progress_bar("Marking") as progress:
        result = marking.mark(
            files,
            listed,
            out,
            vault=vault,
            renamed=renamed,
            same_person=same_person or (),
            keep_sound=keep_sound,
            threads=threads,
            progress=progress,
            notify=warn,
            on_refusal=_say_refused,
        )
    if json:
        say_json(result.to_dict())
    elif result.copies:
        _summarise(result, out)
    if any(copy.new for copy in result.copies):
        warn(BACK_UP)
    if result.refused:
        if result.copies:  # The reasons may have scrolled away.
            warn(f"Not marked: {', '.join(each.path.name for each in result.refused)}")
        raise typer.Exit(EXIT_ERROR)


def _say_refused(refusal: "Refusal") -> None:
    warn(f"refused {refusal.path}: {refusal.reason.removeprefix(f'{refusal.path.name}: ')}")


def _strength(track: "Track", colluders: int) -> str:
    said = withstands(colluders) or "a weak mark, which may name nobody"
    return f"{said} after {track.marking.typical_edit}"


def _summarise(result: "MarkResult", out: Path) -> None:
    for each in result.works:
        (main, colluders), *others = each.tracks
        recipients = counted(each.recipients, "recipient")
        say(f"{each.work.name}: {recipients}; {_strength(main, colluders)}")
        for track, colluders in others:
            say(f"  Its {track.name} alone: {_strength(track, colluders)}.")
        for omission in each.omissions:
            say(f"  {omission}")
    new = sum(copy.new for copy in result.copies)
    kept = f" ({len(result.copies) - new:,} already there)" if new < len(result.copies) else ""
    say(f"Wrote {counted(new, 'copy', 'copies')} to {out}{kept}. The list is {result.deliveries}")
