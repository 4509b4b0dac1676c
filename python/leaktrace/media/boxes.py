"""The boxes of MP4, MOV and HEIF files (ISO/IEC 14496-12), for what FFmpeg does not pass on."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from leaktrace.media.protocol import UnmarkableError

_MOST_BYTES = 2**28
# The bytes of a sample entry that come before its boxes. For sound they go by its version.
_VIDEO_FIELDS, _SOUND_FIELDS = 78, {0: 28, 1: 44, 2: 64}

TAGS = (b"udta", b"meta", b"uuid")
"""The boxes that hold the tags of a movie or of a track."""
TO_SAMPLE_ENTRIES = (b"mdia", b"minf", b"stbl", b"stsd")
"""The path from a track to the table that describes its codec."""


class Box(NamedTuple):
    kind: bytes
    start: int
    content: int
    stop: int


class LoadedBox(NamedTuple):
    kind: bytes
    content: bytes


def boxes_in(
    file: BinaryIO, at: int = 0, stop: int | None = None, *, truncated: bool = False
) -> Iterator[Box]:
    """The boxes between two places, up to the first that does not fit.

    Players stop there too: QuickTime ends some lists with four zeros, and phones append data.
    With `truncated`, a last box that runs past the end is given too, as far as it goes.
    """
    stop = file.seek(0, 2) if stop is None else stop
    while at + 8 <= stop:
        file.seek(at)
        header = file.read(16)
        size, content = int.from_bytes(header[:4]) or stop - at, at + 8
        if size == 1:
            size, content = int.from_bytes(header[8:]), at + 16
        if at + size < content or (at + size > stop and not truncated):
            return
        yield Box(header[4:8], at, content, min(at + size, stop))
        at += size


def content_of(file: BinaryIO, box: Box) -> bytes:
    if box.stop - box.content > _MOST_BYTES:
        raise UnmarkableError(f"its tables or tags exceed the limit of {_MOST_BYTES >> 20} MB")
    file.seek(box.content)
    return file.read(box.stop - box.content)


def boxed(kind: bytes, content: bytes) -> bytes:
    return (8 + len(content)).to_bytes(4) + kind + content


def children(content: bytes) -> list[LoadedBox]:
    return [LoadedBox(b.kind, content[b.content : b.stop]) for b in boxes_in(io.BytesIO(content))]


def packed(boxes: Iterable[LoadedBox]) -> bytes:
    return b"".join(boxed(*box) for box in boxes)


def of_kinds(content: bytes, kinds: Collection[bytes]) -> list[LoadedBox]:
    return [box for box in children(content) if box.kind in kinds]


def replaced(boxes: list[LoadedBox], others: list[LoadedBox]) -> list[LoadedBox]:
    """`others` come last, in place of any boxes of their kinds."""
    kinds = {box.kind for box in others}
    return [box for box in boxes if box.kind not in kinds] + others


def found(content: bytes, path: Sequence[bytes]) -> bytes:
    """The content of the first box on a path of kinds. It is empty if there is none."""
    for kind in path:
        content = next((box.content for box in of_kinds(content, [kind])), b"")
    return content


def edited(content: bytes, path: Sequence[bytes], edit: Callable[[bytes], bytes]) -> bytes:
    """With `edit` applied to the content of every box on a path of kinds."""
    if not path:
        return edit(content)
    return b"".join(
        boxed(kind, edited(inner, path[1:], edit) if kind == path[0] else inner)
        for kind, inner in children(content)
    )


def handler_of(track: bytes) -> bytes:
    """What a track holds, such as b"vide" or b"soun"."""
    return found(track, [b"mdia", b"hdlr"])[8:12]


def split_sample_entry(entry: bytes, handler: bytes) -> tuple[bytes, list[LoadedBox]]:
    """Its fixed fields, and its boxes."""
    sizes = {b"vide": _VIDEO_FIELDS, b"soun": _SOUND_FIELDS.get(int.from_bytes(entry[8:10]))}
    size = sizes.get(handler) or len(entry)
    return entry[:size], children(entry[size:])
