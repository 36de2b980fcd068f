"""DSVA's equations and the protocol's promises."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rsgeo.dsva.alignment import Head
from rsgeo.dsva.calibration import calibrate, familiarity
from rsgeo.training.clip import info_nce, retrieval_recall
from rsgeo.training.network import attended_boxes, dsva_loss
from rsgeo.training.splits import make_split, score_metrics, shuffled_members, stacked
from rsgeo.training.training_set import Inputs

spans = st.tuples(st.integers(0, 6), st.integers(0, 6)).map(sorted)


@given(spans, spans)
def test_the_crop_is_the_box_around_the_attended_cells(tmp_path_factory, rows, cols):
    maps = np.zeros((1, 7, 7, 3), np.uint8)
    maps[0, rows[0] : rows[1] + 1, cols[0] : cols[1] + 1] = 255
    (box,) = attended_boxes(maps)
    np.testing.assert_allclose(7 * box, [cols[0], rows[0], cols[1] + 1, rows[1] + 1])
    file = tmp_path_factory.mktemp("crop") / "a.png"
    Image.fromarray(maps[0].repeat(32, 0).repeat(32, 1)).save(file)
    assert Inputs([file], 224).cropped(0, box)[12:-12, 12:-12].min() == 255


def test_the_loss_is_cross_entropy_plus_a_share_of_the_squared_error():
    predicted, classes = torch.tensor([[3.0, 2], [0, 1]]), torch.eye(2)
    # Whitened, the predictions are (3, 4) and (0, 2), so their cosines with the classes are (0.6, 0.8) and
    # (0, 1), and the logits (12, 16) and (0, 20). Both are of class 0, and miss it by (2, 2) and (-1, 1).
    entropy, error = (np.log(1 + np.exp(4)) + np.log(1 + np.exp(20))) / 2, (4 + 4 + 1 + 1) / 4
    loss = dsva_loss(predicted, torch.tensor([0, 0]), classes, torch.diag(torch.tensor([1.0, 2])))
    assert loss.item() == pytest.approx(entropy + 0.08 * error)


@given(st.lists(st.integers(4, 30), min_size=3, max_size=8), st.integers(1, 12), st.integers(0, 99))
def test_no_test_image_is_a_probe_or_trained_on_and_no_unseen_class_is_trained_on(sizes, probes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    split = make_split(shuffled_members(labels, np.random.default_rng(seed)), [0, 2], probes)
    assert not set(split.test) & {*split.probes, *split.train}
    assert set(labels[split.train]) == set(split.seen) == set(range(len(sizes))) - {0, 2}
    assert set(labels[split.test]) == set(labels[split.probes]) == set(labels)


def test_figures_are_means_over_classes_and_stacking_favours_the_unseen():
    split = make_split({k: np.arange(4) for k in range(3)}, [1, 2], 1)
    labels = np.array([0, 1, 1, 1, 2])
    scores = np.array([[9, 1, 0], [3, 2, 0], [0, 2, 1], [0, 1, 2], [0, 1, 2]])
    assert score_metrics(scores, labels, split) == pytest.approx([250 / 3, 200 / 3, 100, 80])
    assert score_metrics(stacked(scores, split, 1.5), labels, split).unseen == pytest.approx(250 / 3)


def test_info_nce_sums_both_directions():
    images, texts = torch.eye(2), torch.tensor([[1.0, 0], [1, 0]])
    by_image, by_text = np.log(2), (np.log(1 + np.exp(-3)) + np.log(1 + np.exp(3))) / 2
    assert info_nce(images, texts, 3).item() == pytest.approx(by_image + by_text)


def test_a_tie_is_not_a_hit():
    recall = retrieval_recall(np.array([[1.0, 1], [0, 2]]), np.eye(2, dtype=bool))
    assert (recall["image_to_text@1"], recall["text_to_image@1"]) == (50, 100)


def test_scores_are_trusted_only_if_they_hold_on_held_out_classes():
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(4, size=2000), rng.normal(size=(2, 2000, 4))
    clip = np.eye(4)[labels] + noise[0]
    useless, useful = (
        calibrate(0.1 * (worth * np.eye(4)[labels] + noise[1]), clip, labels) for worth in (0, 2)
    )
    assert useless.scale * useless.weight < 1 and useful.weight > 0.8


def test_a_scene_unlike_the_training_images_is_unfamiliar():
    head = Head(*[np.eye(20)] * 6)
    predicted = np.random.default_rng(0).normal(size=(200, 20))
    assert familiarity(head, predicted) > 0.99 and familiarity(head, predicted + 0.8) < 0.01
