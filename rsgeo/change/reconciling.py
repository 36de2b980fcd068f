"""Reconciles the maps of several dates, so that a pixel changes class where its imagery changed.

Each pixel gets the likeliest sequence of classes (Viterbi's algorithm). The maps give each date's
probabilities, and the alteration between two dates gives the odds that the class changed.
"""

import math

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.change.series import Series
from rsgeo.core.windows import grown, moved, slices
from rsgeo.features.alteration import Alteration
from rsgeo.job import Job

WINDOW_VALUES = 32_000_000
LEAST_PROBABILITY = 0.01
EVIDENCE, MOST_EVIDENCE = 4, 12
"""The log-odds of change for each unit of the log ratio: EVIDENCE * -log(1 - correlation²), up to a limit."""
OVERRULES_NAMES, OVERRULES_LABELS = 4, 1
"""The highest log-odds of change. Ground can look new and keep its class, which only labels tell."""
UNSEEN = -2
"""The log-odds of change where either date has a gap."""
CLOUD_METRES, FINEST_CLOUDY = 1000, 9
"""Ground that is white so far around is cloud. In finer pixels than these, it could be a roof."""


def reconcile(job: Job, series: Series) -> None:
    """Fill the series with the job's map of each date."""
    area, count = job.extents[0].window, len(series.legend)
    most = OVERRULES_LABELS if job.solution.used.any() or job.options.classifier else OVERRULES_NAMES
    for window in series.grid.windows(2 ** int(math.log2(WINDOW_VALUES / count / len(job.extents)) / 2)):
        percent = np.zeros((len(job.extents), count, window.height, window.width), np.uint8)
        for extent, own in zip(job.extents, percent, strict=True):
            for part in job.paint(extent, window, probabilities=True):
                own[:, *slices(part.window, window)] = part.probabilities * (part.valid & (part.classes > 0))
        best, place = percent.max(1), moved(window, area.row_off, area.col_off)
        odds = np.array([_log_odds(step, place, best[n : n + 2] / 100) for n, step in enumerate(job.steps)])
        classes = likeliest_sequence(percent, np.minimum(odds, most))
        sure = np.take_along_axis(percent, classes[:, None], 1)[:, 0]
        # A class that never changed is as sure as the dates make it together.
        together = sure.sum(0) // np.maximum((best > 0).sum(0), 1)
        sure = np.where((classes == classes[0]).all(0), np.maximum(sure, together), sure)
        series.write(window, (classes + 1) * (best > 0), sure, 100 / (1 + np.exp(odds.max(0))))


def likeliest_sequence(percent: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Classes [T, H, W] from probabilities [T, K, H, W] and the log-odds [T - 1, H, W] of each change."""
    scores = np.log(np.arange(256, dtype=np.float32) / 100 + LEAST_PROBABILITY)[percent]
    each = np.arange(percent.shape[1])[:, None, None]
    for earlier, later, bonus in zip(scores, scores[1:], odds, strict=False):
        leads = each == earlier.argmax(0)
        best_other = np.where(leads, np.where(leads, -np.inf, earlier).max(0), earlier.max(0))
        later += np.maximum(earlier, best_other + bonus)
    classes = [scores[-1].argmax(0)]
    for earlier, bonus in zip(scores[-2::-1], odds[::-1], strict=True):
        classes.append((earlier + bonus * (each != classes[-1])).argmax(0))
    return np.array(classes[::-1])


def _log_odds(step: Alteration | None, window: Window, confidence: np.ndarray) -> np.ndarray:
    """That the class changed, going by the imagery. `confidence` [2, H, W] is that of both dates' maps."""
    if step is None:
        return np.full(confidence.shape[1:], UNSEEN, np.float32)
    # Wide white ground is unmarked cloud, unless it is surely of a class, such as snow.
    clear = (np.maximum((1 - _white(step, window)) ** 4, 0.02) ** (1 - confidence)).prod(0)
    evidence = min(-EVIDENCE * np.log(1 - step.correlation**2), MOST_EVIDENCE)
    odds = evidence * np.log(np.maximum(step.ratio(window) * clear, 0.1))
    return np.nan_to_num(odds, nan=UNSEEN).astype(np.float32)


def _white(step: Alteration, window: Window) -> np.ndarray:
    """[2, H, W] the share of nearby ground that is white on that date only."""
    metres = step.before.grid.resolution or 1
    if metres < FINEST_CLOUDY:
        return np.zeros((2, 1, 1))
    reach = int(np.clip(CLOUD_METRES / metres, 10, 64))
    seen = grown(window, reach).intersection(step.before.grid.window)
    white = np.array([scene.read(seen).bands.min(0) > 1 for scene in (step.before, step.after)])
    shares = [cv2.blur(one.astype(np.float32), (2 * reach + 1,) * 2) for one in white & ~white[::-1]]
    return np.array(shares)[:, *slices(window, seen)]
