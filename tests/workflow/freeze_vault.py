"""Make the small vault, and the two copies, that test_photos.py traces.

    python tests/workflow/freeze_vault.py NEW_FOLDER

Freeze a further vault for each new format or marker version. Once a version is released, its
frozen vault stands for all the copies sent with it, and is never made again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2

import leaktrace as lt
from leaktrace.workflow.demo import draw_landscape


def freeze(folder: Path) -> None:
    folder.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        originals = [scratch / "landscape.jpg", scratch / "landscape.png"]
        for seed, path in enumerate(originals):
            cv2.imwrite(str(path), draw_landscape(320, 240, seed))
        names = [f"recipient-{n}" for n in range(1, 6)]
        lt.mark(originals, names, scratch / "out", vault=scratch / "vault")
        lt.Vault(scratch / "vault").backup(folder / "vault")
        for path in originals:
            shutil.copy(scratch / "out" / "recipient-3" / path.name, folder)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
