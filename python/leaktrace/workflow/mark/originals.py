"""Deciding which of the given files can be marked, before anything is written."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from leaktrace.errors import InputError, MarkedOriginalError
from leaktrace.files.durable import LITTER, file_sha256
from leaktrace.media import Medium, TrackPlan, UnmarkableError, medium_for, medium_named
from leaktrace.media.protocol import Advance
from leaktrace.progress import Progress, step_of
from leaktrace.vault import Marking, NewTrack, Vault
from leaktrace.vault.folder_names import folder_key
from leaktrace.workflow.reuse.new_original import work_marked_in
from leaktrace.workflow.search import Catalogue, check_is_file

_WHY_NOT_A_COPY = "whoever got that copy would be named for everyone's leaks. Use the original"


@dataclass(frozen=True)
class Original:
    """A file that can be marked."""

    path: Path
    sha256: str
    medium: Medium
    markings: dict[str, Marking]
    """By name, the tracks to mark."""
    new_tracks: list[NewTrack]
    """Those of them that the vault does not have yet."""
    omissions: list[str]


@dataclass(frozen=True)
class Refusal:
    """A file that was not marked, and why."""

    path: Path
    error: InputError

    @property
    def reason(self) -> str:
        return str(self.error)


@contextmanager
def refusing(path: Path, refuse: Callable[[Refusal], None]) -> Iterator[None]:
    """Note a file's fault and go on to the next."""
    try:
        yield
    except InputError as error:
        error.__cause__ = error.__context__ = None  # Their frames could hold a decoded picture.
        refuse(Refusal(path, error.with_traceback(None)))


def survey(
    paths: Iterable[Path],
    vault: Vault | None,
    keep_sound: bool,
    progress: Progress,
    refuse: Callable[[Refusal], None],
) -> list[Original]:
    """Those that can be marked, of these files and of the files directly inside these folders."""
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    catalogue = Catalogue(vault) if vault else None
    originals: dict[str, Original] = {}
    for done, path in enumerate(files):
        advance = step_of(progress, done, done + 1, len(files))
        advance(0)
        with refusing(path, refuse):
            if earlier := originals.get(folder_key(path.name)):
                raise InputError(f"its copies would have the same name as those of {earlier.path}")
            try:
                originals[folder_key(path.name)] = _examine(path, catalogue, keep_sound, advance)
            except OSError as error:
                raise InputError(error.strerror or str(error)) from error
    return list(originals.values())


def _files_in(path: Path) -> list[Path]:
    inside = sorted(path.iterdir()) if path.is_dir() else []
    return [file for file in inside if file.name[0] != "." and file.name not in LITTER] or [path]


def _examine(
    path: Path, catalogue: Catalogue | None, keep_sound: bool, advance: Advance
) -> Original:
    if path.is_dir():
        raise InputError("it is a folder that is empty, or that lies inside the one given")
    check_is_file(path)
    if path.name.encode(errors="ignore").decode() != path.name:
        raise InputError("its name is not valid Unicode: rename it")
    medium = medium_for(path)
    sha256 = file_sha256(path)
    identity = sha256, medium.name, medium.retired_markers
    known = catalogue.vault.work_with_hash(*identity) if catalogue else None
    if catalogue and not known:
        check_unmarked(path, sha256, catalogue, advance)
    registered = {track.name: track.marking for track in known.tracks} if known else {}
    markings, new_tracks, unmarked = dict[str, Marking](), [], []
    for name, reader in medium.tracks(path).items():
        if keep_sound and markings and medium_named(reader).signal == "sound":
            continue
        if name in registered:
            markings[name] = registered[name]
            continue
        try:
            new_tracks.append(new_track(name, reader, medium.plan(path, name, advance)))
        except UnmarkableError as error:
            if not markings:
                raise
            unmarked.append(f"Its {name} is passed on unmarked: {error.reason}.")
        else:
            markings[name] = new_tracks[-1].marking
    omissions = [*unmarked, *medium.omissions(path)]
    return Original(path, sha256, medium, markings, new_tracks, omissions)


def check_unmarked(path: Path, sha256: str, catalogue: Catalogue, advance: Advance) -> None:
    """Refuse a new original that is, or holds, somebody's copy."""
    if owner := catalogue.vault.owners([sha256]).get(sha256):
        raise MarkedOriginalError(f"it is the copy made for {owner}: {_WHY_NOT_A_COPY}")
    if work := work_marked_in(path, catalogue, advance):
        raise MarkedOriginalError(
            f"it carries the mark of a copy of {work.name}: {_WHY_NOT_A_COPY}"
        )


def new_track(name: str, medium: str, plan: TrackPlan) -> NewTrack:
    marking = Marking(
        medium,
        plan.marker_version,
        plan.parameters,
        plan.length,
        plan.snr_db,
        plan.typical_edit,
        plan.copy_bytes,
    )
    return NewTrack(name, marking, plan.descriptor)
