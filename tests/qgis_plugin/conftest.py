import json
import os
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import pytest
import rasterio
from rasterio.windows import Window

from tests.qgis_plugin.harness import ENGINE, Desktop, Profile, find_program

RECORDER = """#!{python} -I
import json, os, sys
with open({record!r}, "w") as record:
    json.dump({{"arguments": sys.argv[1:], "variables": dict(os.environ)}}, record)
sys.exit("Error: recorded")
"""


def pytest_collection_modifyitems(items):
    """Whatever starts QGIS needs the ZIP."""
    for item in items:
        if "plugin_zip" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    path = tmp_path_factory.mktemp("dist") / "rsgeo_qgis.zip"
    script = Path(__file__).parents[2] / "plugins" / "build_zip.py"
    with_uv = {**os.environ, "PATH": os.pathsep.join([str(ENGINE.parent), os.environ["PATH"]])}
    subprocess.run([sys.executable, script, path], env=with_uv, check=True)
    return path


@pytest.fixture(scope="package")
def session(tmp_path_factory, plugin_zip, feature_cache):
    """A new profile, and the desktop that installed the ZIP into it."""
    if not (find_program("qgis") and find_program("qgis_process")):
        pytest.skip("QGIS is not on PATH, and RSGEO_QGIS does not name the folder of qgis and qgis_process")
    if not (shutil.which("xvfb-run") and shutil.which("xdotool")):
        pytest.skip("The QGIS desktop needs xvfb-run for a virtual screen, and xdotool for its mouse")
    profile = Profile(tmp_path_factory.mktemp("qgis") / "perfil de João")
    desktop = Desktop(profile)
    assert "rsgeo_qgis" in desktop.install(zip_file=plugin_zip)
    yield profile, desktop
    desktop.close()


@pytest.fixture
def qgis_process(session):
    return session[0]


@pytest.fixture
def desktop(session):
    yield session[1]
    session[1].clear()
    session[1].set_variable(name="RSGEO", value=ENGINE)


@pytest.fixture(scope="session")
def scene(tmp_path_factory, examples):
    """The dam and its surroundings, at a path with accents and spaces."""
    path = tmp_path_factory.mktemp("imagery") / "Foz do Iguaçu" / "cena de março.tif"
    path.parent.mkdir()
    window = Window(330, 220, 224, 192)
    with rasterio.open(examples / "itaipu.tif") as source:
        grid = {"width": window.width, "height": window.height, "transform": source.window_transform(window)}
        with rasterio.open(path, "w", **{**source.profile, **grid}) as crop:
            crop.write(source.read(window=window))
            crop.descriptions, crop.colorinterp = source.descriptions, source.colorinterp
    return path


@pytest.fixture(scope="session")
def points(scene):
    """Two model-labelled examples of each of three classes."""
    pixels = [(20, 200), (50, 170), (10, 10), (96, 215), (120, 64), (110, 50)]
    with rasterio.open(scene) as image:
        xs, ys = zip(*(image.xy(*pixel) for pixel in pixels), strict=True)
        names = ["water", "water", "forest", "forest", "área urbana", "área urbana"]
        table = gpd.GeoDataFrame({"class": names}, geometry=gpd.points_from_xy(xs, ys), crs=image.crs)
    path = scene.with_name("pontos de referência.gpkg")
    table.to_file(path, layer="exemplos")
    table.assign(**{"class": "decoy"}).to_file(path, layer="outros")
    return f"{path}|layername=exemplos"


@pytest.fixture
def recorded(desktop, tmp_path):
    """Run an algorithm on a stand-in for the engine. Returns each option, and more of the call."""
    record, program = tmp_path / "record.json", tmp_path / "recorder"
    program.write_text(RECORDER.format(python=sys.executable, record=str(record)))
    program.chmod(0o755)
    desktop.set_variable(name="RSGEO", value=program)

    def run(algorithm="rsgeo:map", **parameters):
        record.unlink(missing_ok=True)
        log = desktop.run(algorithm=algorithm, **parameters)["log"]
        assert record.exists(), log
        call = json.loads(record.read_text())
        options = {word: following for word, following in pairwise(call["arguments"]) if word[0] == "-"}
        return {**options, **call, "last": call["arguments"][-1], "log": log}

    return run
