"""Folders, archives and lists of images, brought to one size and one set of channels."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import OK, Account
from dpgm.data.dataset import Dataset
from dpgm.data.numeric.request import Request
from dpgm.data.sources import limits
from dpgm.data.sources.content import Content, damaged, read_file, suffix_of
from dpgm.data.sources.folders import archive_members, folder_members, visible
from dpgm.data.sources.formats import IMAGE_SUFFIXES
from dpgm.data.sources.job import Files, Job, listing
from dpgm.data.sources.table import tidy
from dpgm.errors import InputError

# Pillow would hand some other formats, such as PostScript, to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_ARCHIVES = {".zip", ".tar", ".tgz"}
_LONGEST_SIDE = 64
_SAMPLE_IMAGES = 200
_ORIENTATION = 0x0112  # EXIF's tag, whose values from 5 on swap width and height

Members = dict[str, Callable[[], Content]]
Size = tuple[int, int]  # width, height


def find_images(paths: list[Path], job: Job) -> Members:
    """Return the images among the inputs, or nothing if most of their files are something else."""
    members: Members = {}
    for path in paths:
        if path.is_dir():
            inside = folder_members(path, job)
        elif suffix_of(path.name) in _ARCHIVES and path.is_file():
            inside, _ = archive_members(read_file(path, job))
        else:
            members[path.as_posix()] = partial(read_file, path, job)
            continue
        prefix = f"{path.as_posix()}/" if len(paths) > 1 else ""
        members |= {prefix + name: partial(inside[name], name) for name in visible(inside)}
    images = {name: read for name, read in members.items() if suffix_of(name) in IMAGE_SUFFIXES}
    if not images or 2 * len(images) < len(members) or job.options.text:
        job.files = Files()
        return {}
    if left_out := [name for name in members if name not in images]:
        job.warnings.append(f"The images were read, and these files left out: {listing(left_out)}.")
    return images


def read_images(members: Members, request: Request) -> Dataset:
    """Make a row of each file. One that cannot be read keeps its row, unless that is true of all."""
    request.allow("images", "image_size")
    shape = request.like.input_shape_ if request.like is not None and request.like.kind_ == "images" else None
    size = (shape[1], shape[0]) if shape else asked_size(request.options.image_size) or _usual_size(members)
    limits.check_numbers(
        len(members) * size[0] * size[1] * 3, "In colour, these images", "Lower --image-size, or give fewer."
    )
    pixels, n_read = np.zeros((len(members), size[1], size[0], 3), np.uint8), 0
    status, failures, sizes = np.full(len(members), OK, object), {}, Counter[Size]()
    for row, (name, read) in enumerate(members.items()):
        try:
            with _opened(read) as image:
                own_size, pixels[n_read] = _upright_size(image), _pixels(image, size)
        except limits.LimitError:
            raise
        except InputError as error:
            status[row], failures[name] = "unreadable", str(error)
        else:
            sizes[own_size] += 1
            n_read += 1
    if failures:
        first = next(iter(failures.values()))
        if not n_read:
            raise InputError(first if len(members) == 1 else f"None of the images could be read. {first}")
        request.job.warnings.append(
            f"{len(failures):,} of {len(members):,} images could not be read: {listing(failures)}. {first}"
        )
    values = _channels(pixels[:n_read], shape)
    facts = {"Images": f"{size[0]} x {size[1]} pixels, {'colour' if values.shape[3:] == (3,) else 'grey'}"}
    if n_resized := n_read - sizes[size]:
        n_cropped = sum(count for (x, y), count in sizes.items() if abs(x * size[1] / (y * size[0]) - 1) > 0.02)
        facts["Resized"] = f"{n_resized:,}, of which {n_cropped:,} were cropped around their centres"
    folders = [tidy(name.rpartition("/")[0]) for name in members]
    metadata = pd.DataFrame({"folder": folders} if len(set(folders)) > 1 else {}, index=pd.RangeIndex(len(members)))
    columns = {"labels": next(iter(metadata), None)}
    return Dataset("images", values, list(map(tidy, members)), status, metadata, columns, Account(facts))


@contextmanager
def _opened(read: Callable[[], Content]) -> Iterator[Any]:
    from PIL import Image

    content = read()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content.data), formats=_FORMATS) as image:
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise limits.LimitError(
            f"{content.name} is larger than the limit of {limits.IMAGE_PIXELS:,} pixels. Shrink it, or move it away."
        ) from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{content.name} is not an image that dpgm reads. Save it as PNG or JPEG.") from None
    except InputError as error:
        raise InputError(f"{content.name} {error}") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise damaged(content.name, error) from error


def asked_size(option: str | None) -> Size | None:
    """Read the option `image_size`."""
    if option is None:
        return None
    if not (found := re.fullmatch(r"([1-9]\d*)(?: *[xX×] *([1-9]\d*))?", option)):
        raise InputError(
            f"--image-size must be a side such as 32, or a width and height such as 96x64, not {option!r}."
        )
    return int(found[1]), int(found[2] or found[1])


def _usual_size(members: Members) -> Size:
    """The commonest size, or the middle one if none stands out; shrunk to the longest side."""
    sizes = []
    for read in list(members.values())[:: len(members) // _SAMPLE_IMAGES + 1]:
        with suppress(InputError), _opened(read) as image:  # it is raised again when the file is read
            sizes.append(_upright_size(image))
    if not sizes:
        return _LONGEST_SIDE, _LONGEST_SIDE
    commonest, count = Counter(sizes).most_common(1)[0]
    sides = np.array(commonest) if 4 * count > len(sizes) else np.median(sizes, axis=0)
    width, height = np.maximum(1, np.round(sides * min(1, _LONGEST_SIDE / sides.max())))
    return int(width), int(height)


def _upright_size(image: Any) -> Size:
    # Pillow gives a TIFF's size as it is shown.
    is_turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
    return image.size[::-1] if is_turned else image.size


def _pixels(image: Any, size: Size) -> np.ndarray:
    """Return height x width x 3 bytes of the image as a viewer shows it on white."""
    from PIL import Image, ImageOps

    image.draft(None, (4 * max(size),) * 2)  # a large JPEG is decoded at a fraction of its size
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # converting these would clip them at 255
        levels = np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise InputError("has values of no fixed range. Save it with 8 or 16 bits, or give a .npy array.")
        image = Image.fromarray(np.round(255 * levels).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return np.asarray(image if image.size == size else ImageOps.fit(image, size, Image.Resampling.LANCZOS))


def _channels(pixels: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
    """Keep one channel if the images are all grey, or if a model of that `shape` takes one."""
    if shape is None:
        is_grey = all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2))
        return np.ascontiguousarray(pixels[..., 0]) if is_grey else pixels
    if tuple(shape[2:]) not in ((), (1,)):
        return pixels
    from PIL import Image

    grey = Image.fromarray(pixels.reshape(-1, *pixels.shape[2:])).convert("L")
    return np.array(grey).reshape(len(pixels), *shape)
