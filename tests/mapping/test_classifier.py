"""Mapping another image with the classifier that a map saved."""

import dataclasses
import re
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window

import rsgeo
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.units import Space
from rsgeo.solvers.adaptation import adapt, needs_adapting
from tests.mapping.maps import CLASSES, agreement, band, boxes, make_map
from tests.measure.sites import Site
from tests.products.mapmaking import run_sql
from tests.scene.rasters import BGRN, UTM, write

BGR = BGRN[:3]


@pytest.fixture
def saved(clean):
    return clean.result.maps[0].paths.classifier


def reuse(folder, scene, saved, labels=None, **options):
    return make_map(folder, scene, labels, None, classifier=saved, **options)


def test_it_maps_its_own_scene_as_the_labels_did(tmp_path, image, saved, clean):
    made = reuse(tmp_path, image, saved)
    assert made.result.legend == clean.result.legend and agreement(made, clean) > 0.97


def test_it_follows_haze_and_exposure(tmp_path, values, saved, clean):
    hazy = write(tmp_path / "hazy.tif", (values * 0.7 + [[[4000]], [[3000]], [[2500]]]).astype("uint16"), BGR)
    made = reuse(tmp_path, hazy, saved)
    now, then = (band(one.result.maps[0].paths.confidence).mean() for one in (made, clean))
    assert agreement(made, clean) > 0.95 and now == pytest.approx(then, abs=3)


@pytest.mark.parametrize("haze", [0, 250])
def test_a_tile_of_one_class_is_not_stretched_into_several(tmp_path, examples, saved, haze):
    with rasterio.open(examples / "itaipu.tif") as file:
        lake = write(tmp_path / "lake.tif", file.read(window=Window(300, 250, 48, 48)) + haze, BGR)
    assert np.mean(predicted(lake, saved) == 3) > 0.98
    mapper = rsgeo.Mapper(lake, classifier=saved)
    mapper.fit(boxes(np.s_[20:22, 20:22], **{"class": ["water"]}))
    assert np.mean(mapper.predict().classes == 3) > 0.98


def test_further_labels_add_to_it_and_are_saved_in_turn(tmp_path, image, saved, clean):
    made = reuse(tmp_path, image, saved, boxes(np.s_[76:82, 72:80], **{"class": ["bare soil"]}))
    assert [entry.name for entry in made.result.legend] == [*CLASSES, "bare soil"]
    assert np.mean(made.classes[80:86, 80:86] == 4) > 0.5 and agreement(made, clean) > 0.75
    assert agreement(reuse(tmp_path / "again", image, tmp_path / "map.rsgeo"), made) > 0.95


@pytest.mark.parametrize("through", ["its file", "the map"])
def test_a_withdrawn_label_stops_teaching(tmp_path, image, saved, clean, through):
    own, more = shutil.copy(saved, tmp_path / "map.rsgeo"), tmp_path / "more.gpkg"
    boxes(woods := np.s_[20:32, 62:74], np.s_[8:10, 84:86], **{"class": ["urban area", "water"]}).to_file(
        more
    )
    assert np.mean(reuse(tmp_path, image, own, more, overwrite=True).classes[woods] == 2) > 0.6
    if through == "the map":
        run_sql(more := tmp_path / "map.gpkg", "DELETE FROM shots WHERE class = 'urban area'")
    else:
        gpd.read_file(more)[1:].to_file(more)
    for made in reuse(tmp_path, image, own, more, overwrite=True), reuse(tmp_path / "again", image, own):
        assert agreement(made, clean) > 0.95 and np.mean(made.classes[woods] == clean.classes[woods]) > 0.9


def predicted(scene, classifier, **options):
    return rsgeo.Mapper(scene, classifier=classifier, **options).predict().classes


@pytest.mark.parametrize("names", [BGR, ("HH", "HV", "VV")])
def test_named_bands_in_another_order(tmp_path, values, labels, names):
    taught = make_map(tmp_path, write(tmp_path / "a.tif", values, names), labels)
    turned = write(tmp_path / "b.tif", values[[1, 2, 0]], [*names[1:], names[0]])
    assert np.mean(predicted(turned, tmp_path / "map.rsgeo") == taught.classes) > 0.99


def test_layers_in_another_order_and_on_another_datum(tmp_path, values, labels, clean):
    """The image is noise, so only the layers can tell the classes apart."""
    rng = np.random.default_rng(0)
    scene = write(
        tmp_path / "noise.tif", rng.permutation(values.reshape(3, -1), axis=1).reshape(values.shape), BGR
    )
    noise = rng.normal(0, 0.02, (3, *clean.classes.shape))
    forest, town, lake = (np.array([clean.classes == k for k in (1, 2, 3)]) + noise).astype("float32")

    def files(**layers):
        return [write(tmp_path / f"{name}.tif", values[None]) for name, values in layers.items()]

    taught = make_map(tmp_path, scene, labels, layer=files(height=12 * town, green=forest, wet=lake))
    for layers in [
        files(wet_2=lake, green_2=forest, height_2=12 * town + 45),
        files(green=forest, moisture=lake, dsm=12 * town),
    ]:
        assert np.mean(predicted(scene, tmp_path / "map.rsgeo", layer=layers) == taught.classes) > 0.98
    for layers, cause in [
        (files(height=12 * town, a=forest, b=lake), "which of . and . is which"),
        (files(height=12 * town, green=1e4 * forest + 3000, wet=lake), "same unit"),
    ]:
        with pytest.raises(rsgeo.InputError, match=cause):
            rsgeo.Mapper(scene, classifier=tmp_path / "map.rsgeo", layer=layers)


def test_a_stack_is_matched_by_season(tmp_path, values, labels):
    def dates(**images):
        return [write(tmp_path / f"{name}.tif", image, BGR) for name, image in images.items()]

    dry = values.max() - values + values.min()
    taught = make_map(tmp_path, dates(s_20200110=values, s_20200701=dry), labels, stack=True)
    later = predicted(dates(s_20210720=dry, s_20211228=values), tmp_path / "map.rsgeo", stack=True)
    assert np.mean(later == taught.classes) > 0.98
    with pytest.raises(rsgeo.InputError, match="2020-07-01, and these dates are in other seasons"):
        predicted(dates(s_20210410=values, s_20210701=dry), tmp_path / "map.rsgeo", stack=True)


def test_chips(tmp_path, image, labels):
    taught = make_map(tmp_path, image, labels, chip_size=16)
    made = reuse(tmp_path / "again", image, tmp_path / "map.rsgeo")
    assert len(np.unique(made.classes)) == 3 and agreement(made, taught) > 0.9
    with pytest.raises(rsgeo.InputError, match="chips of 16 pixels"):
        reuse(tmp_path / "pixels", image, tmp_path / "map.rsgeo", detail="pixel")


def test_the_colours_that_were_chosen_are_carried_over(tmp_path, values, labels):
    unnamed = write(tmp_path / "unnamed.tif", values)
    taught = make_map(tmp_path, unnamed, labels, rgb=(2, 3, 1))
    made = reuse(tmp_path / "again", unnamed, tmp_path / "map.rsgeo")
    assert rsgeo.read_map(made.result.maps[0].paths.classes).settings["rgb"] == [2, 3, 1]
    assert agreement(made, taught) > 0.97


def test_strange_ground_has_low_confidence(tmp_path, values, saved, caplog):
    strange = values.copy()
    strange[:, 60:, :40] = np.reshape([14000, 5000, 15000], (3, 1, 1))
    made = reuse(tmp_path, write(tmp_path / "strange.tif", strange, BGR), saved)
    confidence = band(made.result.maps[0].paths.confidence)
    assert np.median(confidence[60:, :40]) < 35 and np.median(confidence[:50]) > 60
    assert int(re.search(r"(\d+)% of \S+strange.tif is unlike every example", caplog.text)[1]) >= 15


def test_other_imagery_is_refused(tmp_path, values, image, saved):
    four = write(tmp_path / "four.tif", values[[0, 1, 2, 2]], BGRN)
    fine = write(tmp_path / "fine.tif", values, BGR, transform=UTM @ Affine.scale(0.1))
    for scene, options, cause in [
        (four, {}, "taught on the bands"),
        (fine, {}, "taught on pixels of"),
        (image, {"layer": write(tmp_path / "height.tif", values[:1])}, "no layer"),
        ([image, write(tmp_path / "twin.tif", values, BGR)], {"stack": True}, "1 date"),
        (image, {"second_model": "none"}, "other models"),
    ]:
        with pytest.raises(rsgeo.InputError, match=cause):
            rsgeo.Mapper(scene, classifier=saved, **options)


def test_a_file_that_is_not_as_it_was_written(tmp_path, image, saved):
    content, whole = saved.read_bytes(), SavedClassifier.open(saved)

    def made_with(**parts):
        return dataclasses.replace(whole, **parts).to_bytes()

    settings, arrays = whole.space
    for broken, cause in [
        (b"", "not a whole classifier"),
        (image.read_bytes(), "not a whole classifier"),
        (content[: len(content) // 2], "not a whole classifier"),
        (content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "damaged or edited"),
        (content.replace(b"forest", b"desert"), "damaged or edited"),
        (content.replace(b'FORMAT":"2"', b'FORMAT":"3"'), "newer rsgeo"),
        (made_with(legend=whole.legend[:2]), "not a whole classifier"),
        (made_with(space=Space(settings | {"token_size": 10**6}, arrays)), "not a whole classifier"),
        (made_with(about=whole.about | {"model": "someone/else"}), "Give that as `?model"),
    ]:
        (tmp_path / "a.rsgeo").write_bytes(broken)
        with pytest.raises(rsgeo.InputError, match=cause):
            rsgeo.Mapper(image, classifier=tmp_path / "a.rsgeo")


@pytest.mark.parametrize("shift", [0, 0.25])
def test_shots_follow_a_shift_but_not_the_classes_shares(shift):
    rng, centres = np.random.default_rng(0), np.eye(3, 6, dtype=np.float32)
    source, target = (
        centres[rng.choice(3, 1000, p=shares)] + rng.normal(0, 0.1, (1000, 6)).astype(np.float32)
        for shares in ([0.7, 0.2, 0.1], [0.1, 0.1, 0.8])
    )
    shots = adapt(centres, source, target + np.float32(shift), np.ones(6, bool))
    assert np.abs(shots - centres - shift).max() < 0.08


def test_only_a_scene_of_most_classes_is_adapted_to():
    rng, moving = np.random.default_rng(0), np.arange(8) < 4
    cells = np.tile(np.eye(4), 2).repeat(500, 0) + rng.normal(0, 0.1, (2000, 8))
    source, target = rng.permutation(cells[::2]), cells[1::2]
    assert needs_adapting(source, target + 0.25 * moving, moving) and not needs_adapting(
        source, target, moving
    )
    assert not needs_adapting(source, target[:250] + 0.25 * moving, moving)


def test_a_small_clip_leans_less_on_its_tokens(tmp_path, data, monkeypatch):
    site = Site(data / "scenes" / "raleigh")
    classes = site.map(site.points(4, 0))
    saved = site.mapper.write(tmp_path / "whole.tif").maps[0].paths.classifier

    def like_the_whole_map(window):
        with rasterio.open(site.folder / "image.tif") as file:
            grid = {"transform": file.window_transform(window), "crs": file.crs}
            clip = write(tmp_path / "clip.tif", file.read(window=window), file.descriptions, **grid)
        return np.mean(rsgeo.Mapper(clip, classifier=saved).predict().classes == classes[window.toslices()])

    windows = [Window(left, top, 48, 48) for left in (60, 200, 340) for top in (60, 200, 340)]
    now = np.mean([*map(like_the_whole_map, windows)])
    monkeypatch.setattr("rsgeo.classifiers.classifier.CLIP", 0)
    assert now > max(np.mean([*map(like_the_whole_map, windows)]) + 0.03, 0.75)
