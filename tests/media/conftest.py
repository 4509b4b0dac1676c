import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

import leaktrace as lt
from leaktrace import media


@dataclass
class Work:
    """An original with a code for 100 people."""

    medium: media.Medium
    marked: media.MarkedTrack
    plan: media.TrackPlan
    code: lt.Codebook
    marker: media.Marker

    def copy(self, user: int) -> bytes:
        buffer = io.BytesIO()
        self.marker.write_copy(self.code.codewords([user])[0], buffer)
        return buffer.getvalue()

    def image(self, user: int) -> Image.Image:
        return Image.open(io.BytesIO(self.copy(user)))

    def open_leak(self, leak: bytes | Image.Image, **options) -> media.Leak:
        path = self.marked.original.with_name("leak")
        if isinstance(leak, bytes):
            path.write_bytes(leak)
        else:
            leak.save(path, **({"format": "JPEG", "quality": 75} | options))
        return self.medium.open_leak(path)

    def read(self, leak: bytes | Image.Image, **options) -> media.Reading | None:
        return self.open_leak(leak, **options).read(self.marked)

    def accused(self, leak: bytes | Image.Image, **options) -> list[int]:
        reading = self.read(leak, **options)
        assert reading is not None
        return sorted(lt.decode(self.code, reading.soft, values="soft", threads=1).accused)


@pytest.fixture(scope="session")
def register():
    def register(path: Path, seed: int = 1) -> Work:
        medium = media.medium_for(path)
        plan = medium.plan(path, "picture")
        key = lt.Key.from_seed(seed)
        code = lt.Codebook.tardos(key, users=100, length=plan.length)
        marked = media.MarkedTrack(
            path, key.derive("carriers"), plan.marker_version, plan.parameters, code.biases
        )
        return Work(medium, marked, plan, code, medium.open_marker([marked]))

    return register


@pytest.fixture(scope="session")
def photo() -> Image.Image:
    return Image.fromarray(data.astronaut())


@pytest.fixture(scope="session")
def small(photo) -> Image.Image:
    return photo.crop((60, 10, 361, 233))


@pytest.fixture(scope="session")
def psnr():
    def psnr(first, second, peak=255) -> float:
        error = np.mean((np.asarray(first, float) - np.asarray(second, float)) ** 2)
        return 10 * np.log10(peak**2 / error)

    return psnr
