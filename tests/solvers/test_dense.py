"""The solver of per-pixel maps, its kernel, and the choosing of examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.workers import one_blas_thread
from rsgeo.solvers.dense import DenseSolver, Queries
from rsgeo.solvers.kernel import Kernel, ridge
from rsgeo.solvers.picking import confident, nearest_by_distance, varied
from rsgeo.solvers.relevance import Group
from rsgeo.solvers.review import worth_labelling
from rsgeo.solvers.support import Support, draw

seeds = st.integers(0, 1000)


def normal(seed, *shape):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def ground(sizes, names=None, spread=0.25):
    """Cells of classes of these sizes, whose names point at `names`, and their labels."""
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    cells = normal(0, len(sizes), 8)[labels] * 0.6 + spread * normal(1, len(labels), 8)
    said = np.eye(len(sizes), dtype="float32")[labels if names is None else np.take(names, labels)]
    return Queries(cells, (Group(8),), cells, 3 * said + normal(2, *said.shape)), labels


def first_shots(field, labels, count):
    rows = np.concatenate([np.flatnonzero(labels == k)[:count] for k in np.unique(labels)])
    return Support.of_points(field.cells[rows], labels[rows])


@pytest.fixture(autouse=True)
def one_thread():
    with one_blas_thread():
        yield


def answers(field, shots):
    return DenseSolver().fit(field, shots).predict_proba(field.cells).argmax(1)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_rare_class_survives_and_an_absent_one_stays_empty(count):
    field, labels = ground([1500, 400, 30, 0])
    found = answers(field, first_shots(field, labels, count))
    assert np.mean(found[labels == 2] == 2) > 0.8 and np.mean(found == labels) > 0.95
    assert np.mean(found == 3) < 0.01


def test_shots_overrule_names_that_they_contradict():
    field, labels = ground([500, 500, 500], names=[1, 2, 0])
    assert np.mean(answers(field, first_shots(field, labels, 0)) == labels) < 0.1
    assert np.mean(answers(field, first_shots(field, labels, 3)) == labels) > 0.95


@given(st.integers(1, 40), st.integers(1, 4), st.integers(0, 2), seeds)
def test_any_field_gives_finite_logits(cells, classes, count, seed):
    queries = normal(seed, cells, 6) * (seed % 2)
    field = Queries(queries, (Group(2), Group(4, (0, 1), (0, 0))), queries, normal(seed, cells, classes))
    logits = (
        DenseSolver().fit(field, first_shots(field, np.arange(cells) % classes, count)).predict_proba(queries)
    )
    assert logits.shape == (cells, classes) and np.isfinite(logits).all()


@given(st.integers(0, 300), st.integers(1, 600), seeds)
def test_the_kernel_is_its_formula(count, anchors, seed):
    points, kernel = normal(seed, count, 5), Kernel(normal(seed + 1, anchors, 5), np.abs(normal(seed, 5)))
    coefficients = normal(seed, anchors, 2) / anchors
    distances = np.linalg.norm(kernel.scale * (points[:, None] - kernel.anchors), axis=2)
    found, nearest = kernel.apply(points, coefficients, anchors)
    np.testing.assert_allclose(found, (1 + 1 / (1 + distances)) @ coefficients, atol=1e-3)
    np.testing.assert_allclose(nearest, distances.min(1), atol=1e-2)


@given(st.integers(0, 50), seeds)
def test_ridge_has_no_gradient_left(count, seed):
    features, targets, weights = normal(seed, count, 6), normal(seed, count, 2), np.abs(normal(seed, count))
    b = ridge(features, targets, weights, 0.1)
    np.testing.assert_allclose(
        features.T @ (weights[:, None] * (features @ b - targets)), -0.1 * b, atol=1e-3
    )


@given(st.integers(2, 40), seeds)
def test_nearest_by_distance_is_sorting_the_distances(count, seed):
    points = normal(seed, count, 3)
    expected = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1:4]
    np.testing.assert_allclose(nearest_by_distance(points, 3)[1], expected, atol=1e-2)


def test_varied_points_cover_the_groups_not_yet_taken():
    field, labels = ground([300, 100, 100, 100], spread=0.05)
    assert sorted(labels[varied(field.cells, 4)]) == [0, 1, 2, 3]
    assert sorted(labels[varied(field.cells, 3, field.cells[labels == 0][:1])]) == [1, 2, 3]


@given(st.integers(1, 30), st.lists(st.integers(0, 5), min_size=1, max_size=5), seeds)
def test_no_point_is_picked_twice(count, wanted, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(len(wanted)), count)
    picked, classes = confident(normal(seed, count, 3), probabilities, np.array(wanted))
    assert len(set(picked)) == len(picked) == min(count, sum(wanted))
    assert (np.bincount(classes, minlength=len(wanted)) <= wanted).all()


def test_review_goes_first_to_unsure_ground_without_labels():
    field, labels = ground([300, 300, 300], spread=0.05)
    probabilities = np.array([[0.99, 0.01], [0.5, 0.5], [0.5, 0.5]])[labels]
    assert (
        labels[worth_labelling(field.cells, probabilities, field.cells[labels == 1][:2], labels >= 0, 5)[0]]
        == 2
    )


def test_a_group_that_says_nothing_of_the_classes_counts_for_less():
    labels = np.arange(2000) % 2
    cells = np.hstack([0.25 * normal(0, 2000, 1) + labels[:, None], normal(1, 2000, 2)], dtype="float32")
    groups = Group(1), Group(2, (0.1, 1.0), (0.0, 0.0))
    field = Queries(cells, groups, cells, np.zeros((2000, 2), "float32"))
    right = [
        np.mean(solver.fit(field, first_shots(field, labels, 6)).predict_proba(cells).argmax(1) == labels)
        for solver in (DenseSolver(), DenseSolver(relevance=0))
    ]
    assert right[0] > right[1] + 0.02


@pytest.mark.parametrize("more", [50, 600])
def test_many_labels_of_one_class_do_not_buy_it_ground(more):
    field, labels = ground([700, 700, 700], spread=0.7)
    field, gains = field._replace(name_logits=0 * field.name_logits), []
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(labels))
        few, rows = (
            first_shots(field._replace(cells=field.cells[order]), labels[order], 4),
            labels[order] == 0,
        )
        many = few.then(
            Support.of_points(field.cells[order][rows], labels[order][rows])[np.arange(4, 4 + more)]
        )
        fits = (
            DenseSolver().fit(field, few),
            DenseSolver().fit(field, many),
            DenseSolver(subsets=0).fit(field, many),
        )
        before, *after = (np.mean(fit.predict_proba(field.cells).argmax(1) == 0) for fit in fits)
        gains.append(np.subtract(after, before))
    held, free = np.mean(gains, 0)
    assert abs(held) < 0.06 < 0.12 < free


def test_ground_unlike_every_shot_is_unsure():
    field, labels = ground([600, 600, 200], spread=0.1)
    field = field._replace(name_logits=field.name_logits[:, :2])
    shots = first_shots(field, labels, 4)
    sure = DenseSolver().fit(field, shots[shots.labels < 2]).predict_proba(field.cells).max(1)
    assert np.median(sure[labels == 2]) < 0.3 < 0.8 < np.median(sure[labels < 2])


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(0, 9), min_size=4, max_size=4), seeds)
def test_a_draw_takes_its_count_of_each_class_among_rows_with_weight(labels, counts, seed):
    labels, weights = np.array(labels, int), np.random.default_rng(seed).integers(0, 3, len(labels))
    rows = draw(labels, weights, np.array(counts), seed)
    assert len(set(rows)) == len(rows) and weights[rows].all()
    available = np.bincount(labels[weights > 0], minlength=4)
    np.testing.assert_array_equal(np.bincount(labels[rows], minlength=4), np.minimum(counts, available))
