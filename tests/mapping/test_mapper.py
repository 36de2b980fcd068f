"""The Mapper, from Python."""

import contextlib

import numpy as np
import pytest
import rasterio
import rioxarray
from rasterio.windows import Window

import rsgeo
from rsgeo import progress
from tests.mapping.maps import CLASSES, POINTS, band, boxes
from tests.scene.rasters import UTM


@pytest.fixture(scope="module")
def mapper(image):
    return rsgeo.Mapper(image, CLASSES)


def test_every_form_of_a_scene_gives_the_same_map(image, place, clean):
    from torchgeo.datasets import RasterDataset

    class Image(RasterDataset):
        filename_glob = image.name
        all_bands = ("blue", "green", "red")
        rgb_bands = ("red", "green", "blue")

    with rasterio.open(image) as dataset:
        for scene in (image, dataset, rioxarray.open_rasterio(image), Image(image.parent)):
            view = rsgeo.Mapper(scene, CLASSES).fit(place()).predict()
            assert np.array_equal(view.classes, clean.classes) and view.grid.transform == UTM


def test_a_fit_replaces_the_labels_and_a_view_is_what_is_written(mapper, place, clean, tmp_path):
    swapped = place().replace({"forest": "water", "water": "forest"})
    assert mapper.fit(swapped).predict().classes[10, 85] == 1
    view = mapper.fit(place()).predict()
    (made,) = mapper.write(tmp_path / "map.tif").maps
    assert np.array_equal(view.classes, clean.classes)
    assert np.array_equal(view.classes, band(made.paths.classes))
    assert np.array_equal(view.confidence, band(made.paths.confidence))


def test_other_classes_need_no_new_mapper(image, place):
    mapper = rsgeo.Mapper(image, CLASSES).fit(place(), ["water | 0", "forest | 300", "urban area | 7"])
    view = mapper.fit(place()).predict(Window(-2, 0, 98, 100))
    assert [view.classes[row, col + 2] for row, col in POINTS] == [300, 300, 7, 7, 0, 0]
    assert np.all(view.classes[:, :2] == view.nodata) and view.nodata == 65535


@pytest.mark.parametrize("window", [Window(13, 27, 41, 50), Window(-7, 80, 200, 33), Window(500, 0, 9, 9)])
@pytest.mark.parametrize("step", [1, 3])
def test_a_window_is_a_crop_of_the_whole(mapper, place, clean, window, step):
    view = mapper.fit(place()).predict(window, step)
    whole = np.pad(clean.classes, 600)[600 + window.row_off :, 600 + window.col_off :]
    assert np.array_equal(view.classes, whole[: window.height : step, : window.width : step])
    assert view.grid.transform @ (1, 1) == UTM @ (window.col_off + step, window.row_off + step)


def test_no_place_is_suggested_twice(mapper, place):
    first = mapper.fit(place()).suggest(5)
    second = mapper.suggest(5, skip=first.to_crs(4326))
    answered = first.assign(**{"class": ["skip", *first["first"][1:]]})
    third = mapper.fit([place(), answered]).suggest(5)
    assert list(first["rank"]) == [1, 2, 3, 4, 5] and len(second) == len(third) == 5
    for later in (second, third):
        assert later.distance(first.union_all().union(place().union_all())).min() > 3 * UTM.a


def test_an_area_and_a_mask_in_memory(image, place, clean):
    shapes = {"aoi": boxes(np.s_[10:90, 20:96]).to_crs(4326), "mask": boxes(np.s_[50:60, 40:50])}
    mapper = rsgeo.Mapper(image, CLASSES, **shapes).fit(place())
    classes = mapper.predict().classes
    assert classes.shape == (80, 76) and np.sum(classes == 0) == 100 and not classes[40:50, 20:30].any()
    assert np.mean(classes == clean.classes[10:90, 20:]) > 0.93
    assert mapper.suggest(20).to_crs(4326).within(shapes["aoi"].union_all()).all()


def test_wrong_arguments_are_explained_in_pythons_terms(mapper, image, place, tmp_path):
    mapper.fit(place()).write(tmp_path / "map.tif")
    for call, cause in [
        (lambda: rsgeo.Mapper(42, CLASSES), "int"),
        (lambda: rsgeo.Mapper(image, 42), "int"),
        (lambda: rsgeo.Mapper(image, CLASSES, aoi=42), "aoi"),
        (lambda: rsgeo.Mapper(image, CLASSES, mask={}), "mask"),
        (lambda: rsgeo.Mapper(image, CLASSES, layer=1.5), "layer"),
        (lambda: rsgeo.Mapper(image, CLASSES, rgb=("r", "g", "b")), "rgb"),
        (lambda: rsgeo.Mapper(image, CLASSES, shots="4"), "whole number"),
        (lambda: rsgeo.Mapper(image, CLASSES, min_confidence=60), "min_confidence. is 60"),
        (lambda: rsgeo.Mapper(image, CLASSES, labels=place()), "fit"),
        (lambda: rsgeo.Mapper(image).legend, "classes"),
        (lambda: mapper.fit({"water": (1, 2)}), "dict"),
        (lambda: mapper.predict((0, 0, 5, 5)), "Window"),
        (lambda: mapper.predict(Window(0, 0, 10**6, 10**6)), "step"),
        (lambda: mapper.predict(Window(0, 0, np.inf, 5)), "Window"),
        (lambda: mapper.predict(scene=1), "no map 1"),
        (lambda: mapper.suggest("ten"), "count"),
        (lambda: mapper.suggest(skip=[1]), "GeoDataFrame"),
        (lambda: mapper.write(7), "int"),
        (lambda: mapper.write(tmp_path / "map.tif"), "Pass `overwrite`"),
    ]:
        with pytest.raises(rsgeo.RsgeoError, match=cause) as caught:
            call()
        assert " --" not in str(caught.value)


def test_work_that_a_listener_stops_can_be_taken_up_again(image, place, clean, tmp_path):
    mapper, seen = rsgeo.Mapper(image, CLASSES), set()

    def stop_once_in_each(step, done, total):
        if step not in seen:
            seen.add(step)
            raise KeyboardInterrupt

    for _ in range(12):
        with progress.listening(stop_once_in_each), contextlib.suppress(KeyboardInterrupt):
            assert not list(tmp_path.iterdir())
            mapper.fit(place()).write(tmp_path / "map.tif")
            break
    assert len(seen) > 3 and np.array_equal(band(tmp_path / "map.tif"), clean.classes)


def test_a_fit_that_fails_leaves_the_earlier_labels(mapper, place, clean):
    def stop(step, done, total):
        raise KeyboardInterrupt

    mapper.fit(place())
    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        mapper.fit(place().replace({"forest": "water", "water": "forest"}))
    assert np.array_equal(mapper.predict().classes, clean.classes)


def test_a_notebook_shows_the_map_once_there_is_one(image, place):
    mapper = rsgeo.Mapper(image)
    assert "not fitted" in mapper._repr_html_() and "<img" not in mapper._repr_html_()
    page = mapper.fit(place().replace({"forest": "<b>forest"}))._repr_html_()
    assert "6 labels" in page and "<img" in page and "&lt;b&gt;forest" in page and "<b>" not in page
