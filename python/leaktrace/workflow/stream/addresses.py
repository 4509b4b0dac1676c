"""Where each file of a package lies, in its two layouts."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from leaktrace.keys import Key
from leaktrace.media.stream.playlists import master_playlist, media_playlist, with_comment
from leaktrace.media.stream.renditions import Renditions
from leaktrace.workflow.stream.description import Description, Layout
from leaktrace.workflow.stream.tokens import sidecar

MASTER = "index.m3u8"
SEGMENTS, VIEWERS, SOUND, SIDECARS = "segments", "viewers", "sound", "WMPaceInfo"
FOLDERS: dict[Layout, tuple[str, ...]] = {
    "playlists": (SEGMENTS, VIEWERS, SOUND),
    "edge": ("a", "b", SIDECARS, SOUND),
}

_SECRET_BYTES = 16
# HTTP/2 and HTTP/3 code the hexadecimal digits 0, 1, 2, a, c and e in five bits, and the others in
# six (RFC 7541, appendix B). So two random addresses often make requests of different sizes, which
# encryption does not hide. In format 2 every address has the same number of short digits. The
# likeliest number is taken: one random address in seven has it, which leaves 125 bits to guess.
_IS_SHORT = np.array([digit in "012ace" for digit in "0123456789abcdef"])
_SHORT_DIGITS = 12
# A playlist's padding has this many digits, and two more for each segment.
_PADDING_DIGITS = 2048


def init_name(rendition: str) -> str:
    return f"init_{rendition}.mp4"


def sound_name(rendition: str, number: int) -> str:
    return f"{SOUND}/{rendition}_{number}.m4s"


def neutral_name(rendition: str, position: int) -> str:
    """What a player asks an edge for. No other file's name starts with "video_segment_"."""
    return f"video_segment_{rendition}_{position}.m4s"


def variant_names(
    layout: Layout, address_format: int, work_key: Key, package_id: str, rendition: str, length: int
) -> list[tuple[str, str]]:
    """For each position, the files of symbols 0 and 1."""
    if layout == "edge":
        names = [neutral_name(rendition, position) for position in range(length)]
        return [(f"a/{name}", f"b/{name}") for name in names]
    key = work_key.derive("segment addresses", package_id, rendition)
    secrets = (_secrets if address_format == 1 else _balanced_secrets)(key, 2 * length)
    names = [f"{SEGMENTS}/{secret.tobytes().hex()}.m4s" for secret in secrets]
    return list(zip(names[::2], names[1::2], strict=True))


def variants_of(package: Description, work_key: Key) -> dict[str, list[tuple[str, str]]]:
    """For each resolution, the two files of each of its segments."""
    positions, variants = package.renditions.positions, {}
    for picture in package.renditions.pictures:
        scheme = package.layout, package.address_format, work_key, package.id
        names = variant_names(*scheme, picture.name, positions[-1] + 1)
        variants[picture.name] = [names[position] for position in positions]
    return variants


def _secrets(key: Key, count: int) -> NDArray[np.uint8]:
    return key.stream(count * _SECRET_BYTES).reshape(-1, _SECRET_BYTES)


def _balanced_secrets(key: Key, count: int) -> NDArray[np.uint8]:
    """The first of a key's secrets that have `_SHORT_DIGITS` short digits."""
    drawn = 8 * count
    while True:
        secrets = _secrets(key, drawn)
        short = _IS_SHORT[secrets >> 4].sum(axis=1) + _IS_SHORT[secrets & 15].sum(axis=1)
        if len(kept := secrets[short == _SHORT_DIGITS]) >= count:
            return np.asarray(kept[:count])
        drawn *= 2


def shared_files(layout: Layout, renditions: Renditions) -> Iterator[tuple[str, bytes]]:
    """The playlists that are the same for every viewer, and an edge's sidecars."""
    for sound in renditions.sounds:
        names = [sound_name(sound.name, number) for number in range(len(sound.durations))]
        text = media_playlist(init_name(sound.name), sound.durations, names)
        yield f"{sound.name}.m3u8", text.encode()
    if layout == "edge":
        for name in (picture.name for picture in renditions.pictures):
            names = [neutral_name(name, position) for position in renditions.positions]
            text = media_playlist(init_name(name), renditions.durations, names)
            yield f"{name}.m3u8", text.encode()
            for segment, position in zip(names, renditions.positions, strict=True):
                yield f"{SIDECARS}/{segment}", sidecar(position)
        yield MASTER, master_playlist(renditions).encode()


class PlaylistAddresses:
    """Where any viewer's playlists lie in one package."""

    def __init__(self, work_key: Key, package_id: str) -> None:
        self._key = work_key.derive("playlist addresses", package_id)

    def secret_of(self, identifier: bytes) -> str:
        return self._key.derive(identifier).secret_bytes()[:_SECRET_BYTES].hex()

    def folder_of(self, identifier: bytes) -> str:
        return f"{VIEWERS}/{self.secret_of(identifier)}"


class ViewerPlaylists(PlaylistAddresses):
    """Makes the playlists of any viewer of one package."""

    def __init__(self, package: Description, work_key: Key) -> None:
        super().__init__(work_key, package.id)
        self._renditions = package.renditions
        self._padding_key = work_key.derive("playlist padding", package.id)
        self._padding = _PADDING_DIGITS + 2 * len(package.renditions.positions)
        self._variants = variants_of(package, work_key)

    def places_of(self, secrets: Collection[str]) -> dict[str, tuple[int, int]]:
        """For each of these that is in an address of this package, its segment and its variant."""
        return {
            secret: (position, variant)
            for segments in self._variants.values()
            for position, names in zip(self._renditions.positions, segments, strict=True)
            for variant, name in enumerate(names)
            if (secret := name[len(SEGMENTS) + 1 :].removesuffix(".m4s")) in secrets
        }

    def signs_of(self, variants: Mapping[int, int], length: int) -> NDArray[np.float64]:
        """The symbols that these variants of some segments carry, as ±1, and 0 elsewhere."""
        signs = np.zeros(length)
        signs[list(variants)] = 2 * np.array(list(variants.values())) - 1
        return signs

    def is_padding_of(self, identifier: bytes, starts: Collection[str]) -> bool:
        """Whether one of these is how the random digits in a playlist of this viewer start."""
        paths = (f"{self.folder_of(identifier)}/{name}.m3u8" for name in self._variants)
        return bool(starts) and any(
            self._random_digits(path)[: 2 * _SECRET_BYTES] in starts for path in paths
        )

    def of(self, identifier: bytes, codeword: Sequence[int]) -> dict[str, str]:
        """Texts by path within the package. The first is the one to open."""
        folder, up, renditions = self.folder_of(identifier), "../../", self._renditions
        files = {f"{folder}/{MASTER}": master_playlist(renditions, up)}
        for name, variants in self._variants.items():
            pairs = zip(variants, renditions.positions, strict=True)
            chosen = [up + pair[codeword[position]] for pair, position in pairs]
            text = media_playlist(up + init_name(name), renditions.durations, chosen)
            path = f"{folder}/{name}.m3u8"
            files[path] = self.padded(path, text)
        return files

    def padded(self, path: str, playlist: str) -> str:
        """A viewer's playlist with a comment that hides how well its addresses compress.

        All viewers' playlists have one length, but a server may compress them, and the result then
        varies by some bytes with the addresses chosen. The comment has one length too. A secret
        share of it is random and the rest is zeros, so the compressed size varies far more with
        that share than with the codeword. It is keyed: a new share at each call would average out.
        """
        return with_comment(playlist, self._random_digits(path).ljust(self._padding, "0"))

    def _random_digits(self, path: str) -> str:
        drawn = self._padding_key.derive(path).stream(8 + self._padding // 2).tobytes()
        return drawn[8:].hex()[: int.from_bytes(drawn[:8]) % (self._padding + 1)]
