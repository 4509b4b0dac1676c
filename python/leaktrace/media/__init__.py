"""Files to soft symbols and back. Each medium is one module behind `protocol.Medium`."""

from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.media.protocol import (
    Candidate,
    Leak,
    MarkedWork,
    Marker,
    MarkPlan,
    Medium,
    Reading,
    UnmarkableError,
    UnreadableFileError,
)

__all__ = [
    "Candidate",
    "Leak",
    "MarkPlan",
    "MarkedWork",
    "Marker",
    "Medium",
    "Reading",
    "UnmarkableError",
    "UnreadableFileError",
    "medium_for",
    "medium_named",
]


def _media() -> list[Medium]:
    from leaktrace.media.picture import Pictures

    return [Pictures()]


def medium_for(path: Path) -> Medium:
    """The medium of a file, told from its content."""
    for medium in _media():
        if medium.recognises(path):
            return medium
    raise UnreadableFileError(f"{path.name} is not a JPEG, PNG, WebP or TIFF picture")


def medium_named(name: str) -> Medium:
    """The medium that a stored work names."""
    for medium in _media():
        if medium.name == name:
            return medium
    raise InputError(f"this version of leaktrace has no medium called {name!r}; upgrade it")
