"""`leaktrace stream issue` and `keys`."""

import codecs
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO, cast

import typer

from leaktrace.cli.options import EncodingOption, JsonOption, VaultOption
from leaktrace.cli.output import say, say_json, warn
from leaktrace.errors import InputError
from leaktrace.workflow.wording import counted

if TYPE_CHECKING:
    from leaktrace.stream import Issuer


def issue(
    work: Annotated[str, typer.Argument(help="A stream's name or id.")],
    viewer: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A viewer's id, taken exactly.")
    ] = None,
    viewers: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help='An id a line, or a CSV or .xlsx with a column headed "viewer".'
        ),
    ] = None,
    column: Annotated[str | None, typer.Option(help="Another heading for that column.")] = None,
    keep_spaces: Annotated[
        bool, typer.Option("--keep-spaces", help="Spaces around an id in the file are part of it.")
    ] = False,
    encoding: EncodingOption = None,
    playlists: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write playlists in this package, and print their paths."),
    ] = None,
    tokens: Annotated[
        Path | None, typer.Option(metavar="KEYS.toml", help="Print tokens made with these keys.")
    ] = None,
    expires_in: Annotated[
        int | None, typer.Option(metavar="SECONDS", help="How long the tokens last.")
    ] = None,
    codewords: Annotated[
        bool, typer.Option("--codewords", help="Print codewords: 0 is variant A, and 1 is B.")
    ] = False,
    vault: VaultOption = None,
    json: JsonOption = False,
) -> None:
    """Record viewers and, if asked, give each a playlist, a token or their codeword.

    One --viewer's is printed alone, and several viewers' as CSV.
    """
    from leaktrace.files.tables import is_formula, write_table
    from leaktrace.workflow.stream import issuing
    from leaktrace.workflow.stream.viewer_lists import read_viewers

    with issuing.Issuer(work, vault=vault) as issuer:
        handout = _handout(issuer, playlists, tokens, expires_in, codewords)
        listed = []
        if viewers:
            listed = read_viewers(
                viewers, column=column, keep_spaces=keep_spaces, encoding=encoding, notify=warn
            )
        if not (listed := list(dict.fromkeys([*(viewer or []), *listed]))):
            raise InputError("there are no viewers: give --viewer ID or --viewers FILE")
        if handout is None:
            done = issuing.issue(issuer.work, listed, vault=vault)
            if json:
                say_json({"work": done.work.id, "new": done.new, "viewers": done.viewers})
            else:
                say(f"{done.work.name}: {counted(done.new, 'new viewer')}; {done.viewers:,} in all")
            return
        kind, make = handout
        is_table = not json and (len(listed) > 1 or viewers is not None)
        if (is_table or len(listed) > 1) and (barred := issuer.revoked_among(listed)):
            warn(f"Left out {counted(len(barred), 'revoked viewer')}, such as {min(barred)!r}.")
            listed = [each for each in listed if each not in barred]
        if is_table and (risky := next(filter(is_formula, listed), None)):
            raise InputError(
                f"CSV would turn the id {risky!r} into a formula or alter it: use --json"
            )
        if playlists:
            issuer.check_room(len(listed), playlists)
            if issuer.needs_padding(playlists):
                warn(
                    f"The variants in {playlists} differ in size, which lets an onlooker frame a"
                    " viewer: run `leaktrace stream pad` on it."
                )
        if len(listed) > 1:  # In few commits, rather than one each.
            issuing.issue(issuer.work, listed, vault=vault)
        if json:
            for each in listed:
                say_json({"viewer": each, kind: make(each)})
        elif not is_table:
            say(make(listed[0]))
        else:
            out = codecs.getwriter("utf-8")(sys.stdout.buffer)  # Ids must survive any locale.
            write_table(cast(TextIO, out), ("viewer", kind), ((v, make(v)) for v in listed))


def keys(
    file: Annotated[Path, typer.Argument(metavar="KEYS.toml", help="A new file.")],
    vendor: Annotated[int, typer.Option(help="The number that your edge finds them by.")] = 255,
    dialect: Annotated[
        Literal["etsi", "akamai"], typer.Option(help="The form of token that your edge reads.")
    ] = "etsi",
    edge_key: Annotated[
        Path | None,
        typer.Option(metavar="FILE.pem", help="The edge's public P-256 key, for ECDH-SS+A128KW."),
    ] = None,
) -> None:
    """Draw keys for tokens, if your edge has none yet."""
    from leaktrace.workflow.stream.tokens import TokenKeys

    theirs = edge_key.read_bytes() if edge_key else None
    if ours := TokenKeys.create(file, vendor=vendor, dialect=dialect, edge_key=theirs).public_key:
        warn(f"Wrote {file}. Give your edge its signing_key, and this public key:")
        say(ours.strip())
    else:
        say(f"Wrote {file}. Give its keys to your edge, and to nobody else.")


def _handout(
    issuer: "Issuer",
    folder: Path | None,
    keys_file: Path | None,
    expires_in: int | None,
    codewords: bool,
) -> tuple[str, Callable[[str], str]] | None:
    """The name of what each viewer is given, and what makes it."""
    from leaktrace.workflow.external.codewords import as_text
    from leaktrace.workflow.stream.tokens import TokenKeys, checked_life

    if bool(folder) + bool(keys_file) + codewords > 1:
        raise InputError("give only one of --playlists, --tokens and --codewords")
    if (keys_file is None) != (expires_in is None):
        raise InputError("--tokens and --expires-in go together")
    if folder:
        return "playlist", lambda viewer: issuer.write_playlist(viewer, folder)
    if keys_file:
        secrets, life = TokenKeys.load(keys_file), checked_life(expires_in)
        return "token", lambda viewer: issuer.token(viewer, secrets, expires_in=life)
    return ("codeword", lambda viewer: as_text(issuer.codeword(viewer))) if codewords else None
