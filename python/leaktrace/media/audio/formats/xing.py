"""The silent frame that may begin an MP3: a Xing, Info or VBRI header, and LAME's extension."""

from typing import BinaryIO, NamedTuple

from leaktrace.media.audio.formats.spans import read_at

MOST_BYTES = 192

# The sizes of the fields that a Xing header may have: frames, bytes, a seek table and a quality.
_FIELDS = (4, 4, 100, 4)
_VBRI = 36
# Within LAME's extension: the peak and the gains of track and album, and the frame's checksum.
_REPLAY_GAIN, _CHECKSUM = slice(11, 19), 34


class XingHeader(NamedTuple):
    frames: int
    """How many follow it, or 0 if it does not say."""
    is_constant: bool
    replay_gain: bytes


def header_at(file: BinaryIO, at: int) -> XingHeader | None:
    frame = read_at(file, at, MOST_BYTES).ljust(MOST_BYTES, b"\0")
    if frame[_VBRI:].startswith(b"VBRI"):
        return XingHeader(int.from_bytes(frame[_VBRI + 14 : _VBRI + 18]), False, b"")
    start, extension = _places(frame)
    if (name := frame[start : start + 4]) not in (b"Xing", b"Info"):
        return None
    frames = int.from_bytes(frame[start + 8 : start + 12]) if frame[start + 7] & 1 else 0
    is_extended = frame[extension:].startswith((b"LAME", b"Lav", b"L3."))
    return XingHeader(
        frames, name == b"Info", frame[extension:][_REPLAY_GAIN] if is_extended else b""
    )


def with_replay_gain(frame: bytes, replay_gain: bytes) -> bytes:
    """The start of a header that FFmpeg wrote, with these gains if any, and its checksum."""
    extension = _places(frame)[1]
    checked = bytearray(frame[: extension + _CHECKSUM])
    at = extension + _REPLAY_GAIN.start
    checked[at : at + len(replay_gain)] = replay_gain
    return bytes(checked) + _crc16(checked).to_bytes(2)


def _places(frame: bytes) -> tuple[int, int]:
    """Of the Xing header, which follows the side information, and of LAME's extension."""
    is_mpeg_1, is_mono = frame[1] >> 3 & 3 == 3, frame[3] >> 6 == 3
    start = 4 + ((17, 9), (32, 17))[is_mpeg_1][is_mono]
    fields = sum(size for bit, size in enumerate(_FIELDS) if frame[start + 7] >> bit & 1)
    return start, start + 8 + fields


def _crc16(data: bytearray) -> int:
    """CRC-16/ARC."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return crc
