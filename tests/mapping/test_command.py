"""`rsgeo map` as a process: its output, its start-up, and faults."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import rasterio

from rsgeo.encoders import Encoder, FeatureCache
from rsgeo.options import OPTIONS
from rsgeo.solvers import METHODS
from tests.mapping.maps import agreement, make_map, start
from tests.products.mapmaking import contents
from tests.scene.rasters import BGRN, write

HEAVY = {"torch", "torchgeo", "open_clip", "sklearn", "matplotlib"}


def imported(log):
    return {line.rpartition("|")[2].strip() for line in log.splitlines() if line.startswith("import time")}


def test_the_command_offers_every_method():
    assert set(OPTIONS["method"].choices) == set(METHODS)


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "rsgeo_cli", "--help"]
    modules = imported(subprocess.run(arguments, capture_output=True, text=True, check=True).stderr)
    assert "click" in modules and not modules & {*HEAVY, "numpy"}


def test_the_command_gives_the_map_of_the_function_without_torch(tmp_path, image, labels, clean):
    (tmp_path / "new.txt").write_text("forest\nurban area\nwater\n")
    options = ["--classes", tmp_path / "new.txt", "--labels", labels, "--device", "cpu", "--json"]
    output, log = start(image, *options, "-o", tmp_path / "a.tif", PYTHONPROFILEIMPORTTIME=1).communicate()
    result = json.loads(output)
    assert result["shots"]["used"] == 6
    assert "rasterio" in imported(log) and not imported(log) & HEAVY
    with rasterio.open(result["maps"][0]["classes"]) as file:
        assert np.mean(file.read(1) == clean.classes) > 0.99


def test_the_headline_command_needs_no_other_file(tmp_path, values):
    scene = write(tmp_path / "scene.tif", values, BGRN[:3])
    (tmp_path / "new.txt").write_text("forest\nurban area\n水 | water\n", encoding="utf-8")
    options = ["--classes", tmp_path / "new.txt", "--shots", 4]
    output, log = start(scene, *options, PYTHONIOENCODING="cp1252").communicate()
    assert "urban area" in output and "source=model" in log
    endings = ("tif", "confidence.tif", "gpkg", "png")
    assert all((tmp_path / f"scene.classes.{ending}").exists() for ending in endings)

    refused = start(scene, "--classes", tmp_path / "new.txt")
    log = refused.communicate()[1]
    assert refused.returncode == 2 and "--overwrite" in log and "Traceback" not in log


def test_an_unwritable_place_is_refused_before_any_encoding(tmp_path, image, labels):
    (tmp_path / "file").touch()
    process = start(image, "--labels", labels, "-o", tmp_path / "file" / "a.tif")
    log = process.communicate()[1]
    assert process.returncode == 2 and "Cannot write" in log and "Encoding" not in log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_harms_nothing_and_its_work_is_kept(tmp_path, examples, image, labels, stop):
    make_map(tmp_path / "maps", image, labels)
    earlier, cache = contents(tmp_path / "maps"), FeatureCache(tmp_path / "cache")
    options = ["--classes", examples / "classes.txt", "-o", tmp_path / "maps" / "map.tif", "--overwrite"]
    with start(examples / "itaipu.tif", *options, RSGEO_FEATURE_CACHE=cache.folder) as process:
        next(line for line in process.stderr if line.startswith("progress: 1/") and "Encoding" in line)
        process.send_signal(stop)
        log = process.stderr.read()
    assert process.returncode and "Traceback" not in log
    assert contents(tmp_path / "maps") == earlier and cache.entries()


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """How many images each call of an encoder was given, starting from an empty cache."""
    counts, encode = [], Encoder.encode_images
    monkeypatch.setenv("RSGEO_FEATURE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Encoder, "encode_images", lambda *a: counts.append(len(a[1])) or encode(*a))
    return counts


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_only_what_the_cache_lacks_is_encoded(tmp_path, values, labels, place, encoded, detail):
    def run(*arguments, **options):
        encoded.clear()
        return make_map(tmp_path, scene, *arguments, detail=detail, overwrite=True, **options)

    scene = write(tmp_path / "a.tif", np.tile(values, (1, 2, 1)), BGRN[:3])
    first, everything = run(labels), sum(encoded)
    place()[1:].to_file(tmp_path / "fewer.gpkg")
    run(tmp_path / "fewer.gpkg", ["water", "forest", "urban area"], seed=3)
    assert not encoded

    FeatureCache().entries()[0].path.write_bytes(b"damaged")
    assert agreement(run(labels), first) == 1
    assert 0 < sum(encoded) < everything

    write(scene, np.tile(values[:, ::-1], (1, 2, 1)), BGRN[:3])
    assert agreement(run(labels), first) < 0.9
    assert encoded


def test_a_job_that_outgrows_the_cache_encodes_no_more(tmp_path, image, labels, clean, encoded, monkeypatch):
    make_map(tmp_path, image, labels)
    once = sum(encoded)
    FeatureCache().clear()
    monkeypatch.setenv("RSGEO_FEATURE_CACHE_GB", "0")
    assert agreement(make_map(tmp_path, image, labels, overwrite=True), clean) == 1
    assert sum(encoded) == 2 * once
