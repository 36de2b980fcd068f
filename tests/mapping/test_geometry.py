"""Properties of our own geometry."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from rsgeo.core.windows import central_pixels, fill_gaps, shrink, squares_of, squares_over
from rsgeo.features.sites import Marked, gather
from rsgeo.refine.guided_filter import GuidedFilter

seeds = st.integers(0, 1000)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(1, 40), st.integers(0, 20), seeds)
def test_gathering_keeps_every_pixel_once_in_one_square(sizes, side, offset, seed):
    rng = np.random.default_rng(seed)
    marked = [Marked(str(rng.integers(2)), rng.integers(0, 100, (size, 2))) for size in sizes]
    found = {}
    for (site, places), positions in gather(marked, side, offset):
        assert not np.ptp((places + offset) // side, axis=0).any()
        found |= {position: (site, *place) for position, place in zip(positions, places, strict=True)}
    assert found == dict(enumerate((site, *place) for site, places in marked for place in places))


@given(
    st.tuples(*[st.integers(0, 40)] * 2, *[st.integers(1, 40)] * 2), st.integers(1, 20), st.integers(0, 20)
)
def test_squares_cover_a_window_once(box, side, offset):
    window, covered = Window(*box), np.zeros((80, 80), int)
    for square in squares_over(window, side, offset):
        covered[square.intersection(window).toslices()] += 1
    assert (covered[window.toslices()] == 1).all() and covered.sum() == box[2] * box[3]


@given(st.integers(1, 9), st.floats(0, 1), seeds)
def test_each_square_with_ground_gives_one_valid_pixel_of_its_own(side, share, seed):
    valid = np.random.default_rng(seed).random((3 * side, 4 * side)) < share**3
    numbers, pixels = central_pixels(valid, side)
    assert list(numbers) == list(np.flatnonzero(squares_of(valid, side).any((1, 2))))
    assert valid[tuple(pixels.T)].all() and list(pixels // side @ [4, 1]) == list(numbers)


@given(st.floats(0, 1), seeds)
def test_gaps_are_filled_with_ground_alone(share, seed):
    rng = np.random.default_rng(seed)
    valid = rng.random((9, 14)) < share
    valid[rng.integers(9), rng.integers(14)] = True
    rgb = rng.integers(1, 256, (9, 14, 3), np.uint8) * valid[..., None]
    filled = fill_gaps(rgb, valid)
    assert filled.all() and (filled[valid] == rgb[valid]).all()


@given(st.integers(1, 3), seeds)
def test_edges_follow_the_textbook_guided_filter(axes, seed):
    rng = np.random.default_rng(seed)
    guide, scores = (
        rng.normal(size=(12, 10, axes)).astype("float32"),
        rng.normal(size=(3, 12, 10)).astype("float32"),
    )

    def mean(values):
        return cv2.blur(values.reshape(12, 10, -1), (3, 3)).reshape(values.shape)

    centre = mean(guide)
    covariance = mean(guide[..., None] * guide[..., None, :]) - centre[..., None] * centre[..., None, :]
    expected = []
    for score in scores:
        moments = mean(guide * score[..., None]) - centre * mean(score)[..., None]
        slope = np.linalg.solve(covariance + 0.01 * np.eye(axes), moments[..., None])[..., 0]
        expected.append((mean(slope) * guide).sum(2) + mean(mean(score) - (slope * centre).sum(2)))
    planes, cover = np.moveaxis(guide, 2, 0).copy(), np.ones((12, 10), "float32")
    classes, confidence = GuidedFilter(1, 0.01).classify(scores, planes, cover)
    np.testing.assert_array_equal(classes, np.argmax(expected, 0))
    np.testing.assert_allclose(confidence, np.max(expected, 0).clip(0, 1), atol=1e-3)


@given(st.sampled_from([2, 4, 8]), st.integers(17, 47))
def test_an_edge_inside_a_cell_lands_on_its_pixel(cell, column):
    right = np.tile(np.arange(64) >= column, (32, 1))
    guide = np.where(right, 1, -1).astype("float32")[None]
    score = (1 + shrink(guide, cell)[..., 0]) / 2
    classes, _ = GuidedFilter().classify(np.stack([1 - score, score]), guide, np.ones_like(score))
    np.testing.assert_array_equal(classes, right)
