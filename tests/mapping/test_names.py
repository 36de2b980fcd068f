"""What the glossary, the look of the ground and CLIP make of class names."""

import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS

from rsgeo import ModelError
from rsgeo.core.grid import Grid
from rsgeo.encoders import load_encoder, sentences
from rsgeo.encoders.downloads import cached_file
from rsgeo.features import glossary, looks
from rsgeo.features.glossary import BRIGHT, GREEN, ROUGH, explained
from rsgeo.features.names import finest_patch
from rsgeo.features.translation import in_english
from rsgeo.labels import read_classes
from rsgeo.scene import Block
from rsgeo.solvers.name_prior import rarity_costs
from tests.mapping.maps import CLASSES, agreement, layer, make_map


def traits(*lines):
    return glossary.traits(read_classes(list(lines)))


def test_published_names_are_explained_in_any_spelling_and_through_a_description():
    assert explained(read_classes(["Built-Up areas", "Wasser | water bodies", "Scrub/Shrub", "kelp"])) == [
        ("Built-Up areas", "city", "town", "residential area"),
        ("water bodies", "lake", "river", "pond", "sea"),
        ("Scrub/Shrub", "scrub", "bushes"),
        ("kelp",),
    ]


def test_no_class_is_explained_by_what_fits_another():
    assert explained(read_classes(["water", "rivers", "grass", "grassland"])) == [
        ("water", "lake", "pond", "sea"),
        ("rivers",),
        ("grass", "lawn"),
        ("grassland", "pasture"),
    ]


def test_a_name_takes_the_words_and_look_of_its_parts_but_not_of_what_it_denies():
    forest, old, white, denied = traits("forest", "old forest", "white forest", "non-forest")
    assert np.array_equal(old, forest) and np.array_equal(white, forest)
    assert np.isnan(denied).all()
    assert explained(read_classes(["murky water", "non-forest"])) == [
        ("murky water", "lake", "river", "pond", "sea"),
        ("non-forest",),
    ]


@pytest.mark.slow
def test_a_name_that_the_glossary_lacks_looks_like_its_neighbours():
    legend = read_classes(["eucalyptus", "gravel", "metropolis"])
    assert np.isnan(glossary.traits(legend)).all()
    eucalyptus, gravel, metropolis = looks.expected(load_encoder("clip-b16"), legend)
    assert gravel[GREEN] < 0 < eucalyptus[GREEN]
    assert eucalyptus[BRIGHT] < gravel[BRIGHT]
    assert metropolis[ROUGH] > gravel[ROUGH]


@pytest.fixture
def no_translator(monkeypatch, tmp_path):
    """A machine that is offline, and has never fetched the model."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("RSGEO_FEATURE_CACHE", str(tmp_path / "features"))
    in_english.cache_clear()


@pytest.mark.parametrize(
    "names", [["Wasser", "WALD"], ["eau", "Forêts"], ["agua", "floresta"], ["woda", "las"], ["水体", "森林"]]
)
def test_common_foreign_names_read_as_english_ones_with_no_model(names, no_translator):
    assert explained(in_english(read_classes(names))) == explained(read_classes(["water", "forest"]))


@pytest.mark.parametrize(
    "names", [["seagrass", "other"], ["LCZ 3", "B", "12"], ["neighbourhood"], ["water", "kelp", "Phragmites"]]
)
def test_english_names_and_codes_need_no_translator(names, no_translator):
    legend = read_classes(names)
    assert in_english(legend) == legend


def test_offline_a_foreign_name_is_an_error_with_its_remedies(no_translator):
    with pytest.raises(ModelError, match=r"'Streuobstwiese \| forest'.*rsgeo models fetch labse"):
        in_english(read_classes(["Wald", "Streuobstwiese"]))


@pytest.mark.slow
def test_other_foreign_names_take_the_nearest_known_name(caplog):
    if not cached_file(sentences.REPOSITORY, sentences.FILE):
        pytest.skip("run `rsgeo models fetch labse` first; it is 1.9 GB")
    with caplog.at_level("INFO", "rsgeo"):
        legend = in_english(read_classes(["dichter Nadelwald", "建物", "Acker | kelp"]))
    assert [one.phrases for one in legend] == [("coniferous forest",), ("buildings",), ("kelp",)]
    assert "'dichter Nadelwald' as 'coniferous forest'" in caplog.text


def test_the_infrared_tells_water_from_forest_of_the_same_colour():
    bands = np.full((4, 30, 90), 0.1, np.float32)
    bands[3, :, :30], bands[3, :, 30:60], bands[:, :, 60:] = 0, 0.9, 0.8
    block = Block(bands, np.moveaxis(255 * bands[:3], 0, 2).astype(np.uint8), np.ones((30, 90), bool))
    seen = looks.measure(block, ("blue", "green", "red", "nir"), block.rgb)
    logits = looks.suitability(seen.reshape(-1, 4), traits("water", "forest", "bare ground"))
    assert logits.argmax(1).reshape(30, 90)[15, 15::30].tolist() == [0, 1, 2]


def test_plants_are_green_in_colour_infrared_and_grey_ground_stays_grey():
    bands = np.array([[[0.3, 0.6]], [[0.25, 0.6]], [[0.9, 0.6]]], np.float32)
    block = Block(bands, np.zeros((1, 2, 3), np.uint8), np.ones((1, 2), bool))
    ((plant, paving),) = looks.natural_colour(block, ("green", "red", "nir")).astype(int)
    assert plant[1] > max(plant[0], plant[2]) + 20
    assert np.ptp(paving) == 0
    assert looks.natural_colour(block, ("blue", "green", "red")) is block.rgb


def test_a_rare_name_is_kept_only_if_it_leads_clearly_somewhere():
    logits = np.zeros((1000, 4))
    logits[:50, 1:] = [2, 2, 6]
    weak, faint, clear = (logits - rarity_costs(logits, np.array([0, 0, 2, 2])))[0, 1:]
    assert faint < -5 < 0 < weak < clear


@pytest.mark.parametrize(
    ("metres", "side", "patch"),
    [(10, 5000, 8), (0.3, 5000, 8), (0.1, 5000, 16), (0.02, 5000, 32), (0.02, 300, 8)],
)
def test_names_are_read_at_a_wider_scale_in_drone_imagery(metres, side, patch):
    grid = Grid(CRS.from_epsg(32633), Affine(metres, 0, 500_000, 0, -metres, 5_000_000), side, side)
    assert finest_patch(grid) == patch


def test_names_for_the_same_ground_are_reported_and_lead_the_review(tmp_path, image, clean, caplog):
    names = ["water", "urban area", "oak forest", "beech forest"]
    made = make_map(tmp_path, image, None, names)
    assert "told apart here without labels: 'oak forest', 'beech forest'." in caplog.text
    assert set(layer(made, "review").sort_values("rank")["first"][:2]) <= set(names[2:])


def test_distinct_names_map_the_ground_and_absent_ones_take_none(tmp_path, image, clean, caplog):
    made = make_map(tmp_path, image, None, [*CLASSES, "snow and ice", "vineyards"])
    assert agreement(made, clean) > 0.8
    assert made.classes.max() == 3
    assert "told apart" not in caplog.text


def test_chips_are_named_by_their_patches_too(tmp_path, image, clean):
    assert agreement(make_map(tmp_path, image, None, chip_size=8), clean) > 0.7
