"""A recording of a stream is found and read as any film is."""

from pathlib import Path

from leaktrace.media.video import Videos


class Streams(Videos):
    name = "stream"

    def recognises(self, path: Path) -> bool:
        """A film becomes a stream only when it is packaged."""
        return False


MEDIUM = Streams()
