"""Encoding a film into a package's files: all of them, or those that a folder has lost."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.keys import Key
from leaktrace.media.protocol import Advance
from leaktrace.media.stream.padding import is_whole
from leaktrace.media.stream.renditions import Part, Renditions, picture_name
from leaktrace.vault import Vault, Work
from leaktrace.workflow.search import marked_track
from leaktrace.workflow.stream import addresses
from leaktrace.workflow.stream.description import ADDRESS_FORMAT, Description, Layout
from leaktrace.workflow.stream.folder import Revision, drafting, listing_guards, revising
from leaktrace.workflow.wording import counted


def write(
    vault: Vault,
    work: Work,
    out: Path,
    layout: Layout,
    sizes: Sequence[tuple[int, int]],
    crf: float | None,
    threads: int,
    advance: Advance,
) -> Description:
    """Make a new package, and record it."""
    package_id = secrets.token_hex(8)
    scheme = layout, ADDRESS_FORMAT, package_id
    with drafting(out, layout) as draft:
        renditions = _encode(vault, work, scheme, sizes, crf, draft.write, threads, advance)
        for name, content in addresses.shared_files(layout, renditions):
            draft.write(name, content)
        made = Description(package_id, layout, crf, renditions, ADDRESS_FORMAT, equal_sizes=True)
        vault.record_package(work, made.to_json())
        vault.note_package_folder(work, out)
        draft.publish(work, made)
    return made


def restore(
    vault: Vault, work: Work, out: Path, package: Description, threads: int, advance: Advance
) -> int:
    """Write again whatever is missing or cut short, at its old address. Returns how many files."""
    media = [name for name in _media(package, vault.work_key(work)) if not is_whole(out / name)]
    others = [(name, b"") for name in listing_guards(package.layout)]
    others += addresses.shared_files(package.layout, package.renditions)
    others = [(name, content) for name, content in others if _is_lost(out / name, content)]
    if media or others:
        with revising(out, package.layout) as revision:
            for name, content in others:
                revision.replace(name, content)
            if media:
                _restore_media(vault, work, revision, package, set(media), threads, advance)
    return len(media) + len(others)


def _restore_media(
    vault: Vault,
    work: Work,
    revision: Revision,
    package: Description,
    lost: set[str],
    threads: int,
    advance: Advance,
) -> None:
    """New segments fit among old ones only if they have the same times and the same headers.

    Another FFmpeg may give neither, so nothing is put in place until that is known.
    """
    inits = {addresses.init_name(each) for each in package.renditions.names}
    kept: dict[str, Path] = {}

    def keep(name: str, content: bytes) -> None:
        if name in lost or name in inits:
            kept[name] = revision.set_aside(content)

    scheme = package.layout, package.address_format, package.id
    again = _encode(vault, work, scheme, package.resolutions, package.crf, keep, threads, advance)
    if _shape(again) != _shape(package.renditions) or any(
        kept[name].read_bytes() != (revision.folder / name).read_bytes() for name in inits - lost
    ):
        raise InputError(
            f"{revision.folder} has {counted(len(lost), 'file')} missing or cut short, and the film"
            " does not encode here as it did then: restore the folder from a copy, or package into"
            " a new one"
        )
    for name in sorted(lost):
        revision.replace(name, kept[name].read_bytes())
        kept[name].unlink()


def _shape(renditions: Renditions) -> object:
    codecs = [picture.codec for picture in renditions.pictures]
    sounds = [(sound.name, sound.durations) for sound in renditions.sounds]
    return renditions.positions, renditions.durations, codecs, sounds


def _is_lost(path: Path, content: bytes) -> bool:
    """Missing or cut short. A file that its owner has edited is theirs to keep."""
    if not path.is_file():
        return True
    found = path.read_bytes()
    return found != content and content.startswith(found)


def _media(package: Description, work_key: Key) -> list[str]:
    """Every file that an encoder made."""
    names = [addresses.init_name(each) for each in package.renditions.names]
    for sound in package.renditions.sounds:
        names += [addresses.sound_name(sound.name, n) for n in range(len(sound.durations))]
    for pairs in addresses.variants_of(package, work_key).values():
        names += [name for pair in pairs for name in pair]
    return names


def _encode(
    vault: Vault,
    work: Work,
    scheme: tuple[Layout, int, str],
    sizes: Sequence[tuple[int, int]],
    crf: float | None,
    write_file: Callable[[str, bytes], None],
    threads: int,
    advance: Advance,
) -> Renditions:
    """`scheme` is what the addresses follow from: a layout, their format and a package's id."""
    from leaktrace.media.stream.encoding import encode

    (layout, address_format, package_id), key = scheme, vault.work_key(work)
    length = work.main_track.marking.length
    variants = {
        name: addresses.variant_names(layout, address_format, key, package_id, name, length)
        for name in (picture_name(height) for _, height in sizes)
    }

    def write_part(part: Part) -> None:
        if part.number is None:
            names: Sequence[str] = [addresses.init_name(part.rendition)]
        elif part.rendition in variants:
            names = variants[part.rendition][part.number]
        else:
            names = [addresses.sound_name(part.rendition, part.number)]
        # By name, so that the order of secret addresses on the disk tells nothing of symbols.
        for name, content in sorted(zip(names, part.variants, strict=True)):
            write_file(name, content)

    return encode(
        marked_track(vault, work, work.main_track), sizes, crf, write_part, threads, advance
    )
