"""Films as a medium. docs/video.md gives the method."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from leaktrace.media import containers
from leaktrace.media.picture import formats
from leaktrace.media.picture.insets import Canvas
from leaktrace.media.picture.view import View, open_view
from leaktrace.media.protocol import Advance, Leak, MarkedWork, MarkPlan, Reading, unwatched
from leaktrace.media.video import planning, reuse
from leaktrace.media.video.footage import Recording, Screenshot
from leaktrace.media.video.leak import VideoLeak
from leaktrace.media.video.marking import VideoMarker
from leaktrace.media.visual import PartFinder, VisualMedium


class Videos(VisualMedium):
    name = "video"

    def recognises(self, path: Path) -> bool:
        return "video" in containers.kinds_in(path)

    def may_show(self, path: Path) -> bool:
        return formats.format_of(path) is not None or "video" in containers.kinds_in(path)

    def plan(self, original: Path, advance: Advance = unwatched) -> MarkPlan:
        return planning.plan(original, advance)

    def open_marker(self, work: MarkedWork) -> VideoMarker:
        return VideoMarker(work)

    def open_leak(self, path: Path, advance: Advance = unwatched) -> VideoLeak:
        if formats.format_of(path):
            return self.open_still(open_view(path))
        return VideoLeak(Recording(path, advance))

    def covers(self, original: Path) -> list[bytes]:
        return list(containers.covers_in(original).values())

    def open_still(self, view: View) -> VideoLeak:
        return VideoLeak(Screenshot(view))

    def canvases(self, original: Path, advance: Advance) -> Iterator[Canvas]:
        return reuse.canvases(original, advance)

    def insets(
        self,
        original: Path,
        canvases: Iterable[Canvas],
        descriptors: Sequence[bytes],
        read: Collection[int],
    ) -> Iterator[tuple[int, Leak]]:
        if read:  # Otherwise ranking has looked at every moment already.
            leak = self.open_leak(original)
            yield from ((n, leak) for n in leak.anywhere(descriptors) if n not in read)
        for number, part in reuse.films_on(canvases, descriptors, read):
            yield number, self.open_still(part)

    def part_finder(self, leak: Path, reading: Reading) -> PartFinder:
        def parts(original: Path, against_it: Reading | None) -> Iterable[View]:
            return reuse.frames_shown(original, against_it, reading) if against_it else ()

        return parts


MEDIUM = Videos()
