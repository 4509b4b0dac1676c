"""An original made from a marked copy passes that mark on to all its own copies.

The first copy's recipient would then be named for everyone's leaks. So `mark` looks for marks in a
new original and, since any search can miss, `trace` looks again where it knows the leak to lie.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from leaktrace.files.outputs import temporary_file
from leaktrace.media import Leak, Medium, UnreadableFileError, medium_for, medium_named
from leaktrace.media.protocol import Advance, unwatched
from leaktrace.media.visual import PartFinder, VisualMedium
from leaktrace.tracing import decode_pooled
from leaktrace.tracing.decode.pieces import Piece
from leaktrace.vault import Vault, Work
from leaktrace.workflow.search import CLEARLY_MARKED, Catalogue, Match, Search, read_against
from leaktrace.workflow.verdicts import Finding


@dataclass(frozen=True)
class Nesting:
    """A leak shows a part of `host`, whose original carries the mark that was found in the leak."""

    host: Work
    match: Match | None
    """The leak against `host`, if it can be read and was chosen without any codeword."""


@dataclass(frozen=True)
class LaterPart:
    """A part of a later original that looks like a leak, read against the leak's own work."""

    host: Work
    soft: NDArray[np.float64]
    pieces: Sequence[Piece]


@dataclass(frozen=True)
class LaterWorks:
    """What the originals registered after a work hold of it, as far as one leak could show."""

    nesting: Nesting | None = None
    """A part that is plainly marked. The search ends there."""
    parts: Sequence[LaterPart] = ()
    """Those that are not plainly marked, but might be faintly."""


def work_marked_in(path: Path, catalogue: Catalogue, advance: Advance = unwatched) -> Work | None:
    """A work whose mark a file carries, in the whole or in a part."""
    matches = _matches_in(path, catalogue, advance)
    return next((each.work for each in matches if _is_marked(each, catalogue.vault)), None)


def examine_later_works(leak: Path, finding: Finding, search: Search, vault: Vault) -> LaterWorks:
    """Look for a later original from which a finding may have had its work's mark."""
    if not (finding.reading and (later := vault.tracks_made_after(finding.work))):
        return LaterWorks()
    medium = medium_named(finding.track.marking.medium)
    media = {name: medium_named(name) for name in set(later.values())}
    later = {number: name for number, name in later.items() if media[name].signal == medium.signal}
    visual = {
        name: other
        for name, other in media.items()
        if isinstance(medium, VisualMedium) and isinstance(other, VisualMedium)
    }
    finders = {name: other.part_finder(leak, finding.reading) for name, other in visual.items()}
    unaided = {name for name, other in visual.items() if other.finds_parts_unaided}
    alike = [number for number in search.alike if number in later]
    unlike = [each for each, name in later.items() if name in unaided and each not in alike]
    parts = []
    for host, track in map(vault.track, alike + unlike):
        as_leak = search.leaks.get(track.marking.medium)
        is_alike = track.number in alike
        match = read_against(as_leak, host, track, vault) if as_leak and is_alike else None
        finder = finders.get(track.marking.medium)
        for part in _parts(medium, finder, vault.original(host), match):
            if not (found := read_against(part, finding.work, finding.track, vault)):
                continue
            if _is_marked(found, vault):
                match = match or (read_against(as_leak, host, track, vault) if as_leak else None)
                return LaterWorks(
                    Nesting(host, match if found.presence <= CLEARLY_MARKED else None)
                )
            parts.append(LaterPart(host, found.reading.soft, found.reading.pieces))
    return LaterWorks(None, parts)


def _parts(
    medium: Medium, finder: PartFinder | None, original: Path, match: Match | None
) -> Iterator[Leak]:
    """The parts of an original that a leak may show, as leaks of `medium`."""
    if finder and isinstance(medium, VisualMedium):
        yield from map(medium.open_still, finder(original, match.reading if match else None))
    # What lasts is read whole too, since the mark may be anywhere in it.
    if match and (match.reading.stretches or not finder) and medium.may_show(original):
        yield medium.open_leak(original)


def _matches_in(path: Path, catalogue: Catalogue, advance: Advance) -> Iterator[Match]:
    vault, own = catalogue.vault, medium_for(path)
    media = [each for each in map(medium_named, vault.media()) if catalogue.descriptors(each)]
    if not media:
        return
    search = catalogue.search_content(path, advance)
    yield from search.matches
    for medium in media:
        if isinstance(medium, VisualMedium) and isinstance(own, VisualMedium):
            tracks = (descriptors := catalogue.descriptors(medium)).tracks
            read = {index for index, track in enumerate(tracks) if track in search.shown}
            for index, part in medium.insets(path, own.canvases(path, advance), descriptors, read):
                if match := read_against(part, *vault.track(tracks[index]), vault):
                    yield match
    for cover in own.covers(path):
        # A cover that cannot be read as a picture cannot be traced as one either.
        with temporary_file(cover) as file, suppress(UnreadableFileError):
            yield from _matches_in(file, catalogue, unwatched)


def _is_marked(match: Match, vault: Vault) -> bool:
    if match.presence <= CLEARLY_MARKED:
        return True
    # One person's codeword can be read where the mark as a whole is too faint to show.
    if not (holders := vault.holders(match.work)):
        return False
    code = vault.codebook(match.work, holders, match.track)
    leak, pieces = (code, match.reading.soft), match.reading.pieces
    return bool(decode_pooled([leak], values="soft", in_order=[pieces]).accused)
