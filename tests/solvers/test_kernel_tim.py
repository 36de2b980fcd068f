"""The solver of per-pixel maps, its kernel, and the choosing of examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.workers import one_blas_thread
from rsgeo.solvers.kernel import Kernel, ridge
from rsgeo.solvers.kernel_tim import KernelTIM
from rsgeo.solvers.picking import confident, nearest_by_distance, varied
from rsgeo.solvers.problem import Group, Problem
from rsgeo.solvers.review import worth_labelling
from rsgeo.solvers.support import Support

seeds = st.integers(0, 1000)


def normal(seed, *shape):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def ground(sizes, names=None, spread=0.25):
    """Cells of classes of these sizes, whose names point at `names`, and their labels."""
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    cells = normal(0, len(sizes), 8)[labels] * 0.6 + spread * normal(1, len(labels), 8)
    said = np.eye(len(sizes), dtype="float32")[labels if names is None else np.take(names, labels)]
    return Problem(cells, (Group(8),), 3 * said + 0.3 * normal(2, *said.shape), None), labels


def first_shots(field, labels, count):
    rows = np.concatenate([np.flatnonzero(labels == k)[:count] for k in np.unique(labels)])
    return Support.of_points(field.queries[rows], labels[rows])


@pytest.fixture(autouse=True)
def one_thread():
    with one_blas_thread():
        yield


def answers(field, shots, **settings):
    return KernelTIM(**settings).fit(field._replace(support=shots)).probabilities.argmax(1)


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
    field = Problem(queries, (Group(2), Group(4, (0, 1), (0, 0))), normal(seed, cells, classes), None)
    logits = (
        KernelTIM()
        .fit(field._replace(support=first_shots(field, np.arange(cells) % classes, count)))
        .predict_proba(queries)
    )
    assert logits.shape == (cells, classes) and np.isfinite(logits).all()


@given(st.integers(0, 300), st.integers(1, 600), seeds)
def test_the_kernel_is_its_formula(count, anchors, seed):
    points, kernel = normal(seed, count, 5), Kernel(normal(seed + 1, anchors, 5), np.abs(normal(seed, 5)))
    coefficients = normal(seed, anchors, 2) / anchors
    distances = np.linalg.norm(kernel.metric * (points[:, None] - kernel.anchors), axis=2)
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
    assert sorted(labels[varied(field.queries, 4)]) == [0, 1, 2, 3]
    assert sorted(labels[varied(field.queries, 3, field.queries[labels == 0][:1])]) == [1, 2, 3]


@given(st.integers(1, 30), st.lists(st.integers(0, 5), min_size=1, max_size=5), seeds)
def test_no_point_is_picked_twice(count, wanted, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(len(wanted)), count)
    picked, classes = confident(normal(seed, count, 3), probabilities, np.array(wanted))
    assert len(set(picked)) == len(picked) == min(count, sum(wanted))
    assert (np.bincount(classes, minlength=len(wanted)) <= wanted).all()


def test_review_goes_first_to_unsure_ground_without_labels_and_then_elsewhere():
    field, labels = ground([300, 300, 300, 300], spread=0.05)
    solver = KernelTIM(names=0, trust=0).fit(field._replace(support=first_shots(field, labels, 3)[3:6]))
    probabilities = np.array([[0.99, 0.01], [0.5, 0.5], [0.5, 0.5], [0.5, 0.5]])[labels]
    root, free = solver.covariance_root(field.queries), labels >= 0
    assert set(labels[worth_labelling(root, probabilities, free, 2, np.empty(0, int))]) == {2, 3}
    first = np.flatnonzero(labels == 2)[:1]
    assert labels[worth_labelling(root, probabilities, free, 2, first)].tolist() == [2, 3]


def test_a_group_that_says_nothing_of_the_classes_counts_for_less():
    labels = np.arange(2000) % 2
    cells = np.hstack([0.25 * normal(0, 2000, 1) + labels[:, None], normal(1, 2000, 2)], dtype="float32")
    groups = Group(1), Group(2, (0.1, 1.0), (0.0, 0.0))
    field = Problem(cells, groups, np.zeros((2000, 2), "float32"), None)
    right = [
        np.mean(answers(field, first_shots(field, labels, 6), evidence=evidence) == labels)
        for evidence in (0.3, 0)
    ]
    assert right[0] > right[1] + 0.02


@pytest.mark.parametrize("more", [50, 600])
def test_many_labels_of_one_class_buy_it_little_ground(more):
    field, labels = ground([700, 700, 700], spread=0.7)
    field = field._replace(name_logits=0 * field.name_logits)
    few, rows = first_shots(field, labels, 4), np.flatnonzero(labels == 0)[4 : 4 + more]
    many = Support.joined([few, Support.of_points(field.queries[rows], labels[rows])])
    before, held, free = (
        np.mean(answers(field, shots, **settings) == 0)
        for shots, settings in ((few, {}), (many, {}), (many, {"transduction": 0}))
    )
    assert abs(held - before) < (free - before) / 2


@given(st.sampled_from([5, 60, 400]), seeds)
def test_the_order_of_the_labels_plays_no_part(count, seed):
    field, labels = ground([300, 200, 100], spread=0.7)
    shots = Support.of_points(field.queries[:count], labels[:count])
    fits = (
        KernelTIM().fit(field._replace(support=one))
        for one in (shots, shots[np.random.default_rng(seed).permutation(count)])
    )
    np.testing.assert_array_equal(*(fit.probabilities for fit in fits))


def test_a_first_label_does_not_shrink_its_class_to_one_place():
    field, labels = ground([400, 400, 800], names=[0, 0, 2])
    found = answers(field, first_shots(field, labels, 1)[:1])
    assert np.mean(found[labels < 2] == 0) > 0.9 and np.mean(found[labels == 2] == 2) > 0.9


def test_a_fair_sample_tells_the_shares_and_calibrates_the_confidence():
    field, labels = ground([5400, 600], spread=1.0)
    field = field._replace(name_logits=0 * field.name_logits)
    solver = KernelTIM().fit(field._replace(support=Support.of_points(field.queries[3000:], labels[3000:])))
    shares = solver.probabilities[:3000] / solver.probabilities[:3000].sum(1, keepdims=True)
    assert shares[:, 1].mean() == pytest.approx(0.1, abs=0.03)
    assert shares.max(1).mean() == pytest.approx(np.mean(shares.argmax(1) == labels[:3000]), abs=0.03)


def test_ground_unlike_every_shot_is_unsure():
    field, labels = ground([600, 600, 200], spread=0.1)
    field = field._replace(name_logits=field.name_logits[:, :2])
    shots = first_shots(field, labels, 4)
    sure = (
        KernelTIM().fit(field._replace(support=shots[shots.labels < 2])).predict_proba(field.queries).max(1)
    )
    assert np.median(sure[labels == 2]) < 0.3 < 0.8 < np.median(sure[labels < 2])


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(0, 9), min_size=4, max_size=4), seeds)
def test_a_draw_takes_its_count_of_each_class(labels, counts, seed):
    shots = Support.of_points(normal(seed, len(labels), 2), np.array(labels, int))
    rows = shots.draw(np.array(counts), seed)
    available = np.bincount(shots.labels, minlength=4)
    np.testing.assert_array_equal(np.bincount(shots.labels[rows], minlength=4), np.minimum(counts, available))
