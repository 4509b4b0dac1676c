"""An original made from a marked copy passes that mark on to all its own copies.

The first copy's recipient would then be named for everyone's leaks. So `mark` looks for marks in a
new original and, since any search can miss, `trace` looks again where it knows the leak to lie.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..media import Leak, Medium, Reading, medium_for, medium_named
from ..tracing import decode
from ..vault import Vault, Work
from .search import CLEARLY_MARKED, Catalogue, Match, Search, read_against
from .verdicts import Evidence

_PICTURES = "picture"

MOST_UNLIKE_HOSTS = 16
"""Later works that a quick trace examines although the leak does not look like them."""


@dataclass(frozen=True)
class Nesting:
    """A leak shows a part of `host`, whose original carries the mark of a copy of `inner`."""

    inner: Work
    host: Work
    reading: Reading | None
    """The leak against `host`, if it can be read and was chosen without any codeword."""


def work_marked_in(path: Path, catalogue: Catalogue) -> Work | None:
    """A work whose mark a file carries, in the whole or in a part."""
    matches = _matches_in(path, catalogue)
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
    alike = [work_id for work_id in search.alike if work_id in later]
    unlike = [work_id for work_id in later if work_id not in alike]
    examined = unlike[:MOST_UNLIKE_HOSTS] if quick else unlike
    parts_of = _part_finder(medium_named(inner.marking.medium), leak.path, leak.reading)
    for host in map(vault.work, alike + examined):
        match = read_against(search.leak, host, vault) if host.id in alike else None
        for part in parts_of(vault.original(host), match):
            if (found := read_against(part, inner, vault)) and _is_marked(found, vault):
                match = match or read_against(search.leak, host, vault)
                reading = match.reading if match and found.presence <= CLEARLY_MARKED else None
                return Nesting(inner, host, reading), 0
    return None, len(unlike) - len(examined)


def _part_finder(
    medium: Medium, leak: Path, reading: Reading
) -> Callable[[Path, Match | None], Iterable[Leak]]:
    """Gives the parts of an original that the leak may show, given any match with it."""
    if medium.name != _PICTURES:
        return lambda original, match: [medium.open_leak(original)] if match else []
    from ..media.picture.insets import Canvas, guises

    looks = guises(leak, reading)

    def parts(original: Path, match: Match | None) -> Iterator[Leak]:
        canvas = Canvas(original)
        if match:
            yield canvas.part_shown(match.reading)
        yield from canvas.parts_like(looks)

    return parts


def _matches_in(path: Path, catalogue: Catalogue) -> Iterator[Match]:
    medium = medium_for(path)
    descriptors = catalogue.descriptors(medium)
    if not descriptors:
        return
    search = catalogue.search(path)
    if search.match:
        yield search.match
    if medium.name == _PICTURES:
        from ..media.picture.insets import Canvas

        ids = list(descriptors)
        read = {number for number, work_id in enumerate(ids) if work_id in search.shown}
        for number, part in Canvas(path).insets(list(descriptors.values()), read):
            if match := read_against(part, catalogue.vault.work(ids[number]), catalogue.vault):
                yield match


def _is_marked(match: Match, vault: Vault) -> bool:
    if match.presence <= CLEARLY_MARKED:
        return True
    # One person's codeword can be read where the mark as a whole is too faint to show.
    code = vault.codebook(match.work, vault.holders(match.work))
    return bool(decode(code, match.reading.soft, values="soft").accused)
