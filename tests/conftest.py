import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")
# A shell makes its background jobs ignore Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)

SLOW = {
    *("benchmarks", "datasets", "dsva", "encoders", "mapping", "objects", "qgis_plugin", "stored"),
    *("test_corrections", "test_deliveries", "test_maps", "test_published", "test_references"),
    *("test_report", "test_sampling", "test_torchgeo", "test_zones"),
}
"""Folders and files whose tests load a model, import TorchGeo, start a program or take long."""


def pytest_ignore_collect(collection_path, config):
    """The quick tier does not even import them."""
    return (config.getoption("markexpr") == "not slow" and collection_path.stem in SLOW) or None


@pytest.fixture(scope="session")
def data():
    """The evaluation data, which is not part of the repository."""
    if not os.environ.get("RSGEO_TEST_DATA"):
        pytest.skip("RSGEO_TEST_DATA does not name the folder of evaluation data")
    return Path(os.environ["RSGEO_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """Keep tests out of the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RSGEO_FEATURE_CACHE", str(tmp_path_factory.mktemp("features")))
        yield
