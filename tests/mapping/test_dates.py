"""Stacks of dates, labels with dates, and further layers."""

import geopandas as gpd
import numpy as np
import pytest
import safetensors.numpy
from affine import Affine

import rsgeo
from rsgeo.features.fusion import Fusion
from tests.mapping.maps import CLASSES, agreement, band, boxes, layer, make_map
from tests.scene.rasters import BGRN, UTM, write

pytestmark = pytest.mark.slow

BGR = BGRN[:3]
CLOUD = np.s_[10:50, 10:60]
WOOD = np.s_[84:100, 22:44]
"""Around one of the forest's points."""


def dated(folder, day, values, cloud=None, **options):
    """A scene with a Sentinel-2 scene classification band."""
    values, quality = values.copy(), np.full(values.shape[1:], 4, values.dtype)
    if cloud:
        values[:, *cloud], quality[cloud] = 30_000, 9
    return write(folder / f"scene_{day}.tif", np.array([*values, quality]), [*BGR, "SCL"], **options)


def cleared(values):
    """The town has grown over a wood."""
    later = values.copy()
    later[:, *WOOD] = values[:, 12:28, 12:34]
    return later


def test_a_stack_sees_through_cloud_on_any_grid_and_sensor(tmp_path, values, labels, clean, caplog):
    caplog.set_level("INFO", "rsgeo")
    coarse = values.reshape(3, 50, 2, 48, 2).mean((2, 4))[[0, 1, 2, 1]].astype("uint16") // 3
    scenes = [
        write(tmp_path / "other_20200901.tif", coarse, BGRN, transform=UTM @ Affine.scale(2)),
        dated(tmp_path, "20200701", values, np.s_[:, :]),
        dated(tmp_path, "20200601", values, CLOUD),
    ]
    (made,) = rsgeo.map_scene(scenes, CLASSES, labels=labels, stack=True).maps
    same = band(made.paths.classes) == clean.classes
    assert made.paths.classes.name == "scene_20200601.stack.classes.tif"
    assert same.mean() > 0.85 and same[CLOUD].mean() > 0.8
    assert "scene_20200701.tif: next to all of it is cloud" in caplog.text
    again = rsgeo.Mapper(scenes[::-1], classifier=made.paths.classifier, stack=True).predict()
    assert np.mean(again.classes == band(made.paths.classes)) > 0.97


def test_a_stack_tells_apart_what_one_date_cannot(tmp_path, values, place):
    scenes = [dated(tmp_path, "20200601", values), dated(tmp_path, "20200901", cleared(values))]
    labels = place().assign(date="")
    labels.loc[1, "class"] = "felled"
    labels.loc[0, "date"] = "2020-06-01"
    classes = make_map(tmp_path, scenes, labels, [*CLASSES, "felled"], stack=True).classes
    assert np.mean(classes[WOOD] == 4) > 0.8 and np.mean(classes[:75] == 4) < 0.05
    assert np.mean(classes[18:34, 64:72] == 1) > 0.9


def test_a_stack_covers_all_its_dates_and_drops_an_empty_one(tmp_path, values, labels, clean, caplog):
    scenes = [
        write(
            tmp_path / "s_20200601.tif", values[:, 30:, 40:], BGR, transform=UTM @ Affine.translation(40, 30)
        ),
        write(tmp_path / "s_20200701.tif", 0 * values, BGR, nodata=0),
        write(tmp_path / "s_20200801.tif", values, BGR),
    ]
    assert agreement(rsgeo.Mapper(scenes, CLASSES, stack=True).fit(labels).predict(), clean) > 0.88
    assert "s_20200701.tif: next to all of it is cloud or nodata" in caplog.text


def test_dates_that_are_bands_of_one_file_give_one_map(tmp_path, values, labels, clean):
    quality = np.full((2, 1, *values.shape[1:]), 4, values.dtype)
    quality[0, 0, *CLOUD] = quality[1, 0, *WOOD] = 9
    names = [f"{day}_{name}" for day in ("20200601", "20200701") for name in (*BGR, "SCL")]
    scene = write(tmp_path / "bands.tif", np.concatenate([values, quality[0], values, quality[1]]), names)
    made = make_map(tmp_path, scene, labels)
    assert made.classes.all() and agreement(made, clean) > 0.88


def test_haze_between_marked_clouds_does_not_outvote_a_clear_date(tmp_path, values, place):
    cloud = np.zeros(values.shape[1:], bool)
    cloud[30:60] = np.arange(96) % 8 < 4

    def stacked(haze):
        hazy = values.copy()
        hazy[:, 30:60] += haze
        scenes = [
            dated(tmp_path, f"2020060{day}", hazy, (cloud,) if haze else np.s_[30:60,]) for day in (1, 2)
        ]
        return rsgeo.Mapper([*scenes, dated(tmp_path, "20200603", values)], CLASSES, stack=True).fit(place())

    hazy, hidden = (stacked(haze).predict().classes[32:58] for haze in (1500, 0))
    assert np.mean(hazy == hidden) > 0.9


def test_a_long_series_encodes_few_dates_and_keeps_the_edges_of_all(tmp_path, values, place):
    field = np.s_[85:100, 23:43]
    felled = values.copy()
    felled[:, *field] = values[:, 13:28, 13:33]
    scenes = [
        dated(tmp_path, f"2020{month:02}01", felled if 5 <= month <= 8 else values) for month in range(1, 13)
    ]
    labels = place()
    labels.loc[1, "class"] = "felled"
    labels = [labels, boxes(np.s_[52:54, 52:54], **{"class": ["forest"]})]
    result = rsgeo.map_scene(scenes, labels=labels, stack=True, output=tmp_path / "map.tif")
    found = band(result.maps[0].paths.classes) == band(result.maps[0].paths.classes)[96, 33]
    assert found[field].mean() > 0.8 and found[field].sum() > 0.8 * found.sum()
    stored = safetensors.numpy.load_file(result.maps[0].paths.classifier)
    assert sum(stored[f"space.deep.{date}.matrix"].size > 0 for date in range(12)) == 4


def test_missing_dates_are_inferred_from_the_others():
    rng = np.random.default_rng(0)
    ground = rng.normal(size=(500, 3))
    dates = [(ground @ rng.normal(size=(3, 5)) + day).astype(np.float32) for day in range(3)]
    present = rng.random((500, 3)) > 0.3
    present[:, 0] |= ~present.any(1)
    fusion = Fusion.fit(
        [values * there[:, None] for values, there in zip(dates, present.T, strict=True)], present, 3
    )
    whole, gappy = (fusion(zip(range(3), dates, seen.T, strict=True)) for seen in (present | True, present))
    assert np.linalg.norm(gappy - whole) < 0.15 * np.linalg.norm(whole)


def test_dates_with_their_own_labels_are_mapped_as_they_are_apart(tmp_path, values, place):
    scenes = [dated(tmp_path, "20200601", values), dated(tmp_path, "20230901", cleared(values) // 2 + 900)]
    first, second = place().assign(date="2020-06-01"), place().assign(date="01.09.2023")
    second.loc[1, "class"] = "urban area"
    second = gpd.pd.concat([second, boxes(np.s_[52:56, 52:56], date=["2023-09-01"], **{"class": ["forest"]})])
    result = rsgeo.map_scene(scenes, CLASSES, labels=[first, second], output=tmp_path)
    for made, scene, labels in zip(result.maps, scenes, (first, second), strict=True):
        assert np.array_equal(
            band(made.paths.classes), rsgeo.Mapper(scene, CLASSES).fit(labels).predict().classes
        )
        assert set(gpd.read_file(made.paths.geopackage, layer="review")["scene"]) == {scene.stem}


def test_an_undated_label_that_fits_one_date_is_marked(tmp_path, values, place, caplog):
    scenes = [dated(tmp_path, "20200601", values), dated(tmp_path, "20230901", cleared(values))]
    more = boxes(np.s_[52:54, 52:54], np.s_[18:20, 66:68], **{"class": ["forest"] * 2})
    first, second = rsgeo.map_scene(scenes, CLASSES, labels=[place(), more], output=tmp_path).maps
    notes = gpd.read_file(second.paths.geopackage, layer="shots")["note"].dropna()
    assert notes.to_dict() == {1: "fits another date, so not used on scene_20230901"}
    assert "fit another date" in caplog.text
    assert (
        np.mean(band(first.paths.classes)[WOOD] == 1) > 0.8 < np.mean(band(second.paths.classes)[WOOD] == 2)
    )


def test_a_label_under_cloud_teaches_from_the_other_date(tmp_path, values, place, clean):
    scenes = [dated(tmp_path, "20200601", values), dated(tmp_path, "20200701", values, np.s_[0:70, 15:40])]
    unnamed = place().replace(dict(zip(CLASSES, "ABC", strict=True)))
    classes = rsgeo.Mapper(scenes).fit(unnamed).predict(scene=1).classes
    assert np.mean(classes[(clean.classes == 2) & (classes > 0)] == 2) > 0.7


def test_borrowed_labels_follow_a_scenes_light(tmp_path, values, image, labels, clean):
    far = write(tmp_path / "far.tif", values // 2 + 6000, BGR, transform=UTM @ Affine.translation(5000, 0))
    first, second = rsgeo.map_scene([image, far], CLASSES, labels=labels, output=tmp_path).maps
    assert np.array_equal(band(first.paths.classes), clean.classes)
    assert np.mean(band(second.paths.classes) == clean.classes) > 0.95


def test_labels_on_several_scenes_and_sensors_all_teach(tmp_path, values, image, place, clean):
    grids = [UTM @ Affine.translation(5000 * n, 0) for n in (1, 2)]
    scenes = [image, write(tmp_path / "four.tif", values[[0, 1, 2, 1]], BGRN, transform=grids[0])]
    scenes.append(write(tmp_path / "bare.tif", values + 500, BGR, transform=grids[1]))
    result = rsgeo.map_scene(scenes, CLASSES, labels=[place()[:4], place(grids[0])[4:]], output=tmp_path)
    assert result.shots.used == 6
    assert min(np.mean(band(made.paths.classes) == clean.classes) for made in result.maps) > 0.9


def test_a_layer_with_gaps_tells_apart_what_the_image_cannot(tmp_path, image, clean):
    rng = np.random.default_rng(0)
    depth = np.where(np.arange(50)[:, None] < 15, -30.0, -2.0) + rng.normal(0, 1, (50, 48))
    depth[40:] = np.nan
    path = write(tmp_path / "depth.tif", depth[None].astype("float32"), transform=UTM @ Affine.scale(2))
    places = {
        "deep": [(4, 80), (12, 92), (25, 88), (20, 94)],
        "shallow": [(34, 92), (45, 80), (50, 90), (40, 86)],
    }
    places |= {"land": [(26, 69), (96, 33), (25, 32), (65, 22), (10, 10), (70, 70)]}
    labels = gpd.pd.concat(
        boxes(*(np.s_[r : r + 1, c : c + 1] for r, c in pixels), **{"class": [name] * len(pixels)})
        for name, pixels in places.items()
    )
    classes, water = make_map(tmp_path, image, labels, list(places), layer=path).classes, clean.classes == 3
    assert np.mean(classes[:28][water[:28]] == 1) > 0.85 and np.mean(classes[32:55][water[32:55]] == 2) > 0.85
    assert np.mean(classes[80:] == 3) > 0.95


@pytest.mark.parametrize("spread", [0, 100])
def test_a_useless_layer_changes_next_to_nothing(image, place, clean, spread):
    noise = np.random.default_rng(0).normal(500, spread, (1, 100, 96)).astype("float32")
    view = rsgeo.Mapper(image, CLASSES, layer=(noise, UTM, "EPSG:32633")).fit(place()).predict()
    assert agreement(view, clean) > 0.95


def test_embeddings_alone(tmp_path, place, clean):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(4, 64))[clean.classes] + rng.normal(size=(100, 96, 64))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    scene = write(
        tmp_path / "a.tif", np.moveaxis(vectors, 2, 0).astype("float32"), [f"A{n:02}" for n in range(64)]
    )
    made = make_map(tmp_path, scene, place())
    assert agreement(made, clean) > 0.9 and len(layer(made, "review"))
    assert agreement(rsgeo.Mapper(scene, classifier=tmp_path / "map.rsgeo").predict(), made) > 0.98
    with pytest.raises(rsgeo.InputError, match=r"labels. for every class"):
        rsgeo.Mapper(scene, CLASSES).fit(place()[:4])
