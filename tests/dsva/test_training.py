"""Both trainers, from a few images to a map."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import rsgeo
from rsgeo import InputError, ModelError, progress
from rsgeo.benchmarks.zsl import benchmark_zsl
from rsgeo.datasets.encoding import read_squares
from rsgeo.datasets.images import open_dataset
from rsgeo.dsva.mapping import Run
from rsgeo.encoders import load_encoder
from rsgeo.training.checkpoints import Checkpoints
from rsgeo.training.clip import train_clip
from rsgeo.training.dsva import fit, train_dsva
from rsgeo.training.settings import DsvaSettings
from rsgeo.training.splits import make_split, score_metrics, shuffled_members
from rsgeo.training.training_set import TrainingSet

SMALL = {"probes": 3, "warmup_epochs": 2, "batches": 5}


def head(folder):
    return safetensors.numpy.load_file(folder / "dsva.safetensors")


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_a_trained_model_maps_a_real_scene_and_says_why(tmp_path, examples, run, detail):
    options = {
        "model": run,
        "detail": detail,
        "output": tmp_path / "a.tif",
        "attention": tmp_path / "why.png",
    }
    (made,) = rsgeo.map_scene(examples / "itaipu.tif", labels=examples / "points.geojson", **options).maps
    polygons = gpd.read_file(made.paths.geopackage, layer="classes")
    points = gpd.read_file(examples / "points.geojson").to_crs(polygons.crs).sjoin(polygons)
    assert np.mean(points["class"] == points["name"]) > 0.8
    assert set(polygons["attributes"].str.split(", ").explode()) <= set(Run.open(run).attributes)
    assert points.groupby("name")["attributes"].first().is_unique
    assert np.asarray(Image.open(tmp_path / "why.png")).std() > 20


def test_training_finds_attributes_that_carry_over_to_unseen_classes(tmp_path):
    """Patches show their class's attributes along directions that the starting prototypes do not know."""
    rng, labels = np.random.default_rng(0), np.arange(24).repeat(12)
    attributes, directions = rng.normal(size=(24, 6)), np.linalg.qr(rng.normal(size=(16, 6)))[0].T
    patches = (attributes[labels] @ directions)[:, None, None] + 0.1 * rng.normal(size=(288, 2, 2, 16))
    arrays = {
        "patches": patches,
        "image_attributes": attributes[labels],
        "name_attributes": attributes,
        "attribute_texts": 0.003 * rng.normal(size=(6, 16)),
        "embeddings": np.zeros((288, 2)),
        "texts": np.zeros((24, 2)),
    }
    data = SimpleNamespace(**{name: array.astype("float32") for name, array in arrays.items()})
    data.labels, data.inputs, data.table, data.backbone = labels, data.patches, None, None
    members = shuffled_members(labels, rng)
    split = make_split(members, range(6), probes=3)
    settings = DsvaSettings(probes=3, concentration=False, schedule="tune", tuning_epochs=0)
    network, chosen = fit(data, members, split, settings, Checkpoints(tmp_path, "job"))
    before, after = (score_metrics(network.test_scores(e), labels[split.test], split) for e in (0, -1))
    assert chosen.epoch > 0 and before.harmonic < 30 and after.harmonic > 80


@pytest.mark.parametrize("tuning_epochs", [0, 1])
def test_a_crop_is_encoded_as_an_image_of_its_own(tmp_path, class_folders, tuning_epochs):
    dataset, settings = open_dataset(class_folders), DsvaSettings(tuning_epochs=tuning_epochs)
    data = TrainingSet(dataset, settings, "auto", "cpu")
    Image.fromarray(read_squares(dataset.files[:1], 224)[0, :96, 32:128]).save(tmp_path / "part.png")
    part = TrainingSet(replace(dataset, files=[tmp_path / "part.png"]), settings, "auto", "cpu").inputs[0]
    crop = data.inputs.cropped(0, np.array([1, 0, 4, 3]) / 7, data.backbone).astype(float)
    assert np.abs(crop - part).mean() < 0.5 * np.abs(crop - data.inputs[0]).mean()


def test_a_run_is_versioned_safetensors_and_json(tmp_path, run):
    assert sorted(path.name for path in run.iterdir()) == ["dsva.safetensors", "rsgeo.json"]
    copy, manifest = shutil.copytree(run, tmp_path / "run"), json.loads((run / "rsgeo.json").read_text())
    (copy / "dsva.safetensors").write_bytes(b"cut")
    with pytest.raises(ModelError, match="damaged"):
        Run.open(copy)
    (copy / "rsgeo.json").write_text(json.dumps({**manifest, "format": manifest["format"] + 1}))
    with pytest.raises(ModelError, match="Upgrade rsgeo"):
        Run.open(copy)


def test_an_interrupted_training_resumes_to_the_same_model(tmp_path, class_folders, run):
    steps = []

    def interrupt(step, done, total):
        if step == "Training fold 2" and done == 8:
            raise KeyboardInterrupt

    with pytest.raises((KeyboardInterrupt, SystemExit)), progress.listening(interrupt):
        train_dsva(class_folders, tmp_path / "run", **SMALL)
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match="other data, settings"):
        train_dsva(class_folders, tmp_path / "run", resume=True, seed=1, **SMALL)
    with progress.listening(lambda step, done, _: steps.append((step, done))):
        train_dsva(class_folders, tmp_path / "run", resume=True, **SMALL)
    assert next(step for step in steps if "Training" in step[0]) == ("Training fold 2", 6)
    np.testing.assert_equal(head(tmp_path / "run"), head(run))
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "resnet18"},
        {"schedule": "tune", "tuning_epochs": 1},
        {"schedule": "paper", "backbone": "resnet18", "tuning_epochs": 1},
    ],
    ids=str,
)
def test_other_backbones_and_schedules_tell_the_classes_apart(tmp_path, class_folders, settings):
    train_dsva(class_folders, tmp_path / "run", probes=3, warmup_epochs=1, batches=1, **settings)
    files = [class_folders / name / f"{number}.png" for number in (0, 4) for name in ("water", "urban area")]
    water, town, water_again, town_again = Run.open(tmp_path / "run").predict(
        np.stack([*map(Image.open, files)])
    )
    assert np.linalg.norm(water - water_again) < np.linalg.norm(water - town_again)
    assert np.linalg.norm(town - town_again) < np.linalg.norm(town - water_again)


def test_word_vectors_stand_in_for_attributes(tmp_path, class_folders):
    names = sorted(path.name for path in class_folders.iterdir())
    vectors = load_encoder("clip").encode_texts(names)[:, :20]
    rows = [
        " ".join([name.replace(" ", "_"), *map(str, row)]) for name, row in zip(names, vectors, strict=True)
    ]
    (tmp_path / "words.txt").write_text("\n".join(["6 20", *rows]))
    train_dsva(class_folders, tmp_path / "run", embeddings=tmp_path / "words.txt", **SMALL)
    assert len(Run.open(tmp_path / "run").attributes) == 20

    (tmp_path / "words.txt").write_text("\n".join(rows[:-1]))
    with pytest.raises(InputError, match=r"no row for 1 class.*water"):
        train_dsva(class_folders, tmp_path / "other", embeddings=tmp_path / "words.txt")


def test_the_benchmark_reports_every_method_on_classes_it_did_not_train_on(class_folders):
    report = benchmark_zsl(class_folders, unseen=2, seeds=2, **SMALL)
    results = {row["method"]: row["accuracy"] for row in report["results"]}
    assert list(results) == ["zero-shot", "probe-centroid", "probes+lc-tim", "dsva", "dsva+lc-tim"]
    assert min(results["dsva"], results["probe-centroid"]) > 75
    assert report["splits"][0]["unseen"] != report["splits"][1]["unseen"]


def test_fine_tuning_improves_retrieval_and_the_model_maps(tmp_path, class_folders, examples):
    # Arbitrary words, which CLIP cannot match to these images until it is tuned.
    words = dict(
        zip(
            sorted(class_folders.iterdir()),
            ["piano", "otter", "kettle", "sonnet", "tuba", "yak"],
            strict=True,
        )
    )
    rows = [
        f"{file},a {word},{'test' if file.stem in '67' else 'train'}"
        for folder, word in words.items()
        for file in sorted(folder.iterdir())
    ]
    (tmp_path / "captions.csv").write_text("\n".join(["image,caption,split", *rows]))
    result = train_clip(
        tmp_path / "captions.csv", tmp_path / "tuned", epochs=15, batch_size=12, learning_rate=2e-4
    )
    before, after = (result["recall"][when]["image_to_text@1"] for when in ("before", "after"))
    assert (result["train_images"], result["test_images"]) == (36, 12) and after > before + 25

    options = {
        "model": tmp_path / "tuned",
        "precision": "fp32",
        "chip_size": 224,
        "output": tmp_path / "a.tif",
    }
    (made,) = rsgeo.map_scene(examples / "itaipu.tif", ["a yak", "a piano"], **options).maps
    assert rsgeo.read_map(made.paths.classes).settings["model"] == str(tmp_path / "tuned")
