import json

import numpy as np
from click.testing import CliRunner
from PIL import Image
from rsgeo_cli.main import cli

from rsgeo.encoders import FeatureCache
from rsgeo.encoders.registry import MODELS


def rsgeo(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def test_one_command_prepares_what_a_default_map_needs():
    fetched = rsgeo("models", "fetch", "--json")["fetched"]
    assert [model["name"] for model in fetched] == ["clip", "clip-b16", "dinov2-small"]
    listed = {model["name"]: model for model in rsgeo("models", "--json")["models"]}
    assert all(listed[model["name"]]["prepared"] for model in fetched)


def test_listing_prepares_nothing(model_cache):
    assert all(name in rsgeo("models") for name in [*MODELS, "sam", "labse"])
    assert not any(model["prepared"] for model in rsgeo("models", "--json")["models"])
    assert not model_cache.exists()


def test_bench_reports_speed_and_agreement_on_a_folder(tiny, chips, tmp_path):
    (folder := tmp_path / "images").mkdir()
    arguments = ["models", "bench", tiny, "--size", 64, "--images", folder, "--device", "cpu"]
    assert "no JPEG or PNG" in rsgeo(*arguments, status=2)
    for number, chip in enumerate(chips):
        Image.fromarray(chip).save(folder / f"{number}.png")
    result = rsgeo(*arguments, "--json")
    assert result["precision"] == "int8" and result["images_per_second"] > 0
    assert 0.99 < result["agreement"]["tokens4"] < 1
    (folder / "broken.jpg").touch()
    assert "broken.jpg" in rsgeo(*arguments, status=2)


def test_cache_shows_and_clears(tmp_path, monkeypatch):
    monkeypatch.setenv("RSGEO_FEATURE_CACHE", str(tmp_path / "features"))
    assert rsgeo("cache", "clear", "--json")["removed"] == 0
    FeatureCache().put(["key"], {"x": np.zeros(1000)})
    shown = rsgeo("cache", "--json")
    assert shown["entries"] == 1 and 8000 < shown["bytes"] < 8200
    assert str(tmp_path / "features") in rsgeo("cache")
    assert rsgeo("cache", "clear", "--json")["bytes"] == shown["bytes"]
    assert FeatureCache().get(["key"]) is None
