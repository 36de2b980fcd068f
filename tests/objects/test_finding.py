import json
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner
from rasterio.windows import Window
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.refine.overlaps import overlap_of

pytestmark = pytest.mark.slow
GIVEN = [0, 1, 5, 6, 8]


def best_overlaps(roofs, found):
    return overlap_of(roofs.geometry.to_numpy()[:, None], found.geometry.to_numpy()).max(1)


@pytest.fixture(scope="module")
def mapper(village):
    return rsgeo.Mapper(village[0])


def test_the_command_counts_each_roof_once_and_learns_from_reviews(village, tmp_path):
    image, roofs = village
    labels, output = tmp_path / "labels.gpkg", tmp_path / "objects.gpkg"
    grass = roofs[:1].assign(**{"class": "other"}, geometry=roofs[:1].centroid.translate(0, -30))
    pd.concat([roofs.iloc[GIVEN], grass]).to_file(labels)

    def run(*labels):
        given = [word for path in labels for word in ("--labels", str(path))]
        given += ["--min-confidence", "0.2"]  # one example alone is as dark as the fourth roof
        result = CliRunner().invoke(
            cli, ["objects", str(image), *given, "-o", str(output), "--overwrite", "--json"]
        )
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["counts"], gpd.read_file(output, layer="objects")

    counts, found = run(labels)
    assert counts == {"house": len(roofs)}
    assert best_overlaps(roofs, found).min() > 0.75, "also of the roofs that touch, or cross a tile's border"
    assert found.is_valid.all()
    assert found.union_all().area == pytest.approx(found.area.sum())
    assert found["area_m2"].to_numpy() == pytest.approx(found.area, rel=0.01)

    with closing(sqlite3.connect(output)) as db, db:
        for (trigger,) in db.execute(
            "SELECT name FROM sqlite_master WHERE name LIKE 'rtree%update%'"
        ).fetchall():
            db.execute(f"DROP TRIGGER {trigger}")  # they need GDAL's functions
        db.execute("UPDATE objects SET review = 'Accepted ' WHERE fid = 10")
        db.execute("UPDATE objects SET review = 'rejected' WHERE fid IN (1, 20)")
    accepted, rejected = found.geometry[9], found.centroid[[0, 19]].union_all()
    for given in [output, labels], [output]:
        _, again = run(*given)
        assert again["review"].value_counts().to_dict() == {"example": len(GIVEN) - 1, "accepted": 1}
        assert again.geometry[again["review"] == "accepted"].geom_equals_exact(accepted, 1e-6).all()
        assert not again.intersects(rejected).any()
        assert len(gpd.read_file(output, layer="examples")) == 3, "the grass and the two rejected, once each"
    assert len([*tmp_path.glob("*.backup-*")]) == 1, "only the edited file"
    run(labels)
    assert len([*tmp_path.glob("*.backup-*")]) == 2, "and the one whose reviews were left out"


def test_points_and_boxes_serve_in_a_window_and_walls_come_square(mapper, village):
    roofs = village[1]
    marks = roofs.iloc[GIVEN].set_geometry(pd.concat([roofs.centroid[GIVEN[:3]], roofs.envelope[GIVEN[3:]]]))
    found = mapper.objects(Window(100, 0, 120, 160), examples=marks.to_crs(4326), square=True)
    assert len(found) == 4
    assert best_overlaps(found, roofs).min() > 0.75
    assert np.median(shapely.get_num_coordinates(found.geometry)) == 5
    assert mapper.objects(Window(9000, 0, 10, 10), examples=roofs.iloc[GIVEN]).empty


def test_too_few_or_too_small_examples_are_refused(mapper, village):
    roofs = village[1].iloc[GIVEN]
    with pytest.raises(rsgeo.InputError, match="too coarse for 'house'"):
        mapper.objects(examples=roofs.set_geometry(roofs.centroid.buffer(0.6)))
    with pytest.raises(rsgeo.InputError, match="the limit is"):
        mapper.objects(examples=roofs.set_geometry(roofs.centroid.buffer(150)))
    for examples in roofs[1:2], roofs.set_geometry(roofs.translate(9000)):
        with pytest.raises(rsgeo.InputError, match="two objects on the image"):
            mapper.objects(examples=examples)
    with pytest.raises(rsgeo.InputError, match="`examples`"):
        mapper.objects()
