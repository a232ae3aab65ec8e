"""The images on which a detector is traced and checked, as arrays of height, width and channels."""

from typing import Any

import numpy as np

from .compare import Array
from .errors import ExportError
from .examples import as_tensor, stated_points
from .nesting import is_tensor, walk
from .route import Request

_USUAL_SIZE = (480, 640)


def read(sample: Any) -> tuple[Array, bool]:
    """The image in a sample, and whether it had its channels last, as one from a file has."""
    found = [as_tensor(item).numpy() for _, _, item in walk(sample) if is_tensor(item)]
    images = [each[0] if each.ndim == 4 and len(each) == 1 else each for each in found]
    images = [each for each in images if each.ndim == 3 and 3 in each.shape[::2]]
    if len(images) != 1:
        raise ExportError("each sample for a detector must hold one image, with 3 channels")
    is_raw = images[0].shape[2] == 3
    return images[0] if is_raw else images[0].transpose(1, 2, 0), is_raw


def generated(height: int, width: int) -> Array:
    """Rectangles on noise. Flat colours would make neighbouring boxes tie."""
    random = np.random.default_rng(0)
    image = np.full((height, width, 3), 128.0)
    for _ in range(24):
        top, bottom = np.sort(random.integers(0, height, 2))
        left, right = np.sort(random.integers(0, width, 2))
        image[top:bottom, left:right] = random.uniform(40, 215, 3)
    image += random.uniform(-40, 40, image.shape)
    return image.astype(np.uint8)


def _tiled(image: Array, height: int, width: int) -> Array:
    rows, columns = np.arange(height) % image.shape[0], np.arange(width) % image.shape[1]
    return np.ascontiguousarray(image[rows][:, columns])


def tuned(request: Request) -> list[tuple[Array, bool, str]]:
    """What `read` gives, and a label, for the user's samples and for the sizes that they state."""
    images = [(*read(each), f"test image {i}") for i, each in enumerate(request.samples, 1)]
    stated = [each for each in request.stated if len(each.shapes[0]) >= 3]
    for (shape,) in stated_points(stated[:1]):
        is_raw = shape[-1] == 3
        size = shape[-3:-1] if is_raw else shape[-2:]
        if min(size) > 0 and all(list(image.shape[:2]) != size for image, _, _ in images):
            image = _tiled(images[0][0], *size) if request.samples else generated(*size)
            images.append((image, is_raw, f"an image of {size[0]}x{size[1]}"))
    return images or [(generated(*_USUAL_SIZE), True, "a generated image")]


def second(image: Array) -> Array:
    """Mirrored, and taller than wide if it was not, so that resizing leaves it another size."""
    turned = image[:, ::-1].transpose(1, 0, 2)
    height, width = turned.shape[:2]
    return np.ascontiguousarray(turned[: height * 9 // 10, : width * 7 // 10])


def tall_and_wide(image: Array) -> list[tuple[Array, str]]:
    other = second(image)
    side = min(other.shape[:2])
    return [
        (_tiled(other, side * 3 // 2, side), "a tall image"),
        (_tiled(other, side, side * 3 // 2), "a wide image"),
    ]


NO_DETECTIONS = (
    "the detector finds nothing in {}, so its later stages are not checked there; give test "
    "images in which it finds objects"
)
