"""Finding, starting and stopping the engine."""

import signal
import subprocess
import time

import pytest

import rsgeo
from tests.qgis_plugin.harness import ENGINE

NAMES = "water,forest"
SETTING = "Processing/Configuration/RSGEO_COMMAND"


def engines_running(output):
    """Every engine of these tests has its own output among its arguments."""
    listing = subprocess.run(["ps", "-ewwo", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if f"--output {output}" in line]


def test_a_missing_engine(qgis_process, scene, tmp_path):
    fields = {"INPUT": scene, "NAMES": NAMES, "OUTPUT": tmp_path / "map.tif"}
    log = qgis_process.run("rsgeo:map", {"RSGEO": ""}, fails=True, **fields)
    assert "The rsgeo engine is not installed yet. Run “Set up or check the engine”" in log
    log = qgis_process.run("rsgeo:map", {"RSGEO": tmp_path / "gone"}, fails=True, **fields)
    assert f"The RSGEO variable names {tmp_path / 'gone'}, which is not a program" in log


def test_the_toolbar_offers_the_set_up_while_there_is_no_engine(desktop):
    assert desktop.press_toolbar() is None
    desktop.set_variable(name="RSGEO", value="")
    assert desktop.press_toolbar() == "rsgeo:setup"


def test_a_setting_names_the_engine(desktop):
    desktop.set_variable(name="RSGEO", value="")
    desktop.set_settings(values={SETTING: f' "{ENGINE}"'})
    results = desktop.run(algorithm="rsgeo:setup", MODELS=False)["results"]
    desktop.set_settings(values={SETTING: None})
    assert results == {"COMMAND": str(ENGINE), "VERSION": rsgeo.__version__}


def test_the_engine_gets_the_proxy_and_none_of_the_libraries(desktop, recorded, scene):
    libraries = ("PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH")
    proxy = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "localhost", "proxyPort": 3128}
    proxy |= {"proxyUser": "joão", "proxyPassword": "p@ss/word", "noProxyUrls": ["http://maps.example/wms"]}
    before = {name: desktop.set_variable(name=name, value="/of/qgis") for name in libraries}
    desktop.set_settings(values={f"proxy/{key}": value for key, value in proxy.items()})
    try:
        variables = recorded(INPUT=scene, NAMES=NAMES)["variables"]
    finally:
        desktop.set_settings(values={"proxy": None})
        for name, value in before.items():
            desktop.set_variable(name=name, value=value)
    assert not set(libraries) & set(variables)
    assert variables["HTTPS_PROXY"] == "http://jo%C3%A3o:p%40ss%2Fword@localhost:3128"
    assert (variables["no_proxy"], variables["PYTHONUTF8"]) == ("maps.example", "1")


def test_only_the_certificates_of_osgeo4w_are_dropped(desktop, recorded, scene, tmp_path):
    given = {
        "OSGEO4W_ROOT": tmp_path / "QGIS",
        "SSL_CERT_FILE": tmp_path / "QGIS" / "bin" / "curl-ca-bundle.crt",
        "SSL_CERT_DIR": tmp_path / "company",
    }
    before = {name: desktop.set_variable(name=name, value=value) for name, value in given.items()}
    try:
        variables = recorded(INPUT=scene, NAMES=NAMES)["variables"]
    finally:
        for name, value in before.items():
            desktop.set_variable(name=name, value=value)
    assert "SSL_CERT_FILE" not in variables and variables["SSL_CERT_DIR"] == str(tmp_path / "company")


def test_an_error_of_the_engine_names_the_fields(desktop, scene, points):
    log = desktop.run(algorithm="rsgeo:map", INPUT=scene, NAMES="water | 70000\nforest")["log"]
    assert "\nclass_names.txt gives 'water' the code 70000" in log
    log += desktop.run(algorithm="rsgeo:map", INPUT=scene, LABELS=points, NAMES=NAMES)["log"]
    assert "add them to the “Class names”" in log and "Traceback" not in log


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("kill -9 $$", "The system stopped the engine (signal 9). If memory ran out"),
        ("echo 'ImportError: no torch' >&2; exit 1", "unexpectedly (exit status 1): ImportError: no torch"),
        (
            "echo 'no http://me:p@ss/w@localhost/(S(x1))/a.tif;jsessionid=A1.n2?sig=s3 here' >&2; exit 1",
            "): no http://localhost/a.tif here",
        ),
    ],
)
def test_an_engine_that_dies(desktop, scene, tmp_path, ending, message):
    program = tmp_path / "rsgeo"
    program.write_text(f"#!/bin/sh\n{ending}\n")
    program.chmod(0o755)
    desktop.set_variable(name="RSGEO", value=program)
    assert message in desktop.run(algorithm="rsgeo:map", INPUT=scene, NAMES=NAMES)["log"]


def test_cancel_stops_the_engine_and_leaves_nothing(desktop, examples, tmp_path):
    output = tmp_path / "map.tif"
    fields = {"INPUT": examples / "itaipu.tif", "NAMES": NAMES, "OUTPUT": output}
    outcome = desktop.run(algorithm="rsgeo:map", cancel=True, **fields)
    assert "Cancelled." in outcome["log"] and not outcome["results"]
    assert not engines_running(output) and not list(tmp_path.iterdir()) and not desktop.layers()


def test_ctrl_c_of_qgis_process_stops_the_engine(qgis_process, examples, tmp_path):
    output = tmp_path / "map.tif"
    fields = {"INPUT": examples / "itaipu.tif", "NAMES": NAMES, "OUTPUT": output}
    process = qgis_process.start("rsgeo:map", fields)
    while not engines_running(output):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert "Cancelled." in process.communicate(timeout=60)[0]
    assert not engines_running(output) and not list(tmp_path.iterdir())
