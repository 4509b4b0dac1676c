"""`leaktrace stream revoke`."""

from pathlib import Path
from typing import Annotated

import typer

from leaktrace.cli.options import JsonOption, VaultOption
from leaktrace.cli.output import say, say_json, warn
from leaktrace.workflow.wording import listed


def revoke(
    work: Annotated[str, typer.Argument(help="A stream's name or id.")],
    viewer: Annotated[
        list[str], typer.Option(metavar="ID", help="A viewer's id. Repeat it for more.")
    ],
    playlists: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="A copy of a package, to remove their playlists from too."
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let them be issued again.")] = False,
    vault: VaultOption = None,
    json: JsonOption = False,
) -> None:
    """Give a viewer no more tokens or playlists, and remove the playlists that they have.

    They are still traced. Run it on each export that serves viewers.
    """
    from leaktrace.workflow.stream import revoking

    for each in dict.fromkeys(viewer):
        if undo:
            was_revoked = revoking.reinstate(work, each, vault=vault)
            if json:
                say_json({"viewer": each, "reinstated": was_revoked})
            else:
                say(f"{each} can be issued again." if was_revoked else f"{each} was not revoked.")
            continue
        result = revoking.revoke(work, each, folders=playlists or (), vault=vault)
        if json:
            say_json(result.to_dict())
        else:
            say(f"{result.work.name}: revoked {each}.")
            for folder in result.removed:
                say(f"  Removed {folder}")
            if result.addresses:
                say(f"  Purge {listed(result.addresses)} from every cache and copy.")
            say(f"  An edge can refuse tokens whose cti starts with {result.token_tag}.")
        if result.addresses and not result.removed:
            warn(f"No playlists of {each!r} were found. If there are some, give --playlists DIR.")
        if not result.is_on_record:
            warn(f"{each!r} is not on record here: check the id, unless an export issued it.")
    if not undo:
        warn(
            "Tokens that are out work until they expire, and a saved playlist still plays. Any"
            " other export goes on issuing until you revoke there too."
        )
