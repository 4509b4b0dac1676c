"""If these fail, so will every copy already sent. Fix the code, and keep the vault."""

import shutil
from pathlib import Path

import pytest

import leaktrace as lt

FROZEN = Path(__file__).parent / "frozen"


@pytest.mark.parametrize(
    "name", ["landscape.jpg", "landscape.png", "tune.flac", "film.mp4", "streamed.mp4"]
)
def test_copies_from_the_frozen_vault_are_still_traced(name):
    shutil.copytree(FROZEN / "vault", "vault")
    assert lt.Vault().verify() == []
    assert [each.recipient.name for each in lt.trace(FROZEN / name).accused] == ["recipient-3"]
