import numpy as np
import pillow_heif
import pytest
from PIL import Image

from leaktrace import audit, spread
from leaktrace.errors import InputError

PIXELS = np.random.default_rng(0).integers(40, 216, (64, 80), np.uint8)
HOSTS = spread.BlockLayout().hosts(PIXELS)


def save(path, kind):
    picture = Image.fromarray(PIXELS).convert("RGB")
    if kind == "HEIF":
        pillow_heif.from_pillow(picture).save(path, quality=100)
    else:
        picture.save(path, kind, quality=100)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.HEIC", "HEIF"),
        ("a.avif", "AVIF"),
        ("a.jpg", "HEIF"),
        ("a", "HEIF"),
        ("a.dat", "AVIF"),
        ("a.jfif", "JPEG"),
        ("a.heic", "PNG"),
    ],
)
def test_a_folders_pictures_are_told_by_content(tmp_path, name, kind):
    save(tmp_path / name, kind)
    save(tmp_path / "b.png", "PNG")
    np.testing.assert_allclose(audit.load_rows(tmp_path), np.vstack([HOSTS, HOSTS]), atol=3)


def test_what_a_folder_leaves_out_is_reported(tmp_path):
    save(tmp_path / "a.png", "PNG")
    save(tmp_path / "b.pcx", "PCX")
    (tmp_path / "notes.txt").write_text("BMP files are fine too, says this note.")
    (tmp_path / ".hidden").touch()
    (tmp_path / "older").mkdir()
    with pytest.warns(UserWarning, match=r"read: b\.pcx, notes\.txt, older\.$"):
        assert audit.load_rows(tmp_path).shape == HOSTS.shape


@pytest.mark.parametrize(("name", "kind"), [("cut.heic", "HEIF"), ("cut.avif", "AVIF")])
@pytest.mark.parametrize("kept", [0, 40, 2000])
def test_a_damaged_picture_in_a_folder_is_refused_by_name(tmp_path, name, kind, kept):
    save(tmp_path / "a.png", "PNG")
    save(tmp_path / name, kind)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(InputError, match=name) as refusal:
        audit.load_rows(tmp_path)
    assert "plugin" not in str(refusal.value)
