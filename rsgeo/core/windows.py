"""Arithmetic of windows, and of the squares that an image is cut into."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from rasterio.windows import Window


def scaled(window: Window, factor: int) -> Window:
    return Window(*(int(length) * factor for length in window.flatten()))


def coarsened(window: Window, factor: int) -> Window:
    """The squares of `factor` pixels that a window touches."""
    (top, bottom), (left, right) = ((int(a // factor), math.ceil(b / factor)) for a, b in window.toranges())
    return Window(left, top, right - left, bottom - top)


def grown(window: Window, by: int) -> Window:
    return moved(
        Window(window.col_off, window.row_off, window.width + 2 * by, window.height + 2 * by), -by, -by
    )


def moved(window: Window, down: int, right: int) -> Window:
    return Window(window.col_off + right, window.row_off + down, window.width, window.height)


def slices(window: Window, within: Window) -> tuple[slice, slice]:
    """Where `window` lies in an array that holds `within`."""
    top, left = int(window.row_off - within.row_off), int(window.col_off - within.col_off)
    return slice(top, top + int(window.height)), slice(left, left + int(window.width))


def holds(window: Window, places: np.ndarray) -> np.ndarray:
    """Whether each row and column [N, 2] lies in a window."""
    low, high = np.transpose(window.toranges())
    return ((places >= low) & (places < high)).all(1)


def squares_over(window: Window, side: int, offset: int = 0) -> Iterator[Window]:
    """The squares of a lattice that starts at `-offset`, row by row, as far as they meet a window."""
    rows, cols = coarsened(moved(window, offset, offset), side).toranges()
    for i in range(*rows):
        for j in range(*cols):
            yield Window(j * side - offset, i * side - offset, side, side)


def squares_of(image: np.ndarray, side: int) -> np.ndarray:
    """[H, W, ...] as [n, side, side, ...], row by row."""
    rest = image.shape[2:]
    return (
        image.reshape(-1, side, image.shape[1] // side, side, *rest)
        .swapaxes(1, 2)
        .reshape(-1, side, side, *rest)
    )


def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """The means [h, w, C] of squares of planes [C, H, W]."""
    size = planes.shape[2] // factor, planes.shape[1] // factor
    return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes], axis=2)


def central_pixels(valid: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the squares that hold a valid pixel, and [n, 2] the most central such pixel of each."""
    squares = squares_of(valid, side).reshape(-1, side * side)
    offsets = (np.arange(side) - side // 2) ** 2
    by_distance = np.argsort(np.add.outer(offsets, offsets), axis=None, kind="stable")
    numbers = np.flatnonzero(squares.any(1))
    inner = by_distance[squares[numbers][:, by_distance].argmax(1)]
    corners = np.column_stack(np.divmod(numbers, valid.shape[1] // side)) * side
    return numbers, corners + np.column_stack(np.divmod(inner, side))


def fill_gaps(rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Mirror the ground into its gaps, so that an encoder sees neither nodata nor an edge."""
    if valid.all():
        return rgb
    _, owners = cv2.distanceTransformWithLabels(
        (~valid).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.flatnonzero(valid)[owners.astype(int) - 1]  # OpenCV numbers them in reading order
    mirrored = 2 * np.array(np.divmod(nearest, valid.shape[1])) - np.indices(valid.shape)
    rows, cols = mirrored.clip(0, np.reshape(valid.shape, (2, 1, 1)) - 1)
    return rgb.reshape(-1, 3).take(nearest[rows, cols], axis=0)
