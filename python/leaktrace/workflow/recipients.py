"""From the recipients that a command is given to the people in the vault."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike

from leaktrace.errors import InputError
from leaktrace.progress import Notify
from leaktrace.vault import Person, Vault
from leaktrace.vault.people import Recipient

_MOST_NAMES_SHOWN = 10


def as_recipients(recipients: Iterable[Recipient | str]) -> list[Recipient]:
    """Parse any that are text, and refuse two that might be one person or two."""
    if isinstance(recipients, str | PathLike):
        raise InputError("recipients must be a list: for a CSV file, use read_recipients")
    found: dict[str, Recipient] = {}
    for each in recipients:
        if not isinstance(each, Recipient | str):
            raise InputError(f"a recipient must be text or a Recipient, not {type(each).__name__}")
        recipient = Recipient.parse(each) if isinstance(each, str) else each
        earlier = found.get(identity(recipient))
        if earlier and not is_repeat(earlier, recipient):
            raise InputError(
                f"{recipient} cannot be told from {earlier}: if they are two people, give each an"
                ' email of their own, as in "Ana <ana@example.org>"'
            )
        found[identity(recipient)] = recipient
    if not found:
        raise InputError("there are no recipients: give `recipients`")
    return list(found.values())


def enrol(
    vault: Vault,
    recipients: list[Recipient],
    renamed: bool,
    same_person: Collection[str],
    notify: Notify,
    readmit: bool = False,
) -> list[Person]:
    """Find or add each person, and say who was recognised by nothing but a name or an id."""
    people = vault.enrol(recipients, renamed=renamed, same_person=same_person, readmit=readmit)
    bare = [
        person
        for person, each in zip(people, recipients, strict=True)
        if not each.email and each.id in (None, each.name)
    ]
    since = vault.first_issued() if bare else {}
    known = [
        f"{p} (first marked {since[p.identifier][:10]})" for p in bare if p.identifier in since
    ]
    if known:
        notify(
            f"Taken to be the same person as before, by name or id alone: {some_of(known)}. If one"
            " is someone else, do not send that copy: mark again with their email."
        )
    return people


def some_of(names: Sequence[str]) -> str:
    """Such as "Ana, Ben and 30 more"."""
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def identity(recipient: Recipient) -> str:
    if recipient.id:
        return f"id {recipient.id}"
    return f"email {recipient.email}" if recipient.email else f"name {recipient.name}"


def is_repeat(earlier: Recipient, later: Recipient) -> bool:
    """Two people may share a name, but not a name and an email or id as well."""
    return earlier == later and bool(later.email or later.id)
