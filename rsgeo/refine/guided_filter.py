"""From the probabilities of cells to a class for each pixel, with the image as guide."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class GuidedFilter:
    """Around each cell, fits every class's probability as a linear function of the guide (He et al.).

    radius: of that neighbourhood, in cells. The filter reaches twice as far, and enlarging one cell more.
    flat: the guide's variance below which ground counts as even, so that classes are smoothed across it.
    """

    radius: int = 1
    flat: float = 0.03

    def classify(
        self, scores: np.ndarray, guide: np.ndarray, cover: np.ndarray, out: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's class index and confidence [H, W].

        `scores` [K, h, w] and `cover` [h, w], the valid share, are of cells. `guide` [A, H, W] is of pixels,
        and 0 where they are not valid. Classes take turns, so memory does not grow with their number.
        `out` [K, H, W] receives every class's probability in whole percent.
        """
        count, height, width = guide.shape
        coarse = [
            cv2.resize(axis, cover.shape[::-1], interpolation=cv2.INTER_AREA) / np.maximum(cover, 1e-6)
            for axis in guide
        ]
        box = (2 * self.radius + 1,) * 2
        share = 1 / np.maximum(cv2.blur(cover, box), 1e-6)

        def mean(values: np.ndarray) -> np.ndarray:
            return cv2.blur(values * cover, box) * share

        # Made uncorrelated around each cell (Gram-Schmidt), the guide's axes can be fitted one by one.
        centres = [mean(axis) for axis in coarse]
        covariance = {
            (i, j): mean(coarse[i] * coarse[j]) - centres[i] * centres[j] + np.float32(self.flat * (i == j))
            for i in range(count)
            for j in range(i, count)
        }
        factors = {}
        for i in range(count):
            covariance[i, i] = np.maximum(covariance[i, i], self.flat)
            for j in range(i + 1, count):
                factors[i, j] = covariance[i, j] / covariance[i, i]
                for k in range(j, count):
                    covariance[j, k] -= factors[i, j] * covariance[i, k]

        best, classes = np.full((height, width), -np.inf, np.float32), np.zeros((height, width), np.uint16)
        for index, score in enumerate(scores):
            if index and score.max() < 0.01 / len(scores):
                continue
            level = mean(score)
            slopes = [
                mean(axis * score) - centre * level for axis, centre in zip(coarse, centres, strict=True)
            ]
            for (i, j), factor in factors.items():
                slopes[j] -= factor * slopes[i]
            slopes = [slope / covariance[i, i] for i, slope in enumerate(slopes)]
            for (i, j), factor in reversed(factors.items()):
                slopes[i] -= factor * slopes[j]
            level -= sum(slope * centre for slope, centre in zip(slopes, centres, strict=True))
            fine = cv2.resize(mean(level), (width, height))
            for slope, axis in zip(slopes, guide, strict=True):
                cv2.accumulateProduct(cv2.resize(mean(slope), (width, height)), axis, fine)
            if out is not None:
                out[index] = np.rint(100 * fine.clip(0, 1))
            np.putmask(classes, fine > best, index)
            np.maximum(best, fine, out=best)
        return classes, best.clip(0, 1)
