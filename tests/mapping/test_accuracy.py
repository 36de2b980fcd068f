"""Holds each evaluation scene's accuracy, and what further labels add."""

import numpy as np
import pytest

from tests.measure.accuracy import habit_gains, mean_score
from tests.measure.sites import Site

# Overall accuracy and mean IoU with 4 points a class, then overall accuracy from the names alone.
MEASURED = {
    "dubai": (88.6, 73.6, 88.4),
    "havelland": (42.0, 23.9, 43.8),
    "hong-kong": (63.0, 29.6, 62.6),
    "houston": (69.5, 56.0, 65.2),
    "indian-pines": (52.0, 42.1, 7.5),
    "potsdam": (89.5, 74.4, 88.6),
    "raleigh": (66.0, 35.0, 55.8),
    "strzegom-20210619": (94.8, 66.9, 56.4),
    "strzegom-20220719": (91.4, 68.3, 69.1),
    "zurich": (83.3, 69.3, 80.9),
}
SLACK = 2.5
"""Another CPU rounds the models differently, which moves a scene by a point or so."""


@pytest.fixture(scope="module", params=MEASURED)
def site(request, data):
    return Site(data / "scenes" / request.param)


def test_a_scene_keeps_its_accuracy(site):
    found = [*mean_score(site, draws=3), site.score(site.map())[0]]
    assert (np.subtract(found, MEASURED[site.name]) > [-SLACK, -SLACK, -2 * SLACK]).all(), found


def test_no_way_of_adding_true_labels_harms_the_scenes(data):
    """On average, since on one scene a rare class can swing the mean IoU by ten points."""
    gains = [habit_gains(Site(data / "scenes" / name), draws=2)[1:] for name in MEASURED]
    assert (np.mean(gains, 0) > [-1.5, -1.5, -1.5, 0, 0]).all(), np.mean(gains, 0)
