"""Maps of one class of interest."""

import logging

import numpy as np
import pytest
import shapely

import rsgeo
from rsgeo.encoders import Encoder
from rsgeo.solvers.search import OneClass, likeliest_finds
from rsgeo.solvers.support import Support
from tests.mapping.maps import layer, make_map
from tests.solvers.test_kernel_tim import ground


def overlap(found, wanted):
    return np.sum(found & wanted) / np.sum(found | wanted)


@pytest.fixture(scope="module")
def water(place):
    return place().query("`class` == 'water'")


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("options", [{}, {"chip_size": 8}], ids=str)
def test_water_is_found_from_its_name_and_few_points(image, clean, water, count, options):
    view = rsgeo.Mapper(image, ["water"], **options).fit(water[:count] if count else None).predict()
    assert [entry.name for entry in view.legend] == ["water", "other"]
    assert overlap(view.classes == 1, clean.classes == 3) > (0.6 if options else 0.8)


def test_a_polygon_is_enough_when_the_name_says_nothing(image, clean, water):
    labels = water[:1].assign(**{"class": "type 7"})
    view = rsgeo.Mapper(image).fit(labels.set_geometry(labels.buffer(40))).predict()
    assert overlap(view.classes == 1, clean.classes == 3) > 0.8


@pytest.mark.parametrize("positives", [0, 3])
def test_ground_marked_as_other_is_not_found_though_the_name_fits_it(positives):
    field, labels = ground([200, 200, 800, 800], names=[0, 0, 2, 3])

    def found(negatives):
        rows = np.r_[np.flatnonzero(labels == 0)[:positives], np.flatnonzero(labels == 1)[:negatives]]
        model = OneClass().fit(field._replace(support=Support.of_points(field.queries[rows], labels[rows])))
        return np.bincount(labels, model.predict_proba(field.queries)[:, 0] > 0.5) / np.bincount(labels)

    assert positives or found(0)[:2].min() > 0.9
    assert found(3)[0] > 0.9 > 0.1 > found(3)[1:].max()


def test_other_is_never_read_nor_announced_and_finds_lead_the_review(
    tmp_path, image, clean, water, caplog, monkeypatch
):
    read, encode = [], Encoder.encode_texts
    monkeypatch.setattr(
        Encoder, "encode_texts", lambda self, texts: read.extend(texts) or encode(self, texts)
    )
    with caplog.at_level(logging.INFO, "rsgeo"):
        made = make_map(tmp_path, image, water, ["water"])
    assert read and not any("other" in text for text in read)
    assert "rely on" not in caplog.text and "unlike every" not in caplog.text

    review = layer(made, "review").sort_values("rank")[:2]
    cols, rows = ~made.profile["transform"] @ (review.geometry.x.to_numpy(), review.geometry.y.to_numpy())
    assert (clean.classes[rows.astype(int), cols.astype(int)] == 3).all()
    assert review.distance(shapely.union_all(water.geometry)).min() > 30

    (tmp_path / "again").mkdir()
    again = make_map(tmp_path / "again", image, None, None, classifier=made.result.maps[0].paths.classifier)
    assert np.mean(again.classes == made.classes) > 0.97


def test_finds_are_ranked_and_apart_from_each_other_and_from_labels():
    places = np.array([[0, 0], [0, 1], [50, 50], [100, 100], [100, 0], [0, 100]])
    chances, free = np.array([0.8, 0.9, 1.0, 0.95, 0.1, 0.99]), np.array([1, 1, 1, 1, 1, 0], bool)
    assert likeliest_finds(places, chances, free, np.array([[51, 50]]), 9).tolist() == [3, 1, 4]
