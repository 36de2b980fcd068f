"""`rsgeo bench fewshot`, as a user runs it."""

import csv
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from rsgeo_cli.main import cli

from rsgeo.datasets.encoding import encode_files
from rsgeo.datasets.images import open_dataset
from rsgeo.encoders import FeatureCache, Readout, load_encoder
from rsgeo.solvers import METHODS


def bench(*arguments, status=0):
    result = CliRunner().invoke(cli, ["bench", "fewshot", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments, status=0):
    return json.loads(bench(*arguments, "--json", status=status).stdout)


@pytest.fixture
def whu(data):
    return data / "whurs19" / "reference.npz"


@pytest.fixture
def folder(data, tmp_path):
    for name in ("forest", "residential_buildings", "sea_or_lake"):
        (tmp_path / "chips" / name).mkdir(parents=True)
        for path in sorted((data / "eurosat" / name).iterdir())[:12]:
            shutil.copyfile(path, tmp_path / "chips" / name / path.name)
    return tmp_path / "chips"


def test_a_folder_is_measured_with_every_method(folder):
    results = report("--data", folder, "--shots", 4, "--seeds", 2, "--size", 128)["results"]
    assert [row["method"] for row in results] == list(METHODS)
    assert {(row["dataset"], row["shots"]) for row in results} == {("chips", 4)}
    assert all(row["seconds"] > 0 for row in results)
    assert all(row["accuracy"] > 75 for row in results if row["method"] != "zero-shot")


@pytest.mark.parametrize("graph", [("--second-model", "dinov2-small"), ("--graph", "patches")])
def test_other_graph_sources_run_on_images(folder, graph):
    (row,) = report(
        "--data", folder, "--shots", 4, "--seeds", 1, "--size", 128, "--method", "lc-tim", *graph
    )["results"]
    assert row["accuracy"] > 75


def test_features_are_cached_until_an_image_changes(folder):
    def encode():
        return encode_files(open_dataset(folder).files, load_encoder("clip"), Readout(64))["embedding"]

    before, entries = encode(), len(FeatureCache().entries())
    np.testing.assert_array_equal(encode(), before)
    assert len(FeatureCache().entries()) == entries
    Image.new("RGB", (90, 64), "red").save(open_dataset(folder).files[5])
    assert np.flatnonzero((encode() * before).sum(1) < 0.97).tolist() == [5]


def test_published_embeddings_give_the_reference_figure_as_table_csv_and_plot(whu, tmp_path):
    outputs = ("--csv", tmp_path / "table.csv", "--plot", tmp_path / "plot.png")
    assert "94.2 ± 2.3" in bench("--data", whu, "--shots", 1, "--method", "lc-tim", *outputs).stdout
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    assert float(row["accuracy"]) == pytest.approx(94.2, abs=0.05)
    assert Image.open(tmp_path / "plot.png").width > 500
    assert "--overwrite" in bench("--data", whu, *outputs, status=2).stderr


def test_ablations_reach_lc_tim_alone(whu):
    sweep = ("--neighbours", "1, 5", "--consistency", 0, "--consistency", 1)
    results = report("--data", whu, "--shots", 1, "--seeds", 2, "--method", "tim++,lc-tim", *sweep)["results"]
    scores = {(row["neighbours"], row["consistency"]): row["accuracies"] for row in results}
    assert len(results) == 5
    assert scores[None, None] == scores[1, 0] == scores[5, 0] != scores[5, 1] != scores[1, 1]


def test_a_missing_set_does_not_cost_the_others(whu, tmp_path):
    copy = shutil.copyfile(whu, tmp_path / "copy.npz")
    sets = ("--data", whu, "--data", copy, "--data", "mlrsnet", "--root", tmp_path)
    result = report(*sets, "--shots", 1, "--method", "zero-shot", status=1)
    assert [failure["dataset"] for failure in result["failures"]] == ["mlrsnet"]
    assert result["averages"][0]["accuracy"] == pytest.approx(result["results"][1]["accuracy"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--shots", 26), "only 25 images"),
        (("--shots", "four"), "'four'"),
        (("--method", "tim"), "no method 'tim'"),
        (("--mix", "odd"), "long-tail"),
        (("--model", "remoteclip"), "no array 'remoteclip_images'"),
        (("--graph", "fused"), "--second-model"),
        (("--consistency", "nan"), "nan"),
        (("--plot", "plot.doc"), ".png"),
    ],
)
def test_bad_options_are_explained(whu, arguments, message):
    assert message in bench("--data", whu, *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.arange(12) % 2 + 1}, "Use 0 to 1"),
        ({"labels": np.arange(12).astype(object)}, "Cannot read"),
        ({"labels": np.zeros(12, int)}, "at least 6 images"),
        ({"clip_texts": np.ones((2, 3))}, "shape (any, 4)"),
        ({"clip_images": np.full((12, 4), np.nan)}, "finite"),
    ],
)
def test_bad_embeddings_are_explained(tmp_path, change, message):
    good = {"labels": np.arange(12) % 2, "clip_images": np.ones((12, 4)), "clip_texts": np.ones((2, 4))}
    np.savez(tmp_path / "own.npz", **good | change)
    assert message in bench("--data", tmp_path / "own.npz", "--shots", 1, status=2).stderr
