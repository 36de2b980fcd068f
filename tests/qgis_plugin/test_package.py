"""The ZIP, and what QGIS finds in it."""

import ast
import configparser
import zipfile
from pathlib import Path

import click
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.labels import read_classes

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
    for algorithm in algorithms.values():
        assert len(algorithm["help"]) > 100
        assert [name for name, tip in algorithm["tips"].items() if not tip] == []


def test_released_names_are_kept(desktop):
    algorithms = desktop.algorithms()
    for line in Path(__file__).with_name("released_names.txt").read_text().splitlines()[1:]:
        algorithm, *names = line.split()
        assert set(names) <= {*algorithms[algorithm]["tips"], *algorithms[algorithm]["outputs"]}


def test_each_option_of_the_engine_has_a_field_with_its_choices(desktop):
    """So no message can name a flag that the dialog has no word for."""
    for algorithm in filter(lambda algorithm: algorithm["command"], desktop.algorithms().values()):
        command = cli
        for word in algorithm["command"]:
            command = command.get_command(click.Context(cli), word)
        options = [option for option in command.params if isinstance(option, click.Option)]
        known = {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}
        passed = {*algorithm["labels"], "--output", "--overwrite", "--json"}
        assert passed <= set(known), command.name
        if algorithm["command"][0] != "train":
            assert {known[flag] for flag in passed} == set(options), command.name
        for name, choices in algorithm["choices"].items():
            if name == "LEGEND":
                assert all(len(read_classes(choice)) > 4 for choice in choices)
            else:
                assert set(choices) == set(known[algorithm["options"][name]].type.choices)


def test_the_plugin_unloads_and_loads_again(desktop):
    assert desktop.reload_plugin() is False
    assert "map" in desktop.algorithms()
