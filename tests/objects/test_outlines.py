import subprocess
import sys

import pytest
from rasterio.windows import Window

import rsgeo
from rsgeo import progress
from rsgeo.refine.overlaps import overlap_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mapper(village):
    return rsgeo.Mapper(village[0])


def test_a_click_in_any_crs_gives_ranked_outlines_without_a_fit(mapper, village):
    roof = village[1].iloc[[5]]
    found = mapper.outline(roof.centroid.to_crs(4326))
    assert list(found["rank"]) == [1, 2, 3][: len(found)]
    assert found.crs == roof.crs
    assert found.is_valid.all()
    assert overlap_of(found.geometry[0], roof.geometry[5]) > 0.85


def test_clicks_add_and_remove_parts_and_a_box_works_in_a_prepared_view(mapper, village):
    pair, view, steps = village[1].geometry[:2], Window(0, 0, 300, 200), []
    mapper.prepare_outlines(view)
    with progress.listening(lambda *step: steps.append(step)):
        both = mapper.outline(pair.centroid, window=view)
        first = mapper.outline(pair.centroid[:1], exclude=pair.centroid[1:], window=view)
        second = mapper.outline(box=pair[1:], window=view)
    assert not steps, "nothing is encoded again"
    for found, truth in (both, pair.union_all()), (first, pair[0]), (second, pair[1]):
        assert overlap_of(found.geometry[0], truth) > 0.8


def test_prompts_that_cannot_be_used_are_refused(mapper, village):
    roof = village[1].geometry[:1]
    for given, message in [
        ({}, "Give `points`"),
        ({"points": [(1, 2)]}, "GeoSeries"),
        ({"points": roof}, "as `box`"),
        ({"points": roof.centroid.translate(9000)}, "not on the image"),
        ({"box": roof.translate(9000)}, "not on the image"),
        ({"points": roof.centroid, "window": (0, 0, 9, 9)}, "Window"),
    ]:
        with pytest.raises(rsgeo.InputError, match=message):
            mapper.outline(**given)


def test_a_map_does_not_import_sam():
    code = "import sys, rsgeo.mapper; sys.exit(bool({'transformers', 'torch', 'contourpy'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", code], check=True)
