"""An original made from a marked copy passes that mark on to all its own copies.

The first copy's recipient would then be named for everyone's leaks. So `mark` looks for marks in a
new original and, since any search can miss, `trace` looks again where it knows the leak to lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..media import Medium, medium_for, medium_named
from ..tracing import decode
from ..vault import Vault, Work
from .search import CLEARLY_MARKED, Catalogue, Match, Search, read_against

if TYPE_CHECKING:
    from .insets import Canvas

MOST_UNLIKE_HOSTS = 16
"""Later works that a trace examines although the leak does not look like them."""


@dataclass(frozen=True)
class Nesting:
    """A leak shows a part of `host`, whose original carries the mark of a copy of `inner`."""

    inner: Work
    host: Match
    clear: bool
    """Whether the mark showed without the help of any codeword."""


def work_marked_in(path: Path, catalogue: Catalogue) -> Work | None:
    """A work whose mark a file carries, in the whole or in a part."""
    matches = _matches_in(path, catalogue)
    return next((each.work for each in matches if _is_marked(each, catalogue.vault)), None)


def find_host(
    search: Search, inner: Work, vault: Vault, *, thorough: bool
) -> tuple[Nesting | None, int]:
    """Look for a later original from which the leak may have had `inner`'s mark.

    Also counts the later works that were left unexamined.
    """
    later = vault.works_made_after(inner)
    alike = [work_id for work_id in search.alike if work_id in later]
    unlike = [work_id for work_id in later if work_id not in alike]
    examined = unlike if thorough else unlike[:MOST_UNLIKE_HOSTS]
    for work_id in alike + examined:
        host = read_against(search.leak, vault.work(work_id), vault)
        if host is None:
            continue
        medium, original = medium_named(inner.marking.medium), vault.original(host.work)
        canvas = _canvas(medium, original)
        part = canvas.part_shown(host.reading) if canvas else medium.open_leak(original)
        if (found := read_against(part, inner, vault)) and _is_marked(found, vault):
            return Nesting(inner, host, found.presence <= CLEARLY_MARKED), 0
    return None, len(unlike) - len(examined)


def _matches_in(path: Path, catalogue: Catalogue) -> Iterator[Match]:
    medium = medium_for(path)
    descriptors = catalogue.descriptors(medium)
    if not descriptors:
        return
    search = catalogue.search(path)
    if search.match:
        yield search.match
    if canvas := _canvas(medium, path):
        ids = list(descriptors)
        read = {number for number, work_id in enumerate(ids) if work_id in search.shown}
        for number, part in canvas.insets(list(descriptors.values()), read):
            if match := read_against(part, catalogue.vault.work(ids[number]), catalogue.vault):
                yield match


def _canvas(medium: Medium, path: Path) -> "Canvas | None":
    if medium.name != "picture":
        return None
    from .insets import Canvas

    return Canvas(path)


def _is_marked(match: Match, vault: Vault) -> bool:
    if match.presence <= CLEARLY_MARKED:
        return True
    # One person's codeword can be read where the mark as a whole is too faint to show.
    code = vault.codebook(match.work, vault.holders(match.work))
    return bool(decode(code, match.reading.soft, values="soft").accused)
