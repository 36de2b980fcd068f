"""The options are declared once. After a change, `python -m tests.test_options` rewrites the two copies."""

import json
from dataclasses import asdict
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest

from rsgeo import InputError
from rsgeo.options import OPTIONS, Options
from rsgeo.rerun import record_run, with_earlier_settings
from tests.products.mapmaking import write_map

ROOT = Path(__file__).parents[1]
PAGE = """# Options

`rsgeo map` and `rsgeo change` take these flags. `Mapper`, `map_scene` and `map_change` take them as
keywords, such as `min_area=500`, and QGIS as fields.
A switch is turned off with `--no-`, as in `--no-smooth`.

With a map's GeoPackage as `--labels`, the options marked ↻ are taken from that map unless you give them
again. `none` turns off a file.

| Flag | Default | Meaning |
| --- | --- | --- |
"""


def copies():
    page = PAGE
    for name, option in OPTIONS.items():
        choices = f" One of {', '.join(option.choices)}." if option.choices and name != "detail" else ""
        default = "" if option.default in (None, ()) or option.kind == "flag" else option.default
        meaning = option.help + choices + " May be repeated." * option.several
        page += f"| `--{name.replace('_', '-')}`{' ↻' * option.reused} | {default} | {meaning} |\n"
    declared = {name: asdict(option) for name, option in OPTIONS.items()}
    return {
        ROOT / "docs/options.md": page,
        ROOT / "plugins/rsgeo_qgis/options.json": json.dumps(declared, indent=1) + "\n",
    }


def test_the_manual_and_the_plugin_have_the_declared_options():
    for path, text in copies().items():
        assert path.read_text("utf-8") == text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"min_confidence": 60}, "`min_confidence` is 60. Give 0 to 1"),
        ({"min_area": float("nan")}, "0 or more"),
        ({"smooth": "yes"}, "True or False"),
        ({"rgb": (1, 2)}, "three band numbers"),
        ({"precision": "fp8"}, "Choose from auto"),
        ({"colour": 1}, "no option 'colour'"),
    ],
)
def test_a_bad_value_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        Options.of(given)


def test_a_run_is_recorded_as_data_without_secrets():
    given = {"seed": np.int64(3), "rgb": (3, 2, 1), "smooth": False, "parcels": gpd.GeoDataFrame()}
    options = Options.of(given | {"layer": "https://host/h.tif?key=1", "scheduler": "tcp://a:b@host"})
    assert json.loads(json.dumps(record_run([], None, [], options)))["options"] == {
        "parcels": "(in memory)",
        "layer": ["https://host/h.tif"],
        "rgb": [3, 2, 1],
        "seed": 3,
    }


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"version": 2}, "newer rsgeo"),
        ({"options": {"seed": "many"}}, "damaged"),
        ({"options": {"model": "hf-hub:someone/else"}}, "Give `model` again"),
        ({"options": {"layer": ["https://host/h.tif"]}}, "Give `layer` again"),
    ],
)
def test_a_rerun_trusts_only_sound_and_local_settings(tmp_path, stored, cause):
    run = record_run(["scene.tif"], None, [], Options()) | stored
    paths, _ = write_map(tmp_path / "map.tif", np.ones((2, 2), int), settings={"run": run})
    with pytest.raises(InputError, match=cause):
        with_earlier_settings(["scene.tif"], [paths.geopackage], {})


if __name__ == "__main__":
    for path, text in copies().items():
        path.write_text(text, "utf-8")
