"""`leaktrace vault`."""

from pathlib import Path
from typing import Annotated

import typer

from leaktrace.cli.options import JsonOption, VaultOption
from leaktrace.cli.output import EXIT_ERROR, say, say_json, say_table
from leaktrace.workflow.wording import counted

vault = typer.Typer(
    help="List, verify, back up, export or merge the vault.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Destination = Annotated[Path, typer.Argument(help="A new or empty folder.")]


@vault.command("list")
def list_(
    work: Annotated[str | None, typer.Argument(help="A work's file name or id.")] = None,
    folder: VaultOption = None,
    json: JsonOption = False,
) -> None:
    """List the works, or everyone who received one."""
    from leaktrace.vault import Vault

    store = Vault(folder)
    rows: list[dict[str, object]]
    if work is None:
        kind, columns = "works", ["id", "name", "recipients", "registered"]
        rows = [
            {
                "id": each.id,
                "name": each.name,
                "recipients": store.holder_count(each),
                "registered": each.registered,
                "sha256": each.sha256,
            }
            for each in store.works()
        ]
    elif (known := store.work(work)).is_stream:
        kind, columns = "recipients", ["recipient", "issued"]
        viewers = sorted(store.viewers(known), key=lambda row: row[::-1])
        rows = [{"recipient": viewer, "issued": time} for viewer, time in viewers]
    else:
        kind, columns = "recipients", ["recipient", "email", "id", "issued"]
        rows = [
            {
                "recipient": issue.person.name,
                "email": issue.person.email,
                "id": issue.person.id,
                "issued": issue.issued,
                "former_names": issue.person.former_names,
                "sha256": issue.copy_hashes,
            }
            for issue in store.issues(known)
        ]
    if json:
        say_json({"vault": str(store.path), "export": store.is_export, kind: rows})
    else:
        say(f"{'Export' if store.is_export else 'Vault'} in {store.path}")
        say_table(columns, ([row[column] or "-" for column in columns] for row in rows))


@vault.command()
def verify(folder: VaultOption = None, json: JsonOption = False) -> None:
    """Check the records, the key and every original. Exits with 2 if anything is wrong."""
    from leaktrace.vault import Vault

    store = Vault(folder)
    problems = store.verify()
    if json:
        say_json({"vault": str(store.path), "problems": problems})
    else:
        say("\n".join(problems) or f"The vault in {store.path} is sound.")
    if problems:
        raise typer.Exit(EXIT_ERROR)


@vault.command()
def backup(destination: _Destination, folder: VaultOption = None) -> None:
    """Copy the whole vault, key included. The backup is itself a vault."""
    from leaktrace.vault import Vault

    copy = Vault(folder).backup(destination)
    say(f"Backed up {counted(len(copy.works()), 'work')} to {copy.path}. Keep it private.")


@vault.command()
def export(
    works: Annotated[list[str], typer.Argument(help="The file name or id of each work.")],
    destination: _Destination,
    issue_only: Annotated[
        bool,
        typer.Option("--issue-only", help="For a web server: a stream's key, without its film."),
    ] = False,
    folder: VaultOption = None,
) -> None:
    """Make a vault of only these works, for an outside expert or a web server.

    It holds their originals, their recipients and their own keys, but not the main key.
    """
    from leaktrace.vault import Vault

    store = Vault(folder)
    chosen = [store.work(work, streams_first=issue_only) for work in works]
    copy = store.export(chosen, destination, issue_only=issue_only)
    names = ", ".join(work.name for work in copy.works())
    say(f"Exported {names} to {copy.path}. Whoever has it can make any recipient's copy of that.")


@vault.command()
def merge(
    exports: Annotated[list[Path], typer.Argument(help="Exports or backups of this vault.")],
    folder: VaultOption = None,
    json: JsonOption = False,
) -> None:
    """Bring home the viewers who were issued elsewhere. It can be repeated at any time."""
    from leaktrace.vault import Vault

    store = Vault(folder)
    for path in exports:
        for work, new in store.merge(path):
            total = store.holder_count(work)
            if json:
                say_json({"from": str(path), "work": work.id, "new": new, "viewers": total})
            else:
                say(f"{work.name}: {counted(new, 'new viewer')} from {path}; {total:,} in all")
