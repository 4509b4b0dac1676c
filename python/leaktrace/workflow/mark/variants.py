"""Films whose copies are spliced: which they are, and the variants that the vault keeps of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leaktrace.errors import OutputError
from leaktrace.files.outputs import real_path
from leaktrace.media import Marker, Medium, medium_named
from leaktrace.media.variants import variants_of
from leaktrace.progress import Notify
from leaktrace.vault import Marking, Track, Vault, Work, layout
from leaktrace.vault.outgoing import check_not_outgoing
from leaktrace.workflow.search import marked_track
from leaktrace.workflow.wording import WAITING, counted

FILM, SPLICED = "video", "spliced"
# For the progress that is shown: about so many copies are spliced while one variant is encoded.
_COPIES_A_VARIANT = 20

Written = Callable[[float], None]
"""Is told how many of a work's copies are done."""


@dataclass(frozen=True)
class KeptVariants:
    """What the vault keeps of a spliced film. Deleting the folder loses only the time it took."""

    count: int
    folder: Path
    size: int

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.count, "folder": str(self.folder), "bytes": self.size}


def medium_with_variants(
    path: Path, medium: Medium, variants: int | None, notify: Notify
) -> Medium:
    """A film that cannot be spliced gets the usual mark, which is slower to make but no weaker."""
    if variants is None or medium.name != FILM:
        return medium
    from leaktrace.media import spliced

    if reason := spliced.obstacle(path, variants):
        notify(f"Each copy of {path.name} is encoded whole, because {reason}.")
        return medium
    return spliced.SplicedFilms(variants)


def tell_of_earlier_choice(
    path: Path, sha256: str, medium: Medium, variants: int | None, vault: Vault, notify: Notify
) -> None:
    """A film is one work if it is spliced and another if it is not, and each has its own code."""
    works = {work.medium: work for work in vault.works_of(sha256)}
    if medium.name == SPLICED and SPLICED in works:
        if (count := variants_of(works[SPLICED].main_track.marking.parameters)) != variants:
            notify(f"{path.name} keeps the {count} variants with which it was first marked.")
    elif {FILM, SPLICED} - works.keys() == {medium.name}:
        notify(
            f"{path.name} was marked before {'with' if SPLICED in works else 'without'} variants,"
            " so these copies are of a separate work. The earlier ones stay traceable."
        )


def kept_variants(vault: Vault, work: Work) -> KeptVariants | None:
    if work.medium != SPLICED:
        return None
    count, folder = variants_of(work.main_track.marking.parameters), _folder(vault, work)
    return KeptVariants(count, folder, sum(path.stat().st_size for path in folder.glob("[0-9]*")))


def variants_to_encode(marking: Marking, vault: Vault, work: Work | None) -> float:
    """In whole films, and as the names of the kept files suggest."""
    kept = sum(1 for _ in _folder(vault, work).glob("[0-9]*")) if work else 0
    lacking: float = max(0, 1 - kept / marking.parameters["segments"])
    return variants_of(marking.parameters) * lacking


def check_kept_apart(vault: Vault, out: Path) -> Path:
    """Returns where variants are kept, which may be a link to a larger disk."""
    folder = real_path(vault.path / layout.VARIANTS)
    if folder.is_relative_to(real_path(out)):
        raise OutputError(
            f"{vault.path / layout.VARIANTS} leads into {out}, whose content goes out to others:"
            " link it to a folder elsewhere"
        )
    check_not_outgoing(folder / "any work")
    return folder


@contextmanager
def ready_marker(
    vault: Vault,
    work: Work,
    tracks: Sequence[Track],
    copies: int,
    threads: int,
    written: Written,
    notify: Notify,
) -> Iterator[tuple[Marker, Written]]:
    """Any work's marker, once the variants that it needs are kept; and what follows its copies."""
    marked = [marked_track(vault, work, track) for track in tracks]
    if work.medium != SPLICED:
        yield medium_named(work.medium).open_marker(marked), written
        return
    from leaktrace.media.spliced.splicing import Splicer

    with vault.lock(f"variants of {work.id}", lambda: notify(WAITING)):
        splicer = Splicer(marked[0], marked[1:], _folder(vault, work))
        encoding = _COPIES_A_VARIANT * variants_to_encode(tracks[0].marking, vault, work)
        share = encoding / (encoding + copies)
        splicer.encode_lacking(threads, lambda done: written(done * share * copies))
        yield splicer, lambda done: written(copies - (1 - share) * (copies - done))
    if splicer.unsound:
        notify(
            f"The kept variants of {counted(len(splicer.unsound), 'segment')} of {work.name} were"
            " damaged, or made by another version of the encoder. They were encoded again."
        )


def _folder(vault: Vault, work: Work) -> Path:
    return vault.path / layout.VARIANTS / work.id
