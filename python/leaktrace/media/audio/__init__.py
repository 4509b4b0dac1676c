"""Recordings as a medium. docs/audio.md gives the method."""

from pathlib import Path

from leaktrace.media.containers import covers_in, kinds_in
from leaktrace.media.protocol import Advance, Leak, MarkedWork, Marker, MarkPlan, Medium, unwatched


class Recordings(Medium):
    """Its parts are imported late, since `recognises` is asked about files of other kinds."""

    name = "audio"

    def recognises(self, path: Path) -> bool:
        return kinds_in(path) == {"audio"}

    def may_show(self, path: Path) -> bool:
        return "audio" in kinds_in(path)

    def plan(self, original: Path, advance: Advance = unwatched) -> MarkPlan:
        from leaktrace.media.audio.planning import plan

        return plan(original, advance)

    def open_marker(self, work: MarkedWork) -> Marker:
        from leaktrace.media.audio.marking import AudioMarker

        return AudioMarker(work)

    def open_leak(self, path: Path, advance: Advance = unwatched) -> Leak:
        from leaktrace.media.audio.leak import AudioLeak

        return AudioLeak(path, advance)

    def covers(self, original: Path) -> list[bytes]:
        return list(covers_in(original).values())


MEDIUM = Recordings()
