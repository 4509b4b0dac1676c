"""One packaging of a film, as the vault keeps it for making playlists."""

import json
from dataclasses import asdict, dataclass
from typing import Literal, Self

from leaktrace.media.stream.renditions import Renditions
from leaktrace.vault import VaultError

Layout = Literal["playlists", "edge"]


@dataclass(frozen=True)
class Description:
    id: str
    """Random. Addresses follow from it, so a cache never mixes two encodings."""
    layout: Layout
    crf: float | None
    renditions: Renditions

    @property
    def resolutions(self) -> list[tuple[int, int]]:
        return [(picture.width, picture.height) for picture in self.renditions.pictures]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            return cls(**{**fields, "renditions": Renditions.from_dict(fields["renditions"])})
        except (ValueError, TypeError, KeyError):
            raise VaultError("the record of a package is damaged: restore a backup") from None
