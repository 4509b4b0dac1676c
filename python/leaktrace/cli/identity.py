"""How the sender settles entries that clash with people in the vault."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from leaktrace.vault import IdentityError

SamePersonOption = Annotated[
    list[str] | None,
    typer.Option(
        "--same-person",
        metavar="ID_OR_EMAIL",
        help="The entry with this id or email is the person who already has it.",
    ),
]


def explain_clashes(error: "IdentityError") -> str:
    lines = [
        "these entries do not agree with the people in the vault, so nothing was written:",
        *(f"  {clash}" for clash in error.clashes),
        "If an entry is someone new, give it an id that nobody has had. If the ids only number the"
        " rows, remove that column.",
        "If it is the same person, say so with --same-person ID_OR_EMAIL, once for each. They will"
        " then get the copies made under the earlier name.",
    ]
    return "\n".join(lines)
