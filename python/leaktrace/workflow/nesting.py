"""An original made from a marked copy passes that mark on to all its own copies.

The first copy's recipient would then be named for everyone's leaks. So `mark` looks for marks in a
new original and, since any search can miss, `trace` looks again where it knows the leak to lie.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..media import Leak, Reading, medium_named
from ..media.protocol import Advance, unwatched
from ..tracing import decode_pooled
from ..vault import Vault, Work
from .search import CLEARLY_MARKED, Catalogue, Match, Search, read_against
from .verdicts import Evidence

MOST_UNLIKE_HOSTS = 16
"""Later works that a quick trace examines although the leak does not look like them."""


@dataclass(frozen=True)
class Nesting:
    """A leak shows a part of `host`, whose original carries the mark of a copy of `inner`."""

    inner: Work
    host: Work
    reading: Reading | None
    """The leak against `host`, if it can be read and was chosen without any codeword."""


def work_marked_in(path: Path, catalogue: Catalogue, advance: Advance = unwatched) -> Work | None:
    """A work whose mark a file carries, in the whole or in a part."""
    matches = _matches_in(path, catalogue, advance)
    return next((each.work for each in matches if _is_marked(each, catalogue.vault)), None)


def find_host(
    leak: Evidence, search: Search, vault: Vault, *, quick: bool
) -> tuple[Nesting | None, int]:
    """Look for a later original from which a leak may have had its work's mark.

    Also counts the later works that were left unexamined.
    """
    inner = leak.work
    if not (inner and leak.reading and (later := vault.works_made_after(inner))):
        return None, 0
    medium = medium_named(inner.marking.medium)
    parts_of = medium.part_finder(leak.path, leak.reading)
    alike = [work_id for work_id in search.alike if work_id in later]
    unlike = [
        work_id
        for work_id, its_medium in later.items()
        if parts_of and its_medium == medium.name and work_id not in alike
    ]
    examined = unlike[:MOST_UNLIKE_HOSTS] if quick else unlike
    for host in map(vault.work, alike + examined):
        as_leak, original = search.leaks[host.marking.medium], vault.original(host)
        match = read_against(as_leak, host, vault) if host.id in alike else None
        parts: Iterable[Leak] = ()
        if parts_of:
            parts = parts_of(original, match.reading if match else None)
        elif match and medium.may_show(original):
            parts = [medium.open_leak(original)]
        for part in parts:
            if (found := read_against(part, inner, vault)) and _is_marked(found, vault):
                match = match or read_against(as_leak, host, vault)
                reading = match.reading if match and found.presence <= CLEARLY_MARKED else None
                return Nesting(inner, host, reading), 0
    return None, len(unlike) - len(examined)


def _matches_in(path: Path, catalogue: Catalogue, advance: Advance) -> Iterator[Match]:
    media = [medium for medium in catalogue.media_showing(path) if catalogue.descriptors(medium)]
    if not media:
        return
    search = catalogue.search(path, advance)
    if search.match:
        yield search.match
    for medium in media:
        ids, descriptors = zip(*catalogue.descriptors(medium).items(), strict=True)
        read = {number for number, work_id in enumerate(ids) if work_id in search.shown}
        for number, part in medium.insets(path, descriptors, read):
            if match := read_against(part, catalogue.vault.work(ids[number]), catalogue.vault):
                yield match


def _is_marked(match: Match, vault: Vault) -> bool:
    if match.presence <= CLEARLY_MARKED:
        return True
    # One person's codeword can be read where the mark as a whole is too faint to show.
    if not (holders := vault.holders(match.work)):
        return False
    code = vault.codebook(match.work, holders)
    leak, pieces = (code, match.reading.soft), match.reading.pieces
    return bool(decode_pooled([leak], values="soft", in_order=[pieces]).accused)
