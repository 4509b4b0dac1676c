"""The content of a page or a form, scanned for its glyphs. This is part of marker "text-1"."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pikepdf import Array, Dictionary, Name, Object, Stream, StreamDecodeLevel

from leaktrace import _native
from leaktrace.media.document.formats.opening import MAX_STREAM_BYTES
from leaktrace.media.protocol import UnreadableFileError

MAX_DRAWN = 500_000
"""Glyphs, forms and images on one page."""

_ONE_BYTE, _TWO_BYTES = "00 ff", "0000 ffff"
# The code ranges of the standard's predefined CMaps, each found by a part of its name.
_PREDEFINED = {
    "Identity|UCS2|^[HV]$": _TWO_BYTES,
    "UTF16": "0000 d7ff d800dc00 dbffdfff e000 ffff",
    "RKSJ": "00 80 8140 9ffc a0 df e040 fcfc",
    "^(GB|GBpc|GBK|GBKp|KSC|KSCpc)-EUC|^EUC|UHC|B5": "00 80 8140 fefe",
}


class ContentId(NamedTuple):
    page: int
    """The first page that draws it, from 0."""
    form: tuple[int, int] | None = None
    """Its object number and generation, unless it is the page's own content."""


@dataclass(frozen=True)
class Content:
    scan: _native.ContentStream
    fonts: list[Object]
    """In the order in which the scan numbers them."""
    is_vertical: list[bool]
    xobjects: dict[bytes, Object]


def streams_of(page: Object) -> list[Stream]:
    contents = page.get(Name.Contents)
    parts = contents if isinstance(contents, Array) else [contents]
    return [part for part in parts if isinstance(part, Stream)]


def decoded(stream: Object) -> bytes:
    filters = stream.get(Name.Filter)
    # qpdf limits what the other filters unpack to, but not this one.
    if filters is not None and b"LZW" in (names := filters.unparse(resolved=True)):
        is_stacked = len(re.findall(rb"LZW|Fl|RunLength|RL", names)) > 1
        if is_stacked or len(stream.read_raw_bytes()) > 1 << 20:
            raise UnreadableFileError("it has LZW-coded text past the limit of 1 MB a stream")
    return stream.read_bytes(StreamDecodeLevel.specialized)


class ContentSource:
    """What it takes to scan one content again and again, without the file."""

    def __init__(self, page: Object, form: Object | None = None) -> None:
        owner = form if form is not None and Name.Resources in form else page
        self._resources = owner.get(Name.Resources)
        self.streams = streams_of(page) if form is None else [form]
        self._fonts, self._codes = [], []
        # A graphics state can set a font too. The scan would not know, and could cut codes in two.
        if not any(Name.Font in each for each in self._named(Name.ExtGState).values()):
            for name, font in self._named(Name.Font).items():
                if codes := _codes_of(font):
                    self._fonts.append(font)
                    self._codes.append((name, *codes))

    def data(self) -> bytes:
        parts, size = [], 0
        for stream in self.streams:
            parts.append(decoded(stream))
            if (size := size + len(parts[-1])) > MAX_STREAM_BYTES:
                raise UnreadableFileError(
                    f"a page's content is past the limit of {MAX_STREAM_BYTES >> 20} MB"
                )
        return b"\n".join(parts)

    def scan(self, data: bytes) -> _native.ContentStream:
        try:
            return _native.ContentStream(data, self._codes, MAX_DRAWN)
        except OverflowError:
            raise too_much_drawn() from None

    def content(self) -> Content:
        is_vertical = [vertical for *_, vertical in self._codes]
        return Content(self.scan(self.data()), self._fonts, is_vertical, self._named(Name.XObject))

    def _named(self, kind: Name) -> dict[bytes, Object]:
        group = self._resources.get(kind) if isinstance(self._resources, Dictionary) else None
        return {
            name[1:].encode(errors="surrogateescape"): item
            for name, item in (group.items() if isinstance(group, Dictionary) else ())
            if isinstance(item, Dictionary | Stream)
        }


def too_much_drawn() -> UnreadableFileError:
    return UnreadableFileError(
        f"a page is past the limit of {MAX_DRAWN:,} glyphs, forms and images, or nests too deeply"
    )


def _codes_of(font: Object) -> tuple[list[tuple[bytes, bytes]], bool] | None:
    """Its ranges of codes, and whether it is written vertically; None if they are not known."""
    ranges, is_vertical = _ONE_BYTE.split(), False
    if font.get(Name.Subtype) == Name.Type0:
        encoding = font.get(Name.Encoding)
        if isinstance(encoding, Stream):
            text = decoded(encoding).decode("latin-1")
            blocks = re.findall(r"begincodespacerange([\s<>0-9a-fA-F]*)", text)
            ranges = re.findall(r"<((?:[0-9a-fA-F]{2}){1,4})>", "".join(blocks))[:200]
            is_vertical = bool(re.search(r"/WMode\s+1", text))
        elif isinstance(encoding, Name):
            name = encoding.unparse()[1:].decode("latin-1")
            known = (codes for part, codes in _PREDEFINED.items() if re.search(part, name))
            ranges, is_vertical = next(known, "").split(), name.endswith("V")
        else:
            return None
    bounds = [bytes.fromhex(each) for each in ranges]
    pairs = list(zip(bounds[::2], bounds[1::2], strict=False))
    return (pairs, is_vertical) if pairs else None
