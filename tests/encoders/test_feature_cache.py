import os
import pickle
import shutil
import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.errors import InputError
from rsgeo.encoders import FeatureCache
from rsgeo.encoders.storage import digest


def features(value, length=250):
    return {"x": np.full(length, value, np.float32)}


def size(cache):
    return sum(entry.size for entry in cache.entries())


def test_features_are_computed_once_and_come_back_as_they_were(tmp_path):
    stored = {"strided": np.arange(12, dtype=np.float16).reshape(3, 4).T, "none": np.zeros((0, 5))}
    FeatureCache(tmp_path).fetch(["key"], lambda: stored)
    found = FeatureCache(tmp_path).fetch(["key"], lambda: pytest.fail("computed again"))
    for name, value in stored.items():
        np.testing.assert_array_equal(found[name], value, strict=True)


def test_keys_differ_by_pixel_shape_type_and_boundary():
    pixels = np.zeros((4, 6), np.uint8)
    edited = pixels.copy()
    edited[3, 5] = 1
    keys = [[pixels], [edited], [pixels.T], [pixels.view(np.int8)], ["ab", "c"], ["a", "bc"], [b"ab", "c"]]
    assert len({digest(key) for key in keys}) == len(keys)
    assert digest([np.asfortranarray(edited)]) == digest([edited])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3000)), max_size=30))
def test_the_cache_never_outgrows_its_limit(tmp_path_factory, puts):
    cache = FeatureCache(tmp_path_factory.mktemp("cache"), limit=10_000)
    for key, length in puts:
        cache.put([str(key)], features(key, length))
        assert size(cache) <= cache.limit
        if length < 2400:
            assert len(cache.get([str(key)])["x"]) == length


def test_the_least_recently_used_goes_first(tmp_path):
    cache = FeatureCache(tmp_path, limit=4000)
    for key in "abc":
        cache.put([key], features(0))
        for entry in cache.entries():
            os.utime(entry.path, (entry.used - 10, entry.used - 10))
    cache.get(["a"])
    cache.put(["d"], features(0))
    assert [key for key in "abcd" if cache.get([key])] == ["a", "c", "d"]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-7], lambda b: b[:-1] + b"!"])
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    cache = FeatureCache(tmp_path)
    cache.put(["key"], features(1))
    (entry,) = cache.entries()
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    (tmp_path / "rsgeo-features.size").write_text("damaged too")
    assert cache.fetch(["key"], lambda: features(2))["x"][-1] == 2
    assert cache.get(["key"])["x"][-1] == 2


def test_what_a_killed_run_left_is_swept_but_other_files_stay(tmp_path):
    abandoned = tmp_path / f"{'0' * 32}.rsgeo-features.{'1' * 32}.part"
    foreign = tmp_path / "mine.rsgeo-features"
    for path in (abandoned, foreign):
        path.write_bytes(bytes(9000))
        os.utime(path, (0, 0))
    cache = FeatureCache(tmp_path, limit=2000)
    cache.put(["key"], features(1))
    assert not abandoned.exists()
    assert len(cache.clear()) == 1
    assert foreign.exists()


def test_two_processes_share_a_small_cache(tmp_path):
    script = """
import sys, numpy
from rsgeo.encoders import FeatureCache
cache = FeatureCache(sys.argv[1], limit=100_000)
for key in numpy.random.default_rng(int(sys.argv[2])).integers(0, 30, 600):
    found = cache.fetch([str(key)], lambda: {"x": numpy.full(1000, key)})
    assert found["x"].tolist() == [key] * 1000
"""
    runs = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path, seed], stderr=subprocess.PIPE)
        for seed in "01"
    ]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [(b"", 0)] * 2
    assert 0 < size(FeatureCache(tmp_path)) <= 100_000


def test_an_unusable_folder_warns_once_and_the_run_goes_on(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = FeatureCache(tmp_path / "file" / "cache")
    assert [cache.fetch([key], lambda: features(1))["x"][0] for key in "ab"] == [1, 1]
    assert caplog.text.count("Set RSGEO_FEATURE_CACHE") == 1


def test_a_nearly_full_disk_is_left_for_the_map(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**8))
    FeatureCache(tmp_path).put(["key"], features(1))
    assert not list(tmp_path.iterdir())
    assert "nearly full" in caplog.text


@pytest.mark.parametrize(("text", "limit"), [("0.5", 5 * 10**8), (" 0 ", 0), ("", 20 * 10**9)])
def test_the_limit_comes_from_the_environment(monkeypatch, text, limit):
    monkeypatch.setenv("RSGEO_FEATURE_CACHE_GB", text)
    assert FeatureCache().limit == limit


@pytest.mark.parametrize("text", ["5GB", "0,5", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, text):
    monkeypatch.setenv("RSGEO_FEATURE_CACHE_GB", text)
    with pytest.raises(InputError, match="number of gigabytes"):
        FeatureCache()


def test_a_worker_on_another_system_uses_its_own_folder(tmp_path):
    cache = FeatureCache(tmp_path, 1000)
    assert b"pathlib" not in pickle.dumps(cache)
    assert pickle.loads(pickle.dumps(cache)).folder == tmp_path
    cache.folder = PureWindowsPath("C:/Users/me/features")
    arrived = pickle.loads(pickle.dumps(cache))
    assert (arrived.folder, arrived.limit) == (FeatureCache().folder, 1000)
