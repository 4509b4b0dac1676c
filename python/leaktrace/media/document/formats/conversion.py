"""Having LibreOffice make a PDF of an office file."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
from pikepdf import Pdf

from leaktrace.errors import MissingExtraError
from leaktrace.media.document.formats.opening import parsing
from leaktrace.media.protocol import UnreadableFileError, naming

MOST_SECONDS = 300

_PROGRAMS = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)


def convert(source: Path, destination: Path, scratch: Path) -> None:
    """`scratch` is a folder that may serve many files in turn."""
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        raise MissingExtraError(
            f"LibreOffice is not installed, so {source.name} cannot be converted: install it, or"
            " export the file as a PDF"
        )
    # LibreOffice leaves a lock beside what it opens, and would hand the job to one that is running
    # under the same profile. So it gets a copy, and a profile of its own.
    given = shutil.copyfile(source, scratch / f"given{source.suffix}")
    (made := scratch / "given.pdf").unlink(missing_ok=True)
    profile = f"-env:UserInstallation={(scratch / 'profile').resolve().as_uri()}"
    with naming(source):
        _run([program, profile, "--headless", "--convert-to", "pdf", "--outdir", scratch, given])
        if not made.exists():
            raise UnreadableFileError(
                "LibreOffice could not convert it. It may be damaged, or have a password: export"
                " it as a PDF"
            )
    with parsing(source), Pdf.open(made) as pdf:
        _forget_when(pdf)
        pdf.save(destination, deterministic_id=True)


def _run(command: list[str | Path]) -> None:
    nowhere = subprocess.DEVNULL
    with psutil.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            process.communicate(timeout=MOST_SECONDS)
        except BaseException as error:
            with suppress(psutil.Error):  # The program is a launcher, and its child does the work.
                for each in (*process.children(recursive=True), process):
                    each.kill()
            if isinstance(error, subprocess.TimeoutExpired):
                raise UnreadableFileError(
                    f"LibreOffice took more than the limit of {MOST_SECONDS} seconds to convert it"
                ) from None
            raise


def _forget_when(pdf: Pdf) -> None:
    """A file must give the same PDF each time, or marking it again would make a new work."""
    for item, keys in (
        (pdf.trailer, {"/ID", "/DocChecksum"}),
        (pdf.docinfo, {"/CreationDate", "/ModDate"}),
        (pdf.Root, {"/Metadata"}),
    ):
        for key in keys & item.keys():
            del item[key]
