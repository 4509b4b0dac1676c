"""Opening a PDF within stated limits, with a password if it needs one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pikepdf
from pikepdf import Name, Pdf

from leaktrace.errors import Error, PasswordError
from leaktrace.media.imaging.raster import MAX_BYTES
from leaktrace.media.passwords import keyring
from leaktrace.media.protocol import UnmarkableError, UnreadableFileError, naming

MAX_PAGES = 10_000
MAX_STREAM_BYTES = 256 << 20

PDF_ERRORS = (pikepdf.PdfError, pikepdf.DataDecodingError, RuntimeError)
"""What pikepdf and PDFium raise for a damaged file."""

_ATTEMPTS = 3
# Producers write these faults into files that are whole.
_HARMLESS = ("has offset 0", "not one plus the highest", "duplicated key", "Resources is missing")

# qpdf has these limits only for the whole process. Any that a program has set are left alone.
_LIMITS = "flate_max_memory", "png_max_memory", "run_length_max_memory", "tiff_max_memory"
_UNSET: dict[str, Any] = {
    name: MAX_STREAM_BYTES for name in _LIMITS if not pikepdf.settings.get_qpdf_limits()[name]
}
pikepdf.settings.set_qpdf_limits(**_UNSET)


@dataclass(frozen=True)
class FileKey:
    """What decrypts an encrypted PDF and all its copies. The password does not follow from it."""

    check: bytes
    """The start of the file's /U entry, which tells whether the key is this file's."""
    key: bytes = field(repr=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FileKey":
        return cls(data[:16], data[16:])


def file_key(pdf: Pdf) -> bytes:
    """The bytes of its `FileKey`, or none if it is not encrypted."""
    return _check_of(pdf) + pdf.encryption.encryption_key if pdf.is_encrypted else b""


def _check_of(pdf: Pdf) -> bytes:
    return bytes(pdf.trailer.Encrypt.U)[:16]


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn whatever the libraries raise into one of our errors, with the file's name."""
    with naming(path):
        try:
            yield
        except PDF_ERRORS as error:
            raise _damaged(str(error), path) from error
        except Error:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise _damaged("an object is missing, or of the wrong kind or size", path) from error


def _damaged(message: str, path: Path) -> UnreadableFileError:
    if "memory limit" in message:
        return UnreadableFileError(
            f"a stream in it unpacks to more than the limit of {MAX_STREAM_BYTES >> 20} MB"
        )
    return UnreadableFileError(
        f"it is damaged or truncated ({message.replace(str(path), '').lstrip(',: ')}). If it opens"
        " in a viewer, save it again from there"
    )


def open_pdf(path: Path, *, repair: bool, file_keys: Iterable[bytes] | None = ()) -> Pdf:
    """With `file_keys` None it is opened by its password, as it must be to be written again."""
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableFileError(f"it is larger than the limit of {MAX_BYTES >> 30} GB")
    pdf = _unlocked(path, repair, file_keys)
    if (pages := len(pdf.pages)) > MAX_PAGES:
        raise UnreadableFileError(f"it has {pages:,} pages, and the limit is {MAX_PAGES:,}")
    if not pages:
        raise UnreadableFileError("it is damaged, or has no pages")
    return pdf


def _unlocked(path: Path, repair: bool, file_keys: Iterable[bytes] | None) -> Pdf:
    ring = keyring()
    for password in ("", *ring.passwords):
        with suppress(pikepdf.PasswordError):
            return Pdf.open(path, password=password, attempt_recovery=repair)
    for each in map(FileKey.from_bytes, () if file_keys is None else [*file_keys, *ring.file_keys]):
        # qpdf takes any key on trust, and a wrong one looks like damage.
        with suppress(*PDF_ERRORS):
            pdf = Pdf.open(
                path, password=each.key.hex(), hex_password=True, attempt_recovery=repair
            )
            if _check_of(pdf) == each.check:
                return pdf
    attempts = 0
    while ring.ask and attempts < _ATTEMPTS and (given := ring.ask(path)):
        attempts += 1
        with suppress(pikepdf.PasswordError):
            pdf = Pdf.open(path, password=given, attempt_recovery=repair)
            ring.passwords.append(given)
            return pdf
    if attempts:
        raise PasswordError(f"the password given does not open {path.name}")
    raise PasswordError(f"{path.name} needs a password, and none was given")


def needs_password(path: Path) -> bool:
    try:
        Pdf.open(path).close()
    except pikepdf.PasswordError:
        return True
    return False


def check_markable(pdf: Pdf, path: Path) -> None:
    """Refuse an original that is damaged or signed."""
    for each in pdf.objects:
        if isinstance(each, pikepdf.Dictionary) and _is_signature(each, pdf):
            raise UnmarkableError(
                "it is digitally signed, and marking would void the signature. Mark the unsigned"
                " document, and sign each copy"
            )
    for warning in pdf.get_warnings():
        if not any(fault in warning for fault in _HARMLESS):
            raise _damaged(warning, path)


def _is_signature(item: pikepdf.Object, pdf: Pdf) -> bool:
    """The signature that only grants rights in Adobe Reader is no person's, and is dropped."""
    value = item.get(Name.V)
    signature = value if isinstance(value, pikepdf.Dictionary) else item
    if Name.ByteRange not in signature or Name.Contents not in signature:
        return False
    permissions = pdf.Root.get(Name.Perms)
    return not (
        isinstance(permissions, pikepdf.Dictionary) and signature == permissions.get("/UR3")
    )
