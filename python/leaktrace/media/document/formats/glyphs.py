"""Where the glyphs of a page lie, and how large their ink is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pikepdf import Name, Object, Pdf

from leaktrace.media.document.formats.content import Content
from leaktrace.media.document.formats.pdfium import measure_glyphs
from leaktrace.media.imaging.geometry import Matrix

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_USUAL_ADVANCE = 0.5
# A kind is the number of a font, then the length of a code, and then the code in 32 bits.
_CODE_BITS = 36


@dataclass(frozen=True)
class Glyphs:
    """A row for each glyph, in the order of drawing. Places are in the page's frame."""

    origin: Floats
    along: Floats
    """One em in the direction of a positive shift: rightwards, or upwards in vertical writing."""
    across: Floats
    ink: Floats
    """In ems from the origin: the least along and across, and then the most."""
    advance: Floats
    """In ems along."""
    em: Floats
    """The em as a multiple of the font's size. It is 1 except in some Type 3 fonts."""
    kind: Integers
    """The same for the same code in the same font."""
    is_painted: NDArray[np.bool_]
    content: Integers
    """Which of the page's contents shows it."""
    number: Integers
    """Its place among that content's glyphs."""

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Glyphs"]) -> Self:
        columns = ([getattr(part, each.name) for part in parts] for each in fields(cls))
        return cls(*map(np.concatenate, columns))

    @property
    def font(self) -> Integers:
        return self.kind >> _CODE_BITS

    @property
    def size(self) -> Floats:
        """Of the em, in points."""
        return np.asarray(np.hypot(*self.along.T))

    @property
    def corners(self) -> Floats:
        """Glyphs × 4 × (x, y), around the ink."""
        along, across = self.ink[:, [0, 2, 2, 0], None], self.ink[:, [1, 1, 3, 3], None]
        return self.origin[:, None] + along * self.along[:, None] + across * self.across[:, None]

    def in_ems(self, points: Floats) -> Floats:
        """Glyphs × points × (x, y), as (along, across) from each glyph's own origin."""
        (a, b), (c, d) = self.along.T[..., None], self.across.T[..., None]
        x, y = np.moveaxis(points - self.origin[:, None], -1, 0)
        scaled = np.stack([x * d - y * c, y * a - x * b], axis=-1)
        return np.asarray(scaled / (a * d - b * c)[..., None])


class FontMetrics:
    """The glyphs of one file, each measured once."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._numbers: dict[object, int] = {}
        self._fonts: list[Object] = []
        self._sizes: dict[int, Floats] = {}
        self._ems: dict[int, float] = {}

    def glyphs(self, content: Content, place: int, to_page: Matrix, is_painted: bool) -> Glyphs:
        """Those of one drawing of a content, whose place among the page's contents is given."""
        font, code, length, run, painted = content.scan.glyphs().reshape(-1, 5).T
        numbers = np.zeros(len(content.fonts), np.int64)
        for used in np.unique(font):
            numbers[used] = self._number(content.fonts[used])
        kind = numbers[font] << _CODE_BITS | length << 32 | code
        kinds, which = np.unique(kind, return_inverse=True)
        sizes = self._measured(kinds.tolist())[which]
        em = np.array([self._ems[each >> _CODE_BITS] for each in kinds.tolist()])[which]

        right, up, origin = np.moveaxis(content.scan.matrices().reshape(-1, 3, 2), 1, 0)
        steps = sizes[:, :1] * right + sizes[:, 1:2] * up
        before = np.cumsum(steps, axis=0) - steps
        origin = origin + before - before[np.searchsorted(run, run)]
        is_vertical = np.array(content.is_vertical, bool)[font, None]
        sizes = np.where(is_vertical, sizes[:, [1, 0, 3, 2, 5, 4]], sizes) / em[:, None]
        linear = to_page[:2, :2].T
        return Glyphs(
            origin @ linear + to_page[:2, 2],
            np.where(is_vertical, up, right) @ linear * em[:, None],
            np.where(is_vertical, right, up) @ linear * em[:, None],
            sizes[:, 2:],
            sizes[:, 0],
            em,
            kind,
            (painted > 0) & is_painted,
            np.full(len(kind), place),
            np.arange(len(kind)),
        )

    def _number(self, font: Object) -> int:
        identity = font.objgen if font.is_indirect else font.unparse()
        if identity not in self._numbers:
            self._numbers[identity] = len(self._fonts)
            self._fonts.append(font if font.is_indirect else self._pdf.make_indirect(font.copy()))
        return self._numbers[identity]

    def _measured(self, kinds: list[int]) -> Floats:
        if new := [kind for kind in kinds if kind not in self._sizes]:
            codes = [(kind & 0xFFFFFFFF).to_bytes(kind >> 32 & 15) for kind in new]
            fonts = np.array(new) >> _CODE_BITS
            wanted = [(self._fonts[n], code) for n, code in zip(fonts, codes, strict=True)]
            sizes = measure_glyphs(wanted)
            self._sizes.update(zip(new, sizes, strict=True))
            for number in set(fonts.tolist()) - self._ems.keys():
                self._ems[number] = _em_of(self._fonts[number], sizes[fonts == number, 0])
        return np.array([self._sizes[kind] for kind in kinds]).reshape(-1, 6)


def _em_of(font: Object, advances: Floats) -> float:
    """A Type 3 font may be drawn at any scale, as TeX's bitmap fonts are. Its widths tell which."""
    typical = float(np.median(abs(advances)))
    if font.get(Name.Subtype) != Name.Type3 or not typical or 0.2 < typical < 1.5:
        return 1.0
    return typical / _USUAL_ADVANCE
