"""`leaktrace codewords`."""

from pathlib import Path
from typing import Annotated

import typer

from leaktrace.cli.identity import SamePersonOption
from leaktrace.cli.options import (
    EncodingOption,
    JsonOption,
    ReadmitOption,
    RecipientsOption,
    RenamedOption,
    ToOption,
    VaultOption,
    listed_recipients,
)
from leaktrace.cli.output import say, say_json, warn
from leaktrace.workflow.wording import BACK_UP, counted


def codewords(
    work: Annotated[str, typer.Argument(help="A work in the vault, or a name for a new one.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .npy file.")],
    to: ToOption = None,
    recipients: RecipientsOption = None,
    encoding: EncodingOption = None,
    length: Annotated[int | None, typer.Option(help="The symbols in a new work's code.")] = None,
    max_colluders: Annotated[
        int | None, typer.Option(help="The coalition that a new code is tuned for. [default: 10]")
    ] = None,
    biases_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the secret biases. Embedders need none."),
    ] = None,
    renamed: RenamedOption = False,
    same_person: SamePersonOption = None,
    readmit: ReadmitOption = False,
    vault: VaultOption = None,
    json: JsonOption = False,
) -> None:
    """Issue each recipient a codeword, for another embedder to put in their copy."""
    from leaktrace.workflow.external.codewords import export_codewords

    result = export_codewords(
        work,
        listed_recipients(to, recipients, encoding),
        out,
        length=length,
        max_colluders=max_colluders,
        biases_out=biases_out,
        vault=vault,
        renamed=renamed,
        same_person=same_person or (),
        readmit=readmit,
        notify=warn,
    )
    files, length = [str(path) for path in result.files], result.work.main_track.marking.length
    if json:
        known = {"id": result.work.id, "name": result.work.name, "length": length}
        say_json({"work": known, "recipients": len(result.recipients), "files": files})
    else:
        issued = counted(len(result.recipients), "codeword")
        say(f"{result.work.name}: wrote {issued} of {length:,} symbols to {', '.join(files)}")
    warn(f"Keep codewords secret: whoever has one can frame its holder.\n{BACK_UP}")
