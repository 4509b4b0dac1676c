"""Files to soft symbols and back. Each medium is one module behind `protocol.Medium`."""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from leaktrace.errors import InputError, MissingExtraError
from leaktrace.media.office import is_office_file
from leaktrace.media.protocol import (
    Candidate,
    Leak,
    MarkedTrack,
    Marker,
    Medium,
    Reading,
    TrackPlan,
    UnmarkableError,
    UnreadableFileError,
)

__all__ = [
    "Candidate",
    "Leak",
    "MarkedTrack",
    "Marker",
    "Medium",
    "Reading",
    "TrackPlan",
    "UnmarkableError",
    "UnreadableFileError",
    "convert_to_pdf",
    "media_showing",
    "medium_for",
    "medium_named",
]


class _Requirement(NamedTuple):
    modules: tuple[str, ...]
    advice: str


_AV = _Requirement(
    ("av", "soundfile"), 'video and audio need PyAV: pip install "av>=18.1.1,<19" soundfile'
)
_PDF = _Requirement(
    ("pikepdf", "pypdfium2"),
    'PDFs need two libraries: pip install "pikepdf>=10.21" "pypdfium2>=5.16"',
)
# Each is a package here with a `MEDIUM`, and what it needs installed beyond our own dependencies.
# An original belongs to the first that recognises it.
_MEDIA: dict[str, _Requirement | None] = {
    "picture": None,
    "document": _PDF,
    "video": _AV,
    "audio": _AV,
    "stream": _AV,
    "spliced": _AV,
}


def _lacking(name: str) -> str | None:
    """How to install what a medium needs, if that is missing."""
    needs = _MEDIA[name]
    return needs.advice if needs and not all(map(find_spec, needs.modules)) else None


def medium_named(name: str) -> Medium:
    """The medium that a stored work or track names."""
    if name not in _MEDIA:
        raise InputError(f"this version of leaktrace has no medium called {name!r}; upgrade it")
    if advice := _lacking(name):
        raise MissingExtraError(advice)
    medium: Medium = import_module(f"{__name__}.{name}").MEDIUM
    return medium


def medium_for(path: Path) -> Medium:
    """The medium of a file, told from its content."""
    from leaktrace.media.picture.formats import MARKED_NAMES

    installed = [name for name in _MEDIA if not _lacking(name)]
    for medium in map(medium_named, installed):
        if medium.recognises(path):
            return medium
    if is_office_file(path):
        raise UnreadableFileError(
            f"{path.name} is an office file: export it as a PDF. When marking, `as_pdf` has"
            " LibreOffice do so"
        )
    unknown = f"{path.name} is not a {MARKED_NAMES} picture"
    if advice := dict.fromkeys(filter(None, map(_lacking, _MEDIA))):
        # Such as an animated GIF, which as a leak needs nothing more.
        if shown := next((m for m in map(medium_named, installed) if m.may_show(path)), None):
            return shown
        raise UnreadableFileError(f"{unknown}, and {'; '.join(advice)}")
    raise UnreadableFileError(
        f"{unknown}, nor a PDF, video or audio that can be read: it is damaged, or of another kind"
    )


def media_showing(path: Path, names: Collection[str]) -> list[Medium]:
    """Those of these media whose works a file may show, as a screenshot shows a film."""
    own = medium_for(path)
    ordered = sorted(names, key=lambda name: name != own.name)
    return [medium for medium in map(medium_named, ordered) if medium.may_show(path)]


def convert_to_pdf(office_file: Path, pdf: Path, scratch: Path) -> None:
    """By LibreOffice. `scratch` is a folder that may serve many files in turn."""
    medium_named("document")  # It says what to install.
    from leaktrace.media.document.formats.conversion import convert

    convert(office_file, pdf, scratch)
