import datetime
import json

import numpy as np
import pytest

from rsgeo.scene import Empty, open_scenes
from tests.scene.rasters import BGRN, assert_same, land, open_one, read, whole, write

DAYS = (datetime.date(2021, 6, 14), datetime.date(2021, 6, 19))
CLEAR = np.indices((120, 160))[0] >= 20


@pytest.mark.parametrize(
    ("form", "bands", "clear", "cloud"),
    [
        ("{day:%Y%m%d}T100031_{day:%Y%m%d}T100030_T33UWS_{band}", "B2 B3 B4 B8 SCL", 4, 9),
        ("LT05_190024_{day:%Y%m%d}_{band}", "SR_B1 SR_B2 SR_B3 SR_B4 QA_PIXEL", 5440, 5896),
        ("{band} {day}", "blue green red nir SCL", 4, 9),
        ("HLS.S30.{day:%Y%j}T100031.{band}", "B02 B03 B04 B08 Fmask", 64, 66),
        ("{number}_{band}", "B2 B3 B4 B8 SCL", 4, 9),
    ],
)
def test_dates_stored_as_bands_are_scenes_with_their_own_clouds(tmp_path, twin, form, bands, clear, cloud):
    names = [
        form.format(day=day, band=band, number=i) for i, day in enumerate(DAYS) for band in bands.split()
    ]
    values = [*land(seed=1), np.where(CLEAR, clear, cloud), *land(), CLEAR * 0 + clear]
    (first, second), _ = open_scenes(write(tmp_path / "a.tif", np.array(values, "uint16"), names))
    assert first.stacked and first.sensor == second.sensor and first.band_names == BGRN
    assert (first.date, second.date) == (DAYS if "day" in form else (None, None))
    np.testing.assert_array_equal(whole(first).valid, CLEAR)
    assert_same(whole(second), twin)


@pytest.mark.parametrize("form", ["20210614_{}", "{}_mean", "SR_{}"])
def test_bands_of_one_date_stay_one_scene(tmp_path, twin, form):
    path = write(tmp_path / "a.tif", land(), [form.format(band) for band in BGRN])
    assert not open_one(path).stacked
    assert_same(read(path), twin)


def test_a_date_without_data_is_told_from_a_damaged_one(tmp_path):
    names = [f"{day}_{band}" for day in DAYS for band in BGRN]
    scenes, (failure,) = open_scenes(
        write(tmp_path / "a.tif", np.vstack([land() * 0, land()]), names, nodata=0)
    )
    assert [scene.date for scene in scenes] == [DAYS[1]] and isinstance(failure, Empty) and failure.stacked


@pytest.mark.parametrize("form", ["file", "collection", "items"])
def test_stac_items_are_scenes_with_their_own_clouds(tmp_path, twin, form):
    items = []
    for day, seed, clear in (DAYS[1], 0, CLEAR | True), (DAYS[0], 1, CLEAR):
        bands = dict(
            zip((*BGRN, "scl"), (*land(seed=seed), np.where(clear, 4, 9).astype("uint8")), strict=True)
        )
        paths = {key: write(tmp_path / str(day) / f"{key}.tif", band[None]) for key, band in bands.items()}
        assets = {
            key: {"href": str(path.relative_to(tmp_path) if form == "file" else path)}
            for key, path in paths.items()
        }
        assets |= {"visual": {"href": "absent.tif"}, "red-jp2": {"href": "absent.jp2"}}
        items.append({"id": f"item{seed}", "properties": {"datetime": f"{day}T10:00:00Z"}, "assets": assets})
    collection = {"type": "FeatureCollection", "features": items}
    (tmp_path / "items.json").write_text(json.dumps(collection))
    scenes, _ = open_scenes(
        {"file": tmp_path / "items.json", "collection": collection, "items": items[::-1]}[form]
    )
    assert tuple(scene.date for scene in scenes) == DAYS
    np.testing.assert_array_equal(whole(scenes[0]).valid, CLEAR)
    assert_same(whole(scenes[1]), twin)
