"""Every work in a leak: in the file as a whole, then in what that leaves, then in its cover art.

The file's medium proposes excerpts, such as a collage's cells, and each is searched as a leak of
its own. Which are proposed and which are kept depends on the content and on whether a mark is
there at all, and never on a codeword. So the findings favour nobody, however many there are.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from leaktrace.files.outputs import temporary_file
from leaktrace.media import UnreadableFileError, medium_for
from leaktrace.media.places import PlacesFound, joined
from leaktrace.progress import Advance
from leaktrace.workflow.search import Catalogue, Match, SearchResult

# Seconds between two shots of one still that are one showing of it, as when a slide is zoomed.
_LONGEST_GAP = 1.0


@dataclass
class Contents:
    found: list[tuple[Match, SearchResult]] = field(default_factory=list)
    """Each with the search that found it. No two lie in one place."""
    tried: set[int] = field(default_factory=set)
    """Every track that any part was read against."""

    def add(self, search: SearchResult) -> None:
        self.tried |= search.tried
        for match in search.matches:
            if rivals := [each for each, _ in self.found if each.competes_with(match)]:
                if match.displaces(rivals):
                    self.found = [pair for pair in self.found if not pair[0].competes_with(match)]
                    self.found.append((match, search))
            elif not self._lengthened(match, search):
                self.found.append((match, search))

    def _lengthened(self, match: Match, search: SearchResult) -> bool:
        """Join a still to its showing in the shot before, and keep the plainer reading."""
        for number, (earlier, _) in enumerate(self.found):
            if earlier.track.number != match.track.number or match.reading.stretches:
                continue
            spans = joined(earlier.place.spans + match.place.spans, _LONGEST_GAP)
            at_any_time = replace(match.place, spans=()).share_within(earlier.place)
            if len(spans) == 1 and at_any_time > 0.5:
                best, where = min(self.found[number], (match, search), key=lambda p: p[0].presence)
                reading = replace(best.reading, place=replace(best.place, spans=spans))
                self.found[number] = replace(best, reading=reading), where
                return True
        return False


def contents_of(path: Path, catalogue: Catalogue, advance: Advance) -> Contents:
    contents = Contents()
    for search in _searches(path, catalogue, advance):
        contents.add(search)
    contents.found.sort(key=lambda pair: pair[0].presence)
    return contents


def _searches(path: Path, catalogue: Catalogue, advance: Advance) -> Iterator[SearchResult]:
    own, places = medium_for(path), PlacesFound()

    def noted(search: SearchResult) -> SearchResult:
        seen = [each for each in search.matches if each.signal == "picture"]
        places.shown += [each.place for each in seen]
        places.marked += [each.place for each in seen if each.is_clear]
        return search

    yield (whole := noted(catalogue.search(path, advance)))
    media = catalogue.media() if own.signal == "picture" else ()
    if media := [each for each in media if each.signal == own.signal]:
        for excerpt in own.excerpts(whole.subject, places, [each.name for each in media], advance):
            search = noted(catalogue.search_excerpt(path, excerpt, media))
            # The check for reused copies examines the later works that the whole resembles too.
            search.alike |= whole.alike
            yield search
    for cover in () if places.marked else own.covers(path):
        # A cover that cannot be read as a picture is no reason to give up the rest.
        with temporary_file(cover) as file, suppress(UnreadableFileError):
            yield replace(catalogue.search(file), path=path)
