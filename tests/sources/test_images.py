import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from dpgm.data.numeric import read_dataset
from dpgm.data.records import NumberOptions
from dpgm.data.sources import limits
from dpgm.errors import InputError

SHADES = np.random.default_rng(0).integers(255, size=(8, 12), dtype=np.uint8)
SHADES[:2] = 255


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()


def save(name, pixels=SHADES, **options):
    path = Path("scans", name)
    path.parent.mkdir(exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def test_an_image_gives_the_same_pixels_however_it_was_saved():
    grey, exif = Image.fromarray(SHADES), Image.Exif()
    exif[0x0112] = 6
    save("plain.png")
    save("colour.BMP", grey.convert("RGB"))
    save("palette.gif", grey.convert("P"))
    save("deep.png", SHADES.astype(np.uint16) * 257)
    save("deep.tif", SHADES.astype(np.uint16) * 257)
    save("floats.tif", SHADES.astype(np.float32) / 255)
    save("clear.png", np.dstack([np.where(SHADES == 255, 0, SHADES), 255 * (SHADES < 255)]).astype(np.uint8))
    for name in ("turned.png", "turned.tif"):
        save(name, np.rot90(SHADES), exif=exif)
    save("turned.webp", np.rot90(SHADES), exif=exif, lossless=True)
    data = read_dataset(["scans"])
    assert data.values.shape == (10, 8, 12)
    assert [name for name, pixels in zip(data.ids, data.values, strict=True) if (pixels != SHADES).any()] == []
    assert "Resized" not in data.account.facts


def test_subfolders_are_labels_and_an_unreadable_file_keeps_its_row():
    for name in ("cats/a.png", "cats/c.png", "dogs/d.png", "cats/.hidden.png", ".trash/e.png"):
        save(name)
    Path("scans/cats/b.png").write_bytes(Path("scans/cats/a.png").read_bytes()[:70])
    Path("scans/dogs/e.jpg").write_text("not found")
    Path("scans/notes.txt").write_text("mine")
    shutil.make_archive("scans", "zip", ".", "scans")
    for name in ("scans", "scans.zip"):
        data = read_dataset([name])
        assert data.ids == ["cats/a.png", "cats/b.png", "cats/c.png", "dogs/d.png", "dogs/e.jpg"]
        assert data.status.tolist() == ["ok", "unreadable", "ok", "ok", "unreadable"]
        assert data.labels.tolist() == ["cats", "cats", "dogs"]
        assert "notes.txt" in data.account.warnings[0]
        assert "cats/b.png" in data.account.warnings[1]
    assert read_dataset(["scans/*/[ad].png"]).labels.tolist() == ["scans/cats", "scans/dogs"]


def test_mixed_sizes_are_brought_to_the_commonest_without_distortion():
    for name in ("a.png", "b.png"):
        save(name, np.zeros((100, 200), np.uint8))
    square = np.zeros((300, 300, 3), np.uint8)
    square[120:180, 120:180, 0] = 255
    save("c.png", square)
    data = read_dataset(["scans"])
    assert data.values.shape == (3, 32, 64, 3)
    is_red = data.values[2, ..., 0] > 127
    assert is_red.any(axis=0).sum() == is_red.any(axis=1).sum() == 12
    assert data.account.facts["Resized"].startswith("3, of which 1 ")
    assert read_dataset(["scans"], options=NumberOptions(image_size="10x6")).values.shape == (3, 6, 10, 3)
    like_grey = read_dataset(["scans"], like=SimpleNamespace(kind_="images", input_shape_=(20, 20)))
    assert like_grey.values.shape == (3, 20, 20)
    assert like_grey.values[2, 10, 10] == pytest.approx(0.3 * 255, abs=5)


def test_limits_and_mistakes_are_explained(monkeypatch):
    save("a.png")
    for size, message in {"large": "--image-size must", "40000": "past the limit"}.items():
        with pytest.raises(InputError, match=message):
            read_dataset(["scans"], options=NumberOptions(image_size=size))
    with pytest.raises(InputError, match="--array does not apply to images"):
        read_dataset(["scans"], options=NumberOptions(array="x"))
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 50)
    with pytest.raises(InputError, match=r"a\.png is larger than the limit of 50 pixels"):
        read_dataset(["scans"])
    Path("scans/a.png").write_text("%!PS-Adobe-3.0 EPSF-3.0")
    with pytest.raises(InputError, match=r"a\.png is not an image"):
        read_dataset(["scans"])
