"""The boxes of MP4, MOV and HEIF files (ISO/IEC 14496-12), for what FFmpeg does not pass on."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from leaktrace.media.protocol import UnmarkableError

_MOST_BYTES = 2**28


class Box(NamedTuple):
    kind: bytes
    start: int
    content: int
    stop: int


def boxes_in(file: BinaryIO, at: int = 0, stop: int | None = None) -> Iterator[Box]:
    """The boxes between two places, up to the first that does not fit.

    Players stop there too: QuickTime ends some lists with four zeros, and phones append data.
    """
    stop = file.seek(0, 2) if stop is None else stop
    while at + 8 <= stop:
        file.seek(at)
        header = file.read(16)
        size, content = int.from_bytes(header[:4]) or stop - at, at + 8
        if size == 1:
            size, content = int.from_bytes(header[8:]), at + 16
        if not content <= at + size <= stop:
            return
        yield Box(header[4:8], at, content, at + size)
        at += size


def content_of(file: BinaryIO, box: Box) -> bytes:
    if box.stop - box.content > _MOST_BYTES:
        raise UnmarkableError(f"its tables or tags exceed the limit of {_MOST_BYTES >> 20} MB")
    file.seek(box.content)
    return file.read(box.stop - box.content)


def boxed(kind: bytes, content: bytes) -> bytes:
    return (8 + len(content)).to_bytes(4) + kind + content
