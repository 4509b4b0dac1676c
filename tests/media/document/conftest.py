import random
import secrets
from types import SimpleNamespace

import pdfs
import pytest

import leaktrace as lt


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """Every test works in an empty folder with its own vault, whose keys are the same each time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEAKTRACE_VAULT", str(tmp_path / "vault"))
    monkeypatch.setattr(secrets, "token_bytes", random.Random(0).randbytes)


@pytest.fixture(scope="session")
def named():
    def named(leak, **options):
        return sorted(each.recipient.name for each in lt.trace(leak, threads=1, **options).accused)

    return named


@pytest.fixture(scope="session")
def sent(tmp_path_factory):
    """A document of six pages that went to ten people."""
    folder = tmp_path_factory.mktemp("sent")
    original = pdfs.saved(pdfs.document(*range(6)), folder / "paper.pdf")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(secrets, "token_bytes", random.Random(0).randbytes)
        people = ["Ana", "Ben", "Cy", *(f"r{n}" for n in range(7))]
        result = lt.mark(original, people, folder / "out", vault=folder / "vault")
    copies = {copy.recipient.name: copy.path for copy in result.copies}
    return SimpleNamespace(original=original, vault=folder / "vault", result=result, **copies)
