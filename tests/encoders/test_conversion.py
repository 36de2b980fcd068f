"""Preparing a model for the CPU: the check against fp32, and the files that result."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rsgeo.core.errors import ModelError
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.onnx import graphs, store

READOUT = Readout(64, tokens=(2,), aligned=True)


def encode(folder, images, precision="auto"):
    return load_encoder(folder, precision=precision, device="cpu").encode_images(images, READOUT)["aligned"]


@pytest.fixture
def conversions(caplog):
    caplog.set_level("INFO", "rsgeo")
    return lambda: caplog.text.count("Preparing the model")


@given(arrays(np.float32, (6, 3), elements=st.floats(-100, 100, width=32)))
def test_no_pair_of_weights_can_overflow_16_bits(weight):
    levels, scales = graphs.quantise(weight)
    pairs = levels.astype(int).reshape(3, 2, 3)
    assert 255 * np.maximum(pairs, 0).sum(1).max() < 2**15
    assert 255 * np.minimum(pairs, 0).sum(1).min() >= -(2**15)
    assert (np.abs(levels * scales - weight) <= 0.501 * scales).all()


@pytest.mark.parametrize("spoil", [lambda w, s: (w * np.int8(2), s / 2), lambda w, s: (w, s * np.nan)])
def test_int8_that_gives_garbage_is_caught_and_fp32_used(tiny, chips, monkeypatch, caplog, spoil):
    quantise = graphs.quantise
    monkeypatch.setattr(graphs, "quantise", lambda weight: spoil(*quantise(weight)))
    np.testing.assert_allclose(encode(tiny, chips), encode(tiny, chips, "fp32"), atol=1e-4)
    assert "runs in fp32 instead" in caplog.text
    assert load_encoder(tiny, device="cpu").precision == "fp32"


def test_a_model_whose_first_block_cannot_be_rounded_keeps_int8_for_the_rest(tiny, chips, monkeypatch):
    quantise, calls = graphs.quantise, itertools.count()
    monkeypatch.setattr(graphs, "quantise", lambda weight: quantise(weight * (1 if next(calls) >= 6 else -9)))
    assert (encode(tiny, chips) * encode(tiny, chips, "fp32")).sum(-1).min() > 0.99
    assert load_encoder(tiny, device="cpu").precision == "int8"


def test_a_conversion_that_is_wrong_in_fp32_too_is_never_stored(tiny, chips, model_cache, monkeypatch):
    monkeypatch.setattr(graphs.Graph, "attention", lambda self, block, query, *rest: query)
    with pytest.raises(ModelError, match="precision` to fp32"):
        encode(tiny, chips)
    assert not list(model_cache.rglob("*.onnx"))


def test_runs_that_start_together_convert_once(tiny, chips, conversions):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: encode(tiny, chips), range(3))
    assert all(np.array_equal(first, other) for other in [*others, encode(tiny, chips)])
    assert conversions() == 1


def test_another_processor_checks_for_itself(tiny, chips, conversions, monkeypatch):
    encode(tiny, chips)
    monkeypatch.setattr(store, "_processor", lambda: "another")
    encode(tiny, chips)
    assert conversions() == 2


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x40
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("block2.onnx", flip_a_byte),
        ("stem.onnx", lambda path: path.unlink()),
        ("manifest.json", lambda path: path.unlink()),  # as a killed conversion leaves it
        ("manifest.json", lambda path: path.write_text("[]")),
        ("cards/*.json", lambda path: path.write_text("")),
        ("cards/*.json", lambda path: path.write_text(json.dumps({"depth": 1}))),
    ],
)
def test_a_damaged_prepared_model_is_made_again(tiny, chips, model_cache, pattern, damage):
    expected = encode(tiny, chips)
    (path,) = model_cache.rglob(pattern)
    whole = path.read_bytes()
    damage(path)
    np.testing.assert_array_equal(encode(tiny, chips), expected)
    assert path.read_bytes() == whole


def test_an_unusable_model_cache_names_the_setting(tiny, model_cache):
    model_cache.touch()
    with pytest.raises(ModelError, match="set RSGEO_MODEL_CACHE"):
        load_encoder(tiny, device="cpu").prepare()
