"""`mark`: from originals and recipients to a folder of copies for each."""

import math
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from leaktrace.arguments import AnyPath
from leaktrace.tracing import plan
from leaktrace.tracing.threads import thread_count
from leaktrace.vault import Person, Recipient, Vault, VaultError, Work, vault_folder
from leaktrace.workflow.destinations import check_apart, check_space
from leaktrace.workflow.mark.originals import Original, Refusal, refusing, survey
from leaktrace.workflow.mark.outbox import Copy, Outbox
from leaktrace.workflow.progress import Progress
from leaktrace.workflow.recipients import as_recipients, enrol
from leaktrace.workflow.wording import WAITING, new_vault

# Generous allowances for the vault's records.
_BYTES_A_RECORD = 1_000
_BYTES_A_WORK = 200_000


@dataclass(frozen=True)
class Protection:
    """What a marked work can be expected to withstand."""

    work: Work
    recipients: int
    """Everyone who has received it, in this run or before."""
    colluders: int
    """The most who may mix their copies, with 90% of them still named after the typical edit."""
    omissions: list[str]
    """What the original has and its copies lack."""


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
            "refused": [{"path": str(each.path), "reason": each.reason} for each in self.refused],
            "works": [
                {
                    "id": each.work.id,
                    "name": each.work.name,
                    "recipients": each.recipients,
                    "length": each.work.marking.length,
                    "withstands_colluders": each.colluders,
                    "after": each.work.marking.typical_edit,
                    "omissions": each.omissions,
                }
                for each in self.works
            ],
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
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
    notify: Callable[[str], None] = lambda message: None,
    on_refusal: Callable[[Refusal], None] = lambda refusal: None,
) -> MarkResult:
    """Write `out/<recipient>/<file name>` for each file and recipient, and `out/deliveries.csv`.

    A file that cannot be marked is listed in the result's `refused`, and passed to `on_refusal` at
    once, and the rest go ahead. Repeating a call finishes what is missing. The vault is made if
    there is none. `progress` counts the files checked, and then the copies; `notify` gets messages
    for the user.

    An entry that contradicts whoever has its id or email raises `IdentityError`. `same_person`
    gives the id or email of each such entry that is the same person, and `renamed` says so of all
    those that plainly have only a new surname or email.
    """
    paths = [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]
    wanted, out, threads = as_recipients(recipients), Path(out), thread_count(threads)
    home = vault.path if isinstance(vault, Vault) else vault_folder(vault)
    check_apart(home, out)
    existing = Vault(home) if Vault.exists(home) else None
    if existing and existing.is_export:
        raise VaultError(f"{home} is an export: mark with the vault that it came from")

    refused: list[Refusal] = []

    def refuse(refusal: Refusal) -> None:
        refused.append(refusal)
        on_refusal(refusal)

    originals = survey(paths, existing, progress, refuse)
    if not originals:
        return MarkResult([], refused, [], None, home)
    store = existing or Vault.create(home)
    if not existing:
        notify(new_vault(home))
    with store.lock(lambda: notify(WAITING)):
        people = enrol(store, wanted, renamed, same_person, notify)
        outbox = Outbox(out, store)
        outbox.check_folders(people)
        jobs = []
        for original in originals:
            with refusing(original.path, refuse):
                jobs.append(_plan_job(original, people, store, outbox))
        if not jobs:
            return MarkResult([], refused, [], None, home)
        _check_space(jobs, home, out)
        with outbox.open():
            copies = _run(jobs, store, outbox, threads, progress, refuse)
            copies.sort(key=lambda copy: copy.path)  # Threads finish in any order.
            deliveries = outbox.list_deliveries(copies) if copies else None
    works = {copy.work.id: copy.work for copy in copies}.values()
    omissions = {each.sha256: each.omissions for each in originals}
    protections = [_protection(store, work, omissions[work.sha256 or ""]) for work in works]
    return MarkResult(copies, refused, protections, deliveries, home)


def _plan_job(original: Original, people: list[Person], vault: Vault, outbox: Outbox) -> _Job:
    work = vault.work_with_hash(original.sha256, original.marking.medium)
    finished = outbox.finished(work, original.path.name, people)
    served = {copy.recipient.identifier for copy in finished}
    return _Job(original, finished, [p for p in people if p.identifier not in served])


def _check_space(jobs: list[_Job], vault: Path, out: Path) -> None:
    new = [job.original for job in jobs if job.original.descriptor is not None]
    records = sum(len(job.waiting) for job in jobs) * _BYTES_A_RECORD
    kept = sum(
        each.path.stat().st_size + len(each.descriptor or b"") + _BYTES_A_WORK for each in new
    )
    copies = sum(len(job.waiting) * job.original.marking.copy_bytes for job in jobs)
    check_space([(vault, kept + records), (out, copies)])


def _run(
    jobs: list[_Job],
    vault: Vault,
    outbox: Outbox,
    threads: int,
    progress: Progress,
    refuse: Callable[[Refusal], None],
) -> list[Copy]:
    total = sum(len(job.finished) + len(job.waiting) for job in jobs)
    done = sum(len(job.finished) for job in jobs)
    progress(done, total)
    # All works are registered first, so that a resumed run need not examine any file again.
    works = [
        vault.register(each.path, each.sha256, each.marking, each.descriptor or b"")
        for each in (job.original for job in jobs)
    ]

    def advance(written: float) -> None:
        progress(done + written, total)

    copies = []
    for job, work in zip(jobs, works, strict=True):
        copies += job.finished
        if job.waiting:
            writing = outbox.write(work, job.original.path.name, job.waiting, threads, advance)
            with refusing(job.original.path, refuse), closing(writing):
                copies.extend(writing)
            done += len(job.waiting)
    return copies


def _protection(vault: Vault, work: Work, omissions: list[str]) -> Protection:
    users, marking = vault.holder_count(work), work.marking
    # A short list would cap the figure, and lists grow. Rounding lets stills share a plan.
    snr_db = math.floor(2 * marking.snr_db) / 2
    colluders = _withstood(max(users, 100), marking.length, snr_db, work.max_colluders)
    return Protection(work, users, colluders, omissions)


@lru_cache
def _withstood(users: int, length: int, snr_db: float, built_for: int) -> int:
    return plan(users=users, length=length, snr_db=snr_db, max_colluders=built_for).colluders
