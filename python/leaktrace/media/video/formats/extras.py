"""What a container says of a film that FFmpeg does not carry over to a newly encoded track."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from av.stream import Stream


class Extras:
    """Read from an original, and put into each copy once FFmpeg has closed it.

    This class serves the containers that have none.
    """

    restores_codecs = False
    """Whether a sound track that FFmpeg does not know can be written as another, and put right."""

    def __init__(self, original: Path) -> None:
        self.muxer_options: dict[str, str] = {}
        self.side_data: set[str] = set()
        """FFmpeg's names for those kinds of a frame's side data that are among the extras."""
        self.lost: list[str] = []
        """What cannot be carried over, each completing "Its copies lack ..."."""

    def prepare(self, tracks: Mapping[Stream, Stream]) -> None:
        """Called before a copy's header is written, with the copy of each track of the original."""

    def restore(self, copy: BinaryIO) -> None:
        """Called with the finished copy."""
