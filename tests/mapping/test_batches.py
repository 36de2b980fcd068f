"""Many images in one run: tiles of one map, or separate scenes."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine

import rsgeo
from tests.mapping.maps import CLASSES, band
from tests.scene.rasters import BGRN, UTM, write

pytestmark = pytest.mark.slow


def test_tiles_give_one_map_with_its_probabilities(tmp_path, values, labels, clean):
    for left in (0, 48):
        grid = UTM @ Affine.translation(left, 0)
        write(tmp_path / "tiles" / f"{left}.tif", values[..., left : left + 48], BGRN[:3], transform=grid)
    output = tmp_path / "map.tif"
    (made,) = rsgeo.map_scene(
        tmp_path / "tiles", CLASSES, labels=labels, output=output, probabilities=True
    ).maps
    assert np.array_equal(band(output), clean.classes) and made.areas == clean.areas
    with rasterio.open(made.paths.probabilities) as raster:
        percent = raster.read()
    assert (
        np.mean(percent.argmax(0) + 1 == clean.classes) > 0.98
        and np.isin(percent.sum(0), [99, 100, 101]).all()
    )
    made.paths.probabilities.unlink()
    rsgeo.map_scene(tmp_path / "tiles", labels=made.paths.geopackage, output=output, overwrite=True)
    assert made.paths.probabilities.exists()


def test_a_rerun_writes_only_what_is_missing_or_stale(tmp_path, values, labels):
    def scene(name, pixels=values):
        grid = UTM @ Affine.translation(5000 * "abc".index(name), 0)
        write(tmp_path / "scenes" / f"{name}.tif", pixels, BGRN[:3], transform=grid)

    def written(**options):
        result = rsgeo.map_scene(tmp_path / "scenes", CLASSES, labels=labels, **options)
        totals = pd.read_csv(result.totals).pivot(index="name", columns="map", values="pixels").loc[CLASSES]
        counts = [np.bincount(band(made.paths.classes).ravel())[1:] for made in result.maps]
        assert totals.T.to_numpy().tolist() == np.array([*counts, sum(counts)]).tolist()
        return "".join(made.paths.classes.name[0] for made in result.maps if not made.skipped)

    scene("a"), scene("b")
    assert written() == "ab"
    scene("c")
    assert written() == "c"
    scene("b", values[:, ::-1])
    with pytest.raises(rsgeo.OutputError, match=r"b\.classes\.tif already exists"):
        written()
    (tmp_path / "scenes" / "c.classes.png").unlink()
    assert written(overwrite=True) == "bc"
    scene("a")  # it has the labels, and lends them to the others
    assert written(overwrite=True) == "abc"
    assert written(overwrite=True, min_confidence=0.01) == "abc"

    (tmp_path / "scenes" / "totals.csv").write_text("my own")
    with pytest.raises(rsgeo.OutputError, match=r"totals\.csv already exists"):
        written(min_confidence=0.01)
    with pytest.raises(rsgeo.InputError, match="not tiles of one image"):
        written(output=tmp_path / "map.tif")
