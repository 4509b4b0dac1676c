"""What the header of an AC-3 or E-AC-3 frame tells a player (ATSC A/52, 5.3.2, D2 and E2.2.2).

A receiver sets its volume by the dialogue level and mixes surround down by the mix levels, so a
copy with the encoder's defaults would play louder than its original, and in another balance.
"""

from typing import NamedTuple

_SYNC = b"\x0b\x77"
_HEADER_BYTES = 96
_ALTERNATE_SYNTAX, _LAST_PLAIN_SYNTAX = 6, 10
_DUAL_MONO, _MONO, _STEREO, _TWO_SURROUNDS = 0, 1, 2, 6
_CENTRE_LEVELS, _SURROUND_LEVELS = (0.707, 0.595, 0.5, 0.595), (0.707, 0.5, 0, 0.5)
_EXTENDED_LEVELS = (1.414, 1.189, 1, 0.841, 0.707, 0.595, 0.5, 0)
_RESERVED = 3
_COMMENTARY, _EMERGENCY, _VOICE_OVER, _KARAOKE = 5, 6, 7, 8


class DolbyHeader(NamedTuple):
    options: dict[str, str]
    """With which FFmpeg's encoder writes the same."""
    has_compression: bool
    """Whether it carries gains for dynamic range control."""
    is_dual_mono: bool


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        self._left -= count
        return self._value >> self._left & (1 << count) - 1

    def skip_optional(self, count: int) -> bool:
        """Pass over a flag, and over the field that it announces."""
        is_present = self.take(1)
        self.take(count * is_present)
        return bool(is_present)


def header_of(frame: bytes) -> DolbyHeader | None:
    if not frame.startswith(_SYNC):
        return None
    frame = frame.ljust(_HEADER_BYTES, b"\0")
    bits = _Bits(frame[len(_SYNC) : _HEADER_BYTES])
    return _enhanced(bits) if frame[5] >> 3 > _LAST_PLAIN_SYNTAX else _plain(bits)


def _plain(bits: _Bits) -> DolbyHeader:
    bits.take(24)
    syntax, service, mode = bits.take(5), bits.take(3), bits.take(3)
    values = _service(service, mode)
    if _has_centre(mode):
        values["center_mixlev"] = _CENTRE_LEVELS[bits.take(2)]
    if _has_surround(mode):
        values["surround_mixlev"] = _SURROUND_LEVELS[bits.take(2)]
    if mode == _STEREO:
        values["dsur_mode"] = bits.take(2) % _RESERVED
    bits.take(1)
    values["dialnorm"] = -(bits.take(5) or 31)
    has_compression = bits.skip_optional(8)
    bits.skip_optional(8)
    bits.skip_optional(7)
    values |= {"copyright": bits.take(1), "original": bits.take(1)}
    if syntax == _ALTERNATE_SYNTAX:
        if bits.take(1):
            values["dmix_mode"] = bits.take(2) % _RESERVED
            for name in ("ltrt_cmixlev", "ltrt_surmixlev", "loro_cmixlev", "loro_surmixlev"):
                values[name] = _EXTENDED_LEVELS[bits.take(3)]
        if bits.take(1):
            values |= {
                name: bits.take(2) % _RESERVED for name in ("dsurex_mode", "dheadphone_mode")
            }
    return _header(values, has_compression, mode)


def _enhanced(bits: _Bits) -> DolbyHeader:
    bits.take(18)
    blocks, mode, has_bass = (1, 2, 3, 6)[bits.take(2)], bits.take(3), bits.take(1)
    bits.take(5)
    values: dict[str, float] = {"dialnorm": -(bits.take(5) or 31)}
    has_compression = bits.skip_optional(8)
    if mode == _DUAL_MONO:
        return _header(values, has_compression, mode)
    if bits.take(1):
        if mode > _STEREO:
            values["dmix_mode"] = bits.take(2) % _RESERVED
        names = ["ltrt_cmixlev", "loro_cmixlev"] * _has_centre(mode)
        for name in names + ["ltrt_surmixlev", "loro_surmixlev"] * _has_surround(mode):
            values[name] = _EXTENDED_LEVELS[bits.take(3)]
        _skip_programme_mixing(bits, blocks, mode, has_bass)
    if bits.take(1):
        values |= _service(bits.take(3), mode)
        values |= {"copyright": bits.take(1), "original": bits.take(1)}
        names = ["dsur_mode", "dheadphone_mode"] * (mode == _STEREO)
        for name in names + ["dsurex_mode"] * (mode >= _TWO_SURROUNDS):
            values[name] = bits.take(2) % _RESERVED
    return _header(values, has_compression, mode)


def _skip_programme_mixing(bits: _Bits, blocks: int, mode: int, has_bass: int) -> None:
    """Instructions for mixing with a second programme, which the encoder cannot write."""
    for size in [5] * has_bass + [6, 6]:
        bits.skip_optional(size)
    definition = bits.take(2)
    bits.take(8 * (bits.take(5) + 2) if definition == 3 else (0, 5, 12)[definition])
    if mode == _MONO:
        bits.skip_optional(14)
    if bits.take(1):
        for _ in range(blocks):
            bits.take(5) if blocks == 1 else bits.skip_optional(5)


def _service(service: int, mode: int) -> dict[str, float]:
    """Such as "for the visually impaired". The encoder allows some only in mono."""
    if mode != _MONO:
        service = {_COMMENTARY: 0, _EMERGENCY: 0, _VOICE_OVER: _KARAOKE}.get(service, service)
    return {"audio_service_type": service}


def _has_centre(mode: int) -> bool:
    return bool(mode & 1) and mode != _MONO


def _has_surround(mode: int) -> bool:
    return bool(mode & 4)


def _header(values: dict[str, float], has_compression: bool, mode: int) -> DolbyHeader:
    options = {name: str(value) for name, value in values.items()}
    return DolbyHeader(options, has_compression, mode == _DUAL_MONO)
