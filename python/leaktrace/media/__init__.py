"""Files to soft symbols and back. Each medium is one module behind `protocol.Medium`."""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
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
    "media_showing",
    "medium_for",
    "medium_named",
]

# Each is a package here with a `MEDIUM`. An original belongs to the first that recognises it.
_MEDIA = ("picture", "video", "audio", "stream")
_NEEDS_AV = 'video and audio need PyAV: pip install "av>=18.1.1,<19" soundfile'


def _has_av() -> bool:
    return all(map(find_spec, ("av", "soundfile")))


def medium_named(name: str) -> Medium:
    """The medium that a stored work names."""
    if name not in _MEDIA:
        raise InputError(f"this version of leaktrace has no medium called {name!r}; upgrade it")
    if name != "picture" and not _has_av():
        raise InputError(_NEEDS_AV)
    medium: Medium = import_module(f"{__name__}.{name}").MEDIUM
    return medium


def medium_for(path: Path) -> Medium:
    """The medium of a file, told from its content."""
    from leaktrace.media.picture.formats import MARKED_NAMES

    unknown = f"{path.name} is not a {MARKED_NAMES} picture"
    for name in _MEDIA:
        if (medium := medium_named(name)).recognises(path):
            return medium
        if not _has_av():
            if medium.may_show(path):  # an animated GIF, which as a leak needs no PyAV
                return medium
            raise UnreadableFileError(f"{unknown}, and {_NEEDS_AV}")
    raise UnreadableFileError(
        f"{unknown}, nor video or audio that can be read: it is damaged, or of another kind"
    )


def media_showing(path: Path, names: Collection[str]) -> list[Medium]:
    """Those of these media whose works a file may show, as a screenshot shows a film."""
    own = medium_for(path)
    ordered = sorted(names, key=lambda name: name != own.name)
    return [medium for medium in map(medium_named, ordered) if medium.may_show(path)]
