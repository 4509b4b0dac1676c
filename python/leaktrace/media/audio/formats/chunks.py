"""The chunks of WAV, RF64 (EBU Tech 3306) and AIFF."""

from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from leaktrace.media.audio.formats.spans import ByteSpan, read_at

SOUND_CHUNKS = (b"data", b"SSND")

_MOST_CHUNKS = 1000
# A program that writes to a pipe cannot go back to give the size. It gives 0, or about the largest
# number that fits, with or without a sign.
_PLACEHOLDER_MARGIN = 2**24 + 2**16
_PLACEHOLDERS = (0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


class Chunk(NamedTuple):
    name: bytes
    start: int
    stop: int
    """As declared, so perhaps past the file's end. Sound of unknown size runs to that end."""


def chunks_in(file: BinaryIO, within: ByteSpan) -> Iterator[Chunk]:
    """Until something follows that is no chunk."""
    is_big = read_at(file, within.start, 4) in (b"FORM", b"RIFX")
    order: Literal["big", "little"] = "big" if is_big else "little"
    at, long_size = within.start + 12, 0
    for _ in range(_MOST_CHUNKS):
        header = read_at(file, at, 24)
        name, size = header[:4], int.from_bytes(header[4:8], order)
        if len(header) < 8 or not (name.isascii() and name.decode().isprintable()):
            return
        if name == b"ds64":
            long_size = int.from_bytes(header[16:24], order)
        elif name in SOUND_CHUNKS:
            left = within.stop - at - 8
            size = long_size or (left if _is_unknown(size, left) else size)
        yield Chunk(name, at, at := at + 8 + size)
        # Chunks are to be padded to an even size, but not all programs do so.
        at += size % 2 and not read_at(file, at, 1).isalpha()


def with_sizes(file: BinaryIO, within: ByteSpan) -> list[ByteSpan | bytes] | None:
    """An AIFF or RF64 file with the sizes that a pipe left at 0, which FFmpeg takes at their word.

    None if there is nothing to fill in.
    """
    head = read_at(file, within.start, 36)
    is_aiff = head.startswith(b"FORM\0\0\0\0")
    if not (is_aiff or (head[12:16] == b"ds64" and not any(head[28:]))):
        return None
    sound = next((each for each in chunks_in(file, within) if each.name in SOUND_CHUNKS), None)
    if not sound:
        return None
    size = sound.stop - sound.start - 8
    if not is_aiff:
        sizes = (within.size - 8).to_bytes(8, "little") + size.to_bytes(8, "little")
        return [head[:20] + sizes, ByteSpan(within.start + len(head), within.stop)]
    return [
        b"FORM" + min(within.size - 8, 2**32 - 1).to_bytes(4),
        ByteSpan(within.start + 8, sound.start + 4),
        min(size, 2**32 - 1).to_bytes(4),
        ByteSpan(sound.start + 8, within.stop),
    ]


def _is_unknown(size: int, left: int) -> bool:
    is_near_limit = -size % 2**31 <= _PLACEHOLDER_MARGIN
    return not size or size in _PLACEHOLDERS or (is_near_limit and size > left)
