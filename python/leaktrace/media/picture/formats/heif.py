"""HEIC and AVIF. A copy is the primary picture coded again, with its alpha and its description."""

import struct
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from leaktrace.media.imaging.raster import Pixels, Raster, check_size, file_bytes, raster_of
from leaktrace.media.picture.formats import heif_items, metadata, omitted
from leaktrace.media.picture.formats.heif_codecs import HeifCoding
from leaktrace.media.picture.formats.heif_items import Item, Property, with_inputs
from leaktrace.media.protocol import UnmarkableError, UnreadableFileError

_PICTURES = (b"hvc1", b"av01", b"grid", b"iden", b"iovl", b"jpeg", b"unci")
_TRANSFORMS = (b"clap", b"irot", b"imir")
# Pixel shape, HDR light levels, projection, camera geometry, captions and dates.
_DESCRIPTIVE = {b"pasp", b"clli", b"mdcv", b"cclv", b"amve", b"reve", b"ndwt", b"prfr", b"cmin"}
_DESCRIPTIVE |= {b"cmex", b"udes", b"altt", b"crtt", b"mdft"}
_AV1_ALPHA = bytes(4) + b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"
_HEVC_ALPHA = bytes(4) + b"urn:mpeg:hevc:2015:auxid:1\0"
_XMP = b"application/rdf+xml"
# The Exif orientation that makes [[0, 1], [2, 3]] look like each of these.
_ORIENTATIONS = {(0, 1, 2, 3): 1, (1, 0, 3, 2): 2, (3, 2, 1, 0): 3, (2, 3, 0, 1): 4}
_ORIENTATIONS |= {(0, 2, 1, 3): 5, (2, 0, 3, 1): 6, (3, 1, 2, 0): 7, (1, 3, 0, 2): 8}


def is_sequence(data: bytes) -> bool:
    return any(kind == b"moov" for kind, _ in heif_items.boxes(data))


def read(path: Path) -> Raster:
    data = file_bytes(path)
    if is_sequence(data):
        raise UnmarkableError("it is animated")
    items = heif_items.read(data)
    picture = items[0]
    check_sizes(picture)
    if any(item.missing_bytes for item in items):
        raise UnreadableFileError("it is truncated")
    if len(pictures_among(items)) > 1:
        raise UnmarkableError("it holds several pictures; save each as a file of its own")
    coding, raster = HeifCoding.of(picture), decode(picture, items)
    colours, turns = raster.colours, [p for p in picture.properties if p.kind in _TRANSFORMS[1:]]
    profiles = [
        each
        for part in with_inputs(picture)
        for each in part.properties
        if each.kind == b"colr" and not each.body.startswith(b"nclx")
    ][:1]
    descriptive = [each for each in picture.properties if each.kind in _DESCRIPTIVE]

    @cache
    def coded_alpha() -> Item:
        alpha = coding.encode_alpha(raster.pixels[..., colours:])
        role = Property(b"auxC", _AV1_ALPHA if coding.is_av1 else _HEVC_ALPHA, essential=True)
        own = [each for each in alpha.properties if each.kind != b"colr"]
        return replace(alpha, properties=[role, *own, *turns], hidden=True)

    def coded(marked: Pixels) -> tuple[bytes, list[Item]]:
        brands, copy = coding.encode(marked[..., :colours])
        for part in with_inputs(copy):
            part.properties[:0] = profiles
        copy.properties = [*descriptive, *copy.properties, *turns]
        others = _clean_metadata(items, copy)
        if raster.alpha is not None:
            alpha = replace(coded_alpha(), references=coded_alpha().references | {b"auxl": [copy]})
            others.append(alpha)
            if raster.premultiplied:
                copy.references[b"prem"] = [alpha]
        return brands, [copy, *others]

    def round_trip(marked: Pixels) -> Pixels:
        copy = coded(marked)[1]
        return decode(copy[0], copy).pixels

    return replace(
        raster, encode=lambda marked: heif_items.write(*coded(marked)), round_trip=round_trip
    )


def check_sizes(picture: Item) -> None:
    for part in with_inputs(picture):
        check_size(*part.size)


def pictures_among(items: list[Item]) -> list[Item]:
    """The primary picture, and any others that a viewer offers beside it."""
    inputs = {part for item in items for part in item.inputs}
    return items[:1] + [
        item
        for item in items[1:]
        if item.kind in _PICTURES
        and not (item.hidden or item in inputs or item.references.keys() & {b"thmb", b"auxl"})
    ]


def decode(picture: Item, items: list[Item]) -> Raster:
    """A picture as it is stored, but cropped as it is shown."""
    parts = with_inputs(picture)
    bare = untransformed(picture)
    alphas = [item for item in items if _is_alpha(item) and item.refers_to(b"auxl", parts)]
    for index, alpha in enumerate(alphas):
        if alpha.refers_to(b"auxl", [picture]):
            alphas[index] = untransformed(alpha)
            alphas[index].references[b"auxl"] = [bare]
    return as_shown(HeifCoding.of(picture).decode([bare, *alphas]), picture)


def as_shown(pixels: Pixels, picture: Item) -> Raster:
    # A crop applies to the picture as turned so far. The turns are then undone, to be kept as such.
    turns: list[Property] = []
    for each in picture.properties:
        if each.kind == b"clap":
            pixels = _turned(_cropped(_turned(pixels, turns), each.body), turns[::-1], way=-1)
        elif each.kind in _TRANSFORMS:
            turns.append(each)
    a, b, c, d = _turned(np.array([[0, 1], [2, 3]]), turns).ravel().tolist()
    raster = raster_of(np.ascontiguousarray(pixels))
    premultiplied = raster.alpha is not None and b"prem" in picture.references
    return replace(raster, premultiplied=premultiplied, orientation=_ORIENTATIONS[a, b, c, d])


def untransformed(item: Item) -> Item:
    properties = [each for each in item.properties if each.kind not in _TRANSFORMS]
    references = {b"dimg": item.inputs}
    return replace(item, properties=properties, references=references, hidden=False)


def _turned(pixels: Pixels, turns: list[Property], way: int = 1) -> Pixels:
    for kind, body, _ in turns:
        if kind == b"irot":
            pixels = np.rot90(pixels, way * (body[0] & 3))
        else:
            pixels = np.flip(pixels, axis=body[0] & 1)
    return pixels


def _cropped(pixels: Pixels, aperture: bytes) -> Pixels:
    """A clean aperture is a size, and its centre's offset from the picture's, as fractions."""
    terms = struct.unpack(">8i", aperture)
    width, height, right, down = (n / d for n, d in zip(terms[::2], terms[1::2], strict=True))
    left = max(0, int((pixels.shape[1] - width) / 2 + right))
    top = max(0, int((pixels.shape[0] - height) / 2 + down))
    pixels = pixels[top : top + round(height), left : left + round(width)]
    check_size(pixels.shape[1], pixels.shape[0])
    return pixels


def _is_alpha(item: Item) -> bool:
    return item.find(b"auxC").startswith((_AV1_ALPHA, _HEVC_ALPHA))


def _clean_metadata(items: list[Item], copy: Item) -> list[Item]:
    kept = []
    for item in items:
        if b"cdsc" in item.references and not item.refers_to(b"cdsc", items[:1]):
            continue  # it describes a gain map or the like
        if item.kind == b"Exif":
            # It starts with the offset of its TIFF header.
            exif = metadata.clean_exif(item.data[4 + int.from_bytes(item.data[:4]) :])
            clean = len(metadata.EXIF_PREFIX).to_bytes(4) + metadata.EXIF_PREFIX + exif
        elif item.content_type == _XMP:
            clean = metadata.clean_text(item.data)
        else:
            continue
        if clean:
            kept.append(replace(item, extents=[clean], properties=[], references={b"cdsc": [copy]}))
    return kept


def omissions(path: Path) -> list[str]:
    data = file_bytes(path)
    items = heif_items.read(data)
    found = [omitted.GAIN_MAP for item in items if item.kind == b"tmap"]
    for item in items:
        role = item.find(b"auxC").lower()
        if b"gainmap" in role:
            found.append(omitted.GAIN_MAP)
        elif role and not _is_alpha(item):
            is_depth = b"depth" in role or b"auxid:2" in role
            found.append(omitted.DEPTH_MAP if is_depth else omitted.EDITING_MASKS)
    for kind, body in heif_items.boxes(data):
        if kind == b"mpvd":
            found.append(omitted.MOTION_CLIP)
        elif kind == b"uuid" and b"c2pa" in bytes(body[:256]):
            found.append(omitted.CREDENTIALS)
    return found
