"""Make the small vault, and the copies, that test_frozen_vault.py traces.

    PYTHONPATH=tests/media python tests/workflow/freeze_vault.py NEW_FOLDER

Freeze a further vault for each new format or marker version. Once a version is released, its
frozen vault stands for all the copies sent with it, and is never made again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import films
import m3u8
import numpy as np
import soundfile

import leaktrace as lt
from leaktrace.workflow.demo import draw_landscape


def originals(folder: Path) -> list[Path]:
    pictures = [folder / "landscape.jpg", folder / "landscape.png"]
    for seed, path in enumerate(pictures):
        cv2.imwrite(str(path), draw_landscape(320, 240, seed))
    time, random = np.arange(2000) / 16_000, np.random.default_rng(0)
    notes = [np.sin(2 * np.pi * pitch * time) for pitch in random.uniform(200, 2000, 24)]
    plucked = (np.array(notes) + random.normal(0, 0.2, (24, 2000))) * np.exp(-20 * time)
    soundfile.write(folder / "tune.flac", 0.3 * plucked.ravel(), 16_000)
    film = films.write(folder / "film.mp4", films.scene(1, 2.5), crf=24)
    return [*pictures, folder / "tune.flac", film]


def recording(folder: Path, vault: Path) -> bytes:
    """All that one viewer of a stream is served."""
    film = films.write(folder / "streamed.mp4", films.scene(2, 29, size=(128, 96)), crf=28)
    lt.stream.package(film, folder / "site", segment_seconds=0.4, crf=24, audience=5, vault=vault)
    with lt.stream.Issuer(film.name, vault=vault) as issuer:
        paths = [issuer.write_playlist(f"recipient-{n}", folder / "site") for n in range(1, 6)]
    playlist = m3u8.load(m3u8.load(str(folder / "site" / paths[2])).playlists[0].absolute_uri)
    parts = [playlist.segments[0].init_section, *playlist.segments]
    return b"".join(Path(part.absolute_uri).read_bytes() for part in parts)


def freeze(folder: Path) -> None:
    folder.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        names = [f"recipient-{n}" for n in range(1, 6)]
        marked = lt.mark(originals(scratch), names, scratch / "out", vault=scratch / "vault")
        assert not marked.refused, marked.refused
        shutil.copytree(scratch / "out" / "recipient-3", folder, dirs_exist_ok=True)
        (folder / "streamed.mp4").write_bytes(recording(scratch, scratch / "vault"))
        lt.Vault(scratch / "vault").backup(folder / "vault")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
