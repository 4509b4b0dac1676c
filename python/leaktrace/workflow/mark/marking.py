"""`mark`: from originals and recipients to a folder of copies for each."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from leaktrace.arguments import AnyPath
from leaktrace.files.outputs import real_path
from leaktrace.progress import Notify, Progress, unwatched
from leaktrace.tracing.threads import thread_count
from leaktrace.vault import Person, Recipient, Track, Vault, Work
from leaktrace.workflow.destinations import check_space
from leaktrace.workflow.mark.originals import Original, Refusal, refusing, survey
from leaktrace.workflow.mark.output_folder import Copy, OutputFolder
from leaktrace.workflow.recipients import as_recipients, enrol
from leaktrace.workflow.reuse.sketches import keep_sketches
from leaktrace.workflow.strength import colluders_withstood
from leaktrace.workflow.vaults import find_vault, open_or_create
from leaktrace.workflow.wording import WAITING

# Generous allowances for the vault's records.
_BYTES_A_RECORD = 1_000
_BYTES_A_TRACK = 200_000


@dataclass(frozen=True)
class Protection:
    """What a marked work can be expected to withstand."""

    work: Work
    recipients: int
    """Everyone who has received it, in this run or before."""
    tracks: list[tuple[Track, int]]
    """Each track that was marked, with the colluders that it withstands if it leaks alone."""
    omissions: list[str]
    """What the original has and its copies lack, and what is in them unmarked."""

    @property
    def colluders(self) -> int:
        """The most who may mix their copies, with 90% of them named after the typical edit."""
        return self.tracks[0][1]

    def to_dict(self) -> dict[str, Any]:
        tracks = {
            track.name: {
                "length": track.marking.length,
                "withstands_colluders": colluders,
                "after": track.marking.typical_edit,
            }
            for track, colluders in self.tracks
        }
        return {
            "id": self.work.id,
            "name": self.work.name,
            "recipients": self.recipients,
            **tracks[self.work.main_track.name],
            "tracks": [{"name": name, **facts} for name, facts in tracks.items()],
            "omissions": self.omissions,
        }


@dataclass(frozen=True)
class MarkResult:
    copies: list[Copy]
    refused: list[Refusal]
    works: list[Protection]
    deliveries: Path | None
    vault: Path

    def to_dict(self) -> dict[str, Any]:
        """What `leaktrace mark --json` prints."""
        return {
            "copies": [
                {
                    "recipient": copy.recipient.name,
                    "email": copy.recipient.email,
                    "id": copy.recipient.id,
                    "path": str(copy.path),
                    "sha256": copy.sha256,
                    "work": copy.work.id,
                    "new": copy.new,
                }
                for copy in self.copies
            ],
            "refused": [
                {"path": str(each.path), "reason": each.reason, "type": type(each.error).__name__}
                for each in self.refused
            ],
            "works": [each.to_dict() for each in self.works],
            "deliveries": self.deliveries and str(self.deliveries),
            "vault": str(self.vault),
        }


@dataclass(frozen=True)
class _Job:
    original: Original
    finished: list[Copy]
    waiting: list[Person]


def mark(
    files: AnyPath | Iterable[AnyPath],
    recipients: Iterable[Recipient | str],
    out: AnyPath,
    *,
    vault: Vault | AnyPath | None = None,
    renamed: bool = False,
    same_person: Collection[str] = (),
    keep_sound: bool = False,
    threads: int | None = None,
    progress: Progress = unwatched,
    notify: Notify = unwatched,
    on_refusal: Callable[[Refusal], None] = unwatched,
) -> MarkResult:
    """Write `out/<recipient>/<file name>` for each file and recipient, and `out/deliveries.csv`.

    A file that cannot be marked is listed in the result's `refused`, and passed to `on_refusal` at
    once, and the rest go ahead. Repeating a call finishes what is missing. The vault is made if
    there is none. `progress` counts the files checked, and then the copies; `notify` gets messages
    for the user. With `keep_sound`, a film's sound is passed on as it is, unmarked.

    An entry that contradicts whoever has its id or email raises `IdentityError`. `same_person`
    gives the id or email of each such entry that is the same person, and `renamed` says so of all
    those that plainly have only a new surname or email.
    """
    paths = [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]
    wanted, out, threads = as_recipients(recipients), Path(out), thread_count(threads)
    home, existing = find_vault(vault, out)
    refused: list[Refusal] = []

    def refuse(refusal: Refusal) -> None:
        refused.append(refusal)
        on_refusal(refusal)

    originals = survey(paths, existing, keep_sound, progress, refuse)
    if not originals:
        return MarkResult([], refused, [], None, home)
    store = existing or open_or_create(home, notify)

    def on_wait() -> None:
        notify(WAITING)

    with store.lock(f"folder {real_path(out)}", on_wait):
        people = enrol(store, wanted, renamed, same_person, notify)
        output = OutputFolder(out, store)
        output.check_folders(people)
        jobs = []
        for original in originals:
            with refusing(original.path, refuse):
                jobs.append(_plan_job(original, people, store, output))
        if not jobs:
            return MarkResult([], refused, [], None, home)
        _check_space(jobs, home, out)
        with output.open():
            # All works are registered first, so that a resumed run need not examine any again.
            works = [_register(store, job.original, on_wait) for job in jobs]
            copies = _run(jobs, works, output, threads, progress, refuse)
            copies.sort(key=lambda copy: copy.path)  # Threads finish in any order.
            deliveries = output.list_deliveries(copies) if copies else None
    made = {copy.work.id for copy in copies}
    marked = {
        work.id: (work, job) for work, job in zip(works, jobs, strict=True) if work.id in made
    }
    protections = [_protection(store, work, job.original) for work, job in marked.values()]
    return MarkResult(copies, refused, protections, deliveries, home)


def _plan_job(original: Original, people: list[Person], vault: Vault, output: OutputFolder) -> _Job:
    medium = original.medium
    work = vault.work_with_hash(original.sha256, medium.name, medium.retired_markers)
    finished = output.finished(work, original.path.name, people)
    served = {copy.recipient.identifier for copy in finished}
    return _Job(original, finished, [p for p in people if p.identifier not in served])


def _check_space(jobs: list[_Job], vault: Path, out: Path) -> None:
    kept = copies = 0
    for job in jobs:
        original = job.original
        if original.new_tracks:
            kept += original.path.stat().st_size
            kept += sum(len(track.descriptor) + _BYTES_A_TRACK for track in original.new_tracks)
        kept += len(job.waiting) * _BYTES_A_RECORD
        copies += len(job.waiting) * sum(each.copy_bytes for each in original.markings.values())
    check_space([(vault, kept), (out, copies)])


def _register(vault: Vault, original: Original, on_wait: Callable[[], None]) -> Work:
    medium, retired = original.medium.name, original.medium.retired_markers
    work = vault.register(
        original.path,
        original.sha256,
        medium,
        original.new_tracks,
        retired=retired,
        on_wait=on_wait,
    )
    keep_sketches(work, vault)
    return work


def _run(
    jobs: list[_Job],
    works: list[Work],
    output: OutputFolder,
    threads: int,
    progress: Progress,
    refuse: Callable[[Refusal], None],
) -> list[Copy]:
    total = sum(len(job.finished) + len(job.waiting) for job in jobs)
    done = sum(len(job.finished) for job in jobs)
    progress(done, total)

    def advance(written: float) -> None:
        progress(done + written, total)

    copies = []
    for job, work in zip(jobs, works, strict=True):
        copies += job.finished
        if job.waiting:
            writing = output.write(
                work,
                _tracks(work, job.original),
                job.original.path.name,
                job.waiting,
                threads,
                advance,
            )
            with refusing(job.original.path, refuse), closing(writing):
                copies.extend(writing)
            done += len(job.waiting)
    return copies


def _tracks(work: Work, original: Original) -> list[Track]:
    return [track for track in work.tracks if track.name in original.markings]


def _protection(vault: Vault, work: Work, original: Original) -> Protection:
    recipients = vault.holder_count(work)
    users = max(recipients, 100)  # A short list would cap the figure, and lists grow.
    tracks = [
        (
            each,
            colluders_withstood(
                users, each.marking.length, each.marking.snr_db, work.max_colluders
            ),
        )
        for each in _tracks(work, original)
    ]
    return Protection(work, recipients, tracks, original.omissions)
