"""Several scenes in one job, scenes by URL, and huge ones."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine

import rsgeo
from tests.mapping.maps import CLASSES, agreement, make_map, start
from tests.scene.rasters import BGRN, UTM, write
from tests.scene.serving import serving

BGR = BGRN[:3]
ELSEWHERE = UTM @ Affine.translation(5000, 0)


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_labels_on_one_scene_teach_the_others(tmp_path, values, image, labels, detail):
    other = write(tmp_path / "other.tif", values, BGR, transform=ELSEWHERE)
    result = rsgeo.map_scene([image, other], labels=labels, output=tmp_path / "maps", detail=detail)
    assert [made.paths.classes.name for made in result.maps] == ["clean.classes.tif", "other.classes.tif"]
    first, second = (rasterio.open(made.paths.classes).read(1) for made in result.maps)
    assert len(np.unique(first)) == 3 and np.mean(first == second) > 0.95


def test_bad_scenes_are_reported_and_the_good_one_is_mapped(tmp_path, values, image, labels):
    (tmp_path / "text.tif").write_text("not an image")
    cut = write(tmp_path / "cut.tif", values, BGR, transform=ELSEWHERE)
    cut.write_bytes(cut.read_bytes()[:30_000])
    process = start(tmp_path / "text.tif", image, cut, "--labels", labels, "-o", tmp_path / "maps", "--json")
    output, log = process.communicate()
    assert process.returncode == 2 and "2 of 3 scenes" in log and "Traceback" not in log
    assert {Path(failure["source"]).name for failure in json.loads(output)["failures"]} == {
        "text.tif",
        "cut.tif",
    }
    assert {path.name.partition(".")[0] for path in (tmp_path / "maps").iterdir()} == {"clean", "totals"}


@pytest.mark.parametrize("form", ["http://ana:{secret}@{host}/a.tif", "http://{host}/a.tif?token={secret}"])
def test_a_url_is_mapped_and_its_secret_kept(tmp_path, values, labels, clean, form, caplog):
    caplog.set_level("INFO", "rsgeo")
    write(tmp_path / "served" / "a.tif", values, BGR, driver="COG")
    secret = "open-sesame"
    with serving(tmp_path / "served", secret) as host:
        url = form.format(secret=secret, host=host)
        made = make_map(tmp_path / "maps", url, labels)
        rsgeo.assess(tmp_path / "maps" / "map.tif", image=url, output=tmp_path / "maps" / "report.html")
    assert agreement(made, clean) == 1
    assert secret not in caplog.text + repr(made.result)
    assert not any(secret.encode() in path.read_bytes() for path in (tmp_path / "maps").iterdir())


def test_a_huge_and_nearly_empty_scene(tmp_path, values, labels, clean):
    grid = {
        "width": 12_000,
        "height": 12_000,
        "crs": 32633,
        "transform": UTM @ Affine.translation(-6400, -6400),
    }
    layout = {"count": 3, "dtype": "uint16", "nodata": 0, "tiled": True, "sparse_ok": True}
    with rasterio.open(tmp_path / "a.tif", "w", **grid, **layout) as file:
        file.write(values, window=((6400, 6500), (6400, 6496)))
        file.descriptions = BGR
    (made,) = rsgeo.map_scene(tmp_path / "a.tif", CLASSES, labels=labels).maps
    assert sum(area.pixels for area in made.areas) == clean.classes.size
    with rasterio.open(made.paths.classes) as file:
        assert np.mean(file.read(1, window=((6400, 6500), (6400, 6496))) == clean.classes) > 0.85
