"""`export_codewords`: each recipient's codeword, for another embedder to put in their copy."""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from leaktrace._native import MAX_LENGTH
from leaktrace.arguments import AnyPath, whole_number
from leaktrace.errors import InputError, UnknownWorkError
from leaktrace.files.durable import OWNER_ONLY, check_new, new_file
from leaktrace.files.outputs import real_path
from leaktrace.files.tables import write_table
from leaktrace.progress import Notify, unwatched
from leaktrace.tracing import Codebook
from leaktrace.vault import Person, Recipient, Vault, Work
from leaktrace.vault.outgoing import check_not_outgoing
from leaktrace.vault.works import MAX_COLLUDERS
from leaktrace.workflow.recipients import as_recipients, enrol
from leaktrace.workflow.registering import check_name, check_same_code, lock_name
from leaktrace.workflow.vaults import open_or_create

# A spreadsheet turns a bare row of digits into a rounded number, and cuts a cell at 32,767.
_PREFIX = "0b"
_MAX_CSV_LENGTH = 32_767 - len(_PREFIX)
_BLOCK_SYMBOLS = 1 << 24


@dataclass(frozen=True)
class Codewords:
    work: Work
    recipients: list[Person]
    """In the order of the file's rows."""
    files: list[Path]


def export_codewords(
    work: str,
    recipients: Iterable[Recipient | str],
    out: AnyPath,
    *,
    length: int | None = None,
    max_colluders: int | None = None,
    biases_out: AnyPath | None = None,
    vault: Vault | AnyPath | None = None,
    renamed: bool = False,
    same_person: Collection[str] = (),
    readmit: bool = False,
    notify: Notify = unwatched,
) -> Codewords:
    """Issue codewords in a work, and write them to a new .csv or .npy file.

    A work that the vault lacks is registered, and needs a `length`. A recipient gets the same
    codeword every time. Beside a .npy file, NAME.recipients.csv says whose each row is.
    """
    wanted, out = as_recipients(recipients), Path(out)
    check_name(work)
    if length is not None:
        length = whole_number("length", length, 1, MAX_LENGTH)
    if max_colluders is not None:
        max_colluders = whole_number("max_colluders", max_colluders, 1, 1000)
    roster = out.with_suffix(".recipients.csv") if _is_npy(out) else None
    biases_out = None if biases_out is None else Path(biases_out)
    files = [path for path in (out, roster, biases_out) if path]
    _check_outputs(files)

    store = Vault.open(vault) if length is None else open_or_create(vault, notify)
    with lock_name(store, work, notify):
        known = store.find_work(work)
        length = _settle_length(work, known, length, max_colluders)
        if length > _MAX_CSV_LENGTH and not _is_npy(out):
            raise InputError(f"a cell holds at most {_MAX_CSV_LENGTH:,} symbols: write a .npy file")
        people = enrol(store, wanted, renamed, same_person, notify, readmit)
        known = known or store.register_code(work, length, max_colluders or MAX_COLLUDERS)
        store.issue(known, people)
    code = store.codebook(known, [person.identifier for person in people])

    try:
        _write(code, people, out, roster, biases_out)
    except BaseException as error:
        # No file is overwritten, so a part of them would stand in the way of another try.
        for path in () if isinstance(error, FileExistsError) else files:
            path.unlink(missing_ok=True)
        raise
    return Codewords(known, people, files)


def _write(
    code: Codebook,
    people: Sequence[Person],
    out: Path,
    roster: Path | None,
    biases_out: Path | None,
) -> None:
    labels = [(person.name, person.email, person.id) for person in people]
    if roster:
        rows = ((user, *label) for user, label in enumerate(labels))
        _write_csv(roster, ("row", "recipient", "email", "id"), rows)
        with new_file(out, OWNER_ONLY) as file:
            _write_npy(file, code)
    else:
        words = (as_text(word) for block in _blocks(code) for word in block)
        lines = ((*label, word) for label, word in zip(labels, words, strict=True))
        _write_csv(out, ("recipient", "email", "id", "codeword"), lines)
    if biases_out and _is_npy(biases_out):
        with new_file(biases_out, OWNER_ONLY) as file:
            np.save(file, code.biases)
    elif biases_out:
        _write_csv(biases_out, ("position", "bias"), enumerate(code.biases.tolist()))


def as_text(codeword: NDArray[np.uint8]) -> str:
    return _PREFIX + (codeword + ord("0")).tobytes().decode()


def _check_outputs(files: Sequence[Path]) -> None:
    for path in files:
        if path.suffix.lower() not in (".csv", ".npy"):
            raise InputError(f"{path} must end in .csv or .npy")
        check_new(path)
        check_not_outgoing(path)
    if len({real_path(path) for path in files}) < len(files):
        raise InputError("the codewords and the biases need a file each")


def _settle_length(name: str, work: Work | None, length: int | None, colluders: int | None) -> int:
    if work is None:
        if length is None:
            raise UnknownWorkError(
                f"no work in the vault is called {name!r}: `length` registers one"
            )
        return length
    if work.is_stream:
        raise InputError(f"{work.name} is a stream: use `leaktrace stream issue --codewords`")
    check_same_code(work, length, colluders)
    return work.main_track.marking.length


def _blocks(code: Codebook) -> Iterator[NDArray[np.uint8]]:
    step = max(1, _BLOCK_SYMBOLS // code.length)
    for start in range(0, code.users, step):
        yield code.codewords(np.arange(start, min(start + step, code.users)))


def _write_npy(file: BinaryIO, code: Codebook) -> None:
    header = {"descr": "|u1", "fortran_order": False, "shape": (code.users, code.length)}
    np.lib.format.write_array_header_1_0(file, header)
    for block in _blocks(code):
        file.write(block.tobytes())


def _write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]
) -> None:
    with new_file(path, OWNER_ONLY) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        write_table(text, header, rows)
        text.detach()


def _is_npy(path: Path) -> bool:
    """Whether a file that is to be written is named as NumPy's are."""
    return path.suffix.lower() == ".npy"
