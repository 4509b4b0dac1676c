"""What `leaktrace mark` says of variants."""

from typing import TYPE_CHECKING, Annotated

import typer

from leaktrace.cli.output import warn
from leaktrace.workflow.wording import counted, roughly

if TYPE_CHECKING:
    from leaktrace.workflow.mark.choices import VariantChoice
    from leaktrace.workflow.mark.variants import KeptVariants

VariantsOption = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="For many recipients: encode each film in 2, 4, 8 or 16 variants, keep them, and"
        " splice each copy from them. One frame or a short clip then names nobody.",
    ),
]


def suggest_variants(place: str, choices: "list[VariantChoice]") -> None:
    from rich.filesize import decimal

    warn(f"Variants would be quicker for {place}, but one frame would no longer name anyone:")
    for each in choices:
        said = f"{roughly(each.seconds)}; "
        if each.variants:
            said = f"--variants {each.variants}: {said}keeps at most {decimal(each.kept_bytes)}; "
        else:
            said = f"as now: {said}"
        warn(f"  {said}{_withstands(each)}")
    warn("To choose one, stop this run with Ctrl-C, and run it again with that option.")


def _withstands(choice: "VariantChoice") -> str:
    if not choice.colluders:
        return "its picture may name nobody"
    leak = counted(round(choice.leak_seconds), "second") if choice.leak_seconds else "one frame"
    mixed = f"up to {choice.colluders} colluders" if choice.colluders > 1 else "no colluders"
    return f"names a leaker from {leak}, and {mixed} from the whole film"


def of_kept(kept: "KeptVariants") -> list[str]:
    from rich.filesize import decimal

    said = [f"Spliced from {kept.count} variants, so one frame or a short clip names nobody."]
    if kept.size:
        said.append(
            f"They are kept for later recipients in {kept.folder} ({decimal(kept.size)}). Delete"
            " that folder to free the space: tracing does not need it."
        )
    return said
