"""The real loading code, on small copies of each layout. Nothing is downloaded."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from torchgeo import datasets as torchgeo_datasets

from rsgeo import InputError
from rsgeo.datasets.catalogue import CATALOGUE
from rsgeo.datasets.images import open_dataset, open_datasets, read_rgb


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def write_classes(folder, names, suffix=".jpg"):
    """Two images a class, whose grey level tells the class."""
    for level, name in enumerate(names):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(2):
            Image.new("RGB", (8, 6), (5 * level,) * 3).save(folder / name / f"{number}{suffix}")


def class_folders(name, first):
    return [first, *(f"z{number:02}" for number in range(CATALOGUE[name].classes - 1))]


def assert_whole(dataset, name, prompt):
    assert dataset.class_names[0] == prompt
    assert np.bincount(dataset.labels).tolist() == [2] * CATALOGUE[name].classes
    levels = [read_rgb(file)[0, 0, 0] for file in dataset.files]
    np.testing.assert_allclose(levels, 5 * dataset.labels, atol=1)


@pytest.mark.parametrize(
    ("name", "inside", "first", "prompt"),
    [
        ("aid", "data", "BareLand", "bare land"),
        ("mlrsnet", "Images", "harbor&port", "harbor or port"),
        ("rsicb128", "RSI-CB128", "transportation/parkinglot", "parking lot"),
        ("patternnet", torchgeo_datasets.PatternNet.directory, "oil_well", "oil well"),
        ("resisc45", torchgeo_datasets.RESISC45.directory, "sea_ice", "sea ice"),
        ("ucmerced", torchgeo_datasets.UCMerced.base_dir, "golfcourse", "golf course"),
    ],
)
def test_sets_of_class_folders(tmp_path, name, inside, first, prompt):
    write_classes(tmp_path / name / inside, class_folders(name, first), ".tif")
    assert_whole(open_dataset(name.upper(), tmp_path), name, prompt)


def test_torchgeo_unpacks_its_archive(tmp_path, monkeypatch):
    source = torchgeo_datasets.PatternNet
    monkeypatch.setattr(source, "url", (tmp_path / "nowhere").as_uri())
    write_classes(tmp_path / "packed" / source.directory, class_folders("patternnet", "beach"))
    shutil.make_archive(tmp_path / "patternnet" / Path(source.filename).stem, "zip", tmp_path / "packed")
    assert_whole(open_dataset("PatternNet", tmp_path), "patternnet", "beach")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_eurosat_reflectances_become_rgb(tmp_path):
    bands = np.zeros((13, 4, 4), "uint16")
    bands[[3, 2, 1]] = np.reshape([9000, 1100, 550], (3, 1, 1))
    for name in class_folders("eurosat", "SeaLake"):
        folder = tmp_path / "eurosat" / torchgeo_datasets.EuroSAT.base_dir / name
        folder.mkdir(parents=True)
        with rasterio.open(folder / "1.tif", "w", width=4, height=4, count=13, dtype="uint16") as raster:
            raster.write(bands)
    dataset = open_dataset("eurosat", tmp_path)
    assert dataset.class_names[0] == "sea or lake"
    assert read_rgb(dataset.files[0])[0, 0].tolist() == [255, 102, 51]


@pytest.mark.parametrize("name", ["optimal31", "rsc11", "rsicb256", "whurs19"])
def test_sets_of_parquet_files(tmp_path, name):
    import pyarrow.parquet

    column, names = CATALOGUE[name].label_column, class_folders(name, "dense forest")[::-1]
    rows = []
    for label in range(len(names)):
        Image.new("RGB", (8, 8), (5 * (len(names) - 1 - label),) * 3).save(image := BytesIO(), "png")
        rows.append({"image": {"bytes": image.getvalue(), "path": None}, column: label})
    features = {"info": {"features": {column: {"names": names, "_type": "ClassLabel"}}}}
    table = pyarrow.Table.from_pylist(rows, metadata={"huggingface": json.dumps(features)})
    (tmp_path / name / "data").mkdir(parents=True)
    for shard in range(2):
        pyarrow.parquet.write_table(table, tmp_path / name / "data" / f"train-{shard}.parquet")
    for _ in range(2):
        assert_whole(open_dataset(name, tmp_path), name, "dense forest")


def test_a_cut_parquet_file_is_named_and_leaves_nothing(tmp_path):
    (tmp_path / "rsc11").mkdir()
    (tmp_path / "rsc11" / "train.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"train\.parquet.*download it again"):
        open_dataset("rsc11", tmp_path)
    assert [path.name for path in (tmp_path / "rsc11").iterdir()] == ["train.parquet"]


@pytest.mark.parametrize(
    ("name", "where"), [("mlrsnet", "mendeley"), ("WHU-RS19", "jonathan-roberts1/WHU-RS19")]
)
def test_a_set_that_cannot_be_had_says_what_to_fetch_and_where_to_put_it(tmp_path, name, where):
    with pytest.raises(InputError, match=where) as caught:
        open_dataset(name, tmp_path)
    assert str(tmp_path) in str(caught.value)


def test_a_set_with_classes_missing_is_refused(tmp_path):
    write_classes(tmp_path / "aid", ["Beach", "Park"])
    with pytest.raises(InputError, match="has 2 classes, but AID has 30"):
        open_dataset("aid", tmp_path)


def test_a_folder_as_people_keep_it(tmp_path):
    write_classes(tmp_path / "train", ["Forêt", "open_water"], ".JPG")
    write_classes(tmp_path / "test", ["forêt", "OpenWater"], ".png")
    write_classes(tmp_path, ["__MACOSX", ".ipynb_checkpoints"])
    (tmp_path / "train" / "Forêt" / "._0.JPG").write_bytes(b"resource fork")
    (tmp_path / "train" / "Forêt" / "Thumbs.db").write_bytes(b"")
    (tmp_path / "train" / "loop").symlink_to(tmp_path)
    Image.new("L", (8, 8)).save(tmp_path / "overview.png")
    dataset = open_dataset(tmp_path)
    assert dataset.class_names == ["forêt", "open water"]
    assert dataset.labels.tolist() == [0] * 4 + [1] * 4


def test_several_sets_pool_their_classes_by_name(tmp_path):
    write_classes(tmp_path / "one", ["Forest", "River"])
    write_classes(tmp_path / "two", ["beach", "forest"])
    dataset = open_datasets([tmp_path / "one", tmp_path / "two"])
    assert dataset.class_names == ["beach", "forest", "river"]
    assert [dataset.class_names[k] for k in dataset.labels] == [f.parent.name.lower() for f in dataset.files]


def test_bad_folders_and_images_are_named(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a known data set"):
        open_dataset(tmp_path / "eurosat")
    with pytest.raises(InputError, match="at least two classes"):
        open_dataset(tmp_path)
    write_classes(tmp_path, ["a", "b"], ".png")
    (tmp_path / "a" / "0.png").write_bytes(b"not an image")
    Image.new("I;16", (8, 8)).save(tmp_path / "a" / "1.png")
    for index in range(2):
        with pytest.raises(InputError, match=rf"Cannot read .*{index}\.png"):
            read_rgb(open_dataset(tmp_path).files[index])


def test_a_torchgeo_dataset_gives_its_own_split_with_the_catalogues_words(tmp_path):
    source = torchgeo_datasets.UCMerced
    write_classes(tmp_path / source.base_dir, ["golfcourse", "river"], ".tif")
    for split, name in source.split_filenames.items():
        (tmp_path / name).write_text("1.tif" if split == "test" else "0.tif")
    dataset = open_datasets(source(tmp_path, split="test"))
    assert dataset.class_names == ["golf course", "river"]
    assert [(file.name, read_rgb(file)[0, 0, 0]) for file in dataset.files] == [("1.tif", 0), ("1.tif", 5)]
