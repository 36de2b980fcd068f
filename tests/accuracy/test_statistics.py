import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rsgeo.accuracy.estimates import StratifiedSample, estimate
from rsgeo.accuracy.metrics import compute_metrics, cross_tabulate


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=60))
def test_figures_agree_with_scikit_learn(pairs):
    mapped, reference = np.array(pairs).T
    matrix = cross_tabulate(mapped, reference, 5)
    figures, labels = compute_metrics(matrix), [0, 1, 2, 3, 4]
    users, producers, f1, _ = metrics.precision_recall_fscore_support(
        reference, mapped, labels=labels, average=None, zero_division=np.nan
    )
    assert (matrix == metrics.confusion_matrix(reference, mapped, labels=labels).T).all()
    assert figures.overall_accuracy == pytest.approx(100 * metrics.accuracy_score(reference, mapped))
    np.testing.assert_allclose(figures.users_accuracy, 100 * users)
    np.testing.assert_allclose(figures.producers_accuracy, 100 * producers)
    np.testing.assert_allclose(figures.f1, 100 * f1)
    present = np.unique(reference)
    iou = 100 * metrics.jaccard_score(reference, mapped, labels=present, average=None)
    np.testing.assert_allclose(figures.iou[present], iou)
    assert figures.mean_iou == pytest.approx(iou.mean())


def test_the_worked_example_of_olofsson_2014():
    """Table 8: deforestation, forest gain, stable forest and stable non-forest, in 30 m pixels."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    pixels = np.array([200_000, 150_000, 3_200_000, 6_450_000])
    mapped, reference = np.divmod(np.repeat(np.arange(16), counts.ravel()), 4)
    found = estimate(
        StratifiedSample(mapped, np.full(640, 0.09), 0.09 * pixels, pixels), mapped, reference, 4
    )
    figures = compute_metrics(found.matrix)
    assert found.areas == pytest.approx([21_158, 11_686, 285_770, 581_386], abs=0.5)
    assert found.area_margins == pytest.approx([6_158, 3_756, 15_510, 16_281], abs=0.5)
    assert (figures.overall_accuracy, found.overall_margin) == pytest.approx((94.65, 1.85), abs=0.005)
    assert figures.users_accuracy == pytest.approx([88.00, 73.33, 92.73, 96.31], abs=0.005)
    assert found.users_margins == pytest.approx([7.40, 10.08, 3.97, 2.05], abs=0.005)
    assert figures.producers_accuracy == pytest.approx([74.87, 84.72, 93.45, 96.16], abs=0.005)
    assert found.producers_margins == pytest.approx([21.33, 25.44, 3.43, 1.84], abs=0.005)


def test_intervals_cover_the_truth_with_other_strata_and_unequal_pixels():
    rng = np.random.default_rng(0)
    areas = np.linspace(1, 4, 30_000)
    truth = (rng.random(30_000) < areas / 6).astype(int)  # class 1 favours large pixels
    mapped = np.where(rng.random(30_000) < 0.8, truth, 1 - truth)
    strata = np.where(rng.random(30_000) < 0.7, truth, 2)
    members = [np.flatnonzero(strata == h) for h in range(3)]
    true_figures = compute_metrics(cross_tabulate(mapped, truth, 2, areas))
    hits = []
    for _ in range(600):
        picks = np.concatenate(
            [rng.choice(m, n, replace=False) for m, n in zip(members, (60, 90, 150), strict=True)]
        )
        sample = StratifiedSample(
            strata[picks], areas[picks], np.bincount(strata, areas), np.bincount(strata)
        )
        found = estimate(sample, mapped[picks], truth[picks], 2)
        figures = compute_metrics(found.matrix)
        hits.append(
            [
                abs(found.areas[1] - areas @ truth) <= found.area_margins[1],
                abs(figures.overall_accuracy - true_figures.overall_accuracy) <= found.overall_margin,
                abs(figures.users_accuracy[0] - true_figures.users_accuracy[0]) <= found.users_margins[0],
            ]
        )
    assert np.mean(hits, 0) == pytest.approx(0.95, abs=0.025)


def test_a_sample_without_errors_claims_no_certainty():
    classes = np.repeat([0, 1, 2], [10, 10, 1])
    pixels = np.array([1000, 500, 1])
    found = estimate(StratifiedSample(classes, np.ones(21), 1.0 * pixels, pixels), classes, classes, 3)
    assert found.areas == pytest.approx(pixels)
    assert np.isnan([found.overall_margin, *found.area_margins, *found.users_margins]).all()
