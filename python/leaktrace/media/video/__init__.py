"""Films as a medium. docs/video.md gives the method."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from leaktrace.media import containers
from leaktrace.media.picture import formats
from leaktrace.media.protocol import Advance, Leak, MarkedWork, MarkPlan, Medium, unwatched
from leaktrace.media.video import planning
from leaktrace.media.video.footage import Recording, Screenshot
from leaktrace.media.video.leak import VideoLeak
from leaktrace.media.video.marking import VideoMarker


class Videos(Medium):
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
        return VideoLeak(Screenshot(path) if formats.format_of(path) else Recording(path, advance))

    def insets(
        self, original: Path, descriptors: Sequence[bytes], read: Collection[int]
    ) -> Iterator[tuple[int, Leak]]:
        if read:  # Otherwise ranking has looked everywhere already.
            leak = self.open_leak(original)
            yield from ((n, leak) for n in leak.anywhere(descriptors) if n not in read)


MEDIUM = Videos()
