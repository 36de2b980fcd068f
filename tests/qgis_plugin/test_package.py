"""The ZIP, and what QGIS finds in it."""

import ast
import configparser
import zipfile

import click
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.labels import read_classes
from rsgeo.solvers import METHODS

COMPILED = (".pyc", ".so", ".pyd", ".dll", ".exe", ".dylib")


def test_the_zip_fits_the_plugin_repository(plugin_zip):
    assert plugin_zip.stat().st_size < 25e6
    with zipfile.ZipFile(plugin_zip) as archive:
        names = archive.namelist()
        assert {name.split("/")[0] for name in names} == {"rsgeo_qgis"}
        assert "rsgeo_qgis/LICENSE" in names
        for inner in [name for name in names if name.endswith(".whl")]:
            names += zipfile.ZipFile(archive.open(inner)).namelist()
        assert "rsgeo_cli/main.py" in names
        assert [name for name in names if name.endswith(COMPILED)] == []
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("rsgeo_qgis/metadata.txt").decode())
    general = metadata["general"]
    assert (general["qgisMinimumVersion"], general["qgisMaximumVersion"]) == ("3.22", "4.99")
    assert (general["hasProcessingProvider"], general["version"]) == ("yes", rsgeo.__version__)


def test_the_source_suits_old_pythons_and_both_qts(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        sources = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source, feature_version=(3, 8)))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert "qgis.core" in imported
    assert not {name.split(".")[0] for name in imported} & {"PyQt5", "PyQt6", "rsgeo", "torch"}


def test_every_algorithm_and_parameter_has_help(desktop):
    algorithms = desktop.algorithms()
    names = {"map", "change", "zones", "examples", "assess", "sample", "attributes", "setup"}
    assert set(algorithms) == {*names, "trainclip", "traindsva"}
    for algorithm in algorithms.values():
        assert len(algorithm["help"]) > 100
        assert [name for name, tip in algorithm["tips"].items() if not tip] == []


def test_parameters_are_the_options_and_choices_of_the_engine(desktop):
    algorithms = desktop.algorithms()
    assert set(algorithms["map"]["choices"]["METHOD"]) == set(METHODS)
    for algorithm in filter(lambda algorithm: algorithm["command"], algorithms.values()):
        command = cli
        for word in algorithm["command"]:
            command = command.get_command(click.Context(cli), word)
        known = {flag: option for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {*algorithm["options"].values(), "--output", "--overwrite", "--json"} <= set(known)
        for name, choices in algorithm["choices"].items():
            kind = known[algorithm["options"][name]].type
            if name == "LEGEND":
                assert all(len(read_classes(choice)) > 4 for choice in choices)
            else:
                assert set(choices) == set(getattr(kind, "choices", METHODS))


def test_the_plugin_unloads_and_loads_again(desktop):
    assert desktop.reload_plugin() is False
    assert "map" in desktop.algorithms()
