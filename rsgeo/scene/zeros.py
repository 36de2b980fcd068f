"""Tell an untagged fill, which is most often 0, from a measurement.

A measured 0, as in the infrared over water, fades into values just above it. A missing one, as along an
edge that only some bands reach, lies right beside ordinary values. One scene may hold both, so each
pattern of bands that are 0 together is judged on its own.
"""

from dataclasses import dataclass

import numpy as np

from rsgeo.core.arrays import pattern_keys

_ABRUPT = 2.5  # the step up from 0, over the next step
_FEWEST = 20  # pixels on a shore, to judge a pattern by
_MOST = 400  # taken from a tile in each direction
_USUAL_FILLS = (-9998, -999, -128, -99, 255, 999, 9999, 32767, 65535, 99999)

Shores = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For pixels beside the end of some zeros: their pattern [B,N], the step up [N] and the next step [N]."""


def shores(values: np.ndarray, present: np.ndarray, valid: np.ndarray) -> list[Shores]:
    """Where the zeros of some bands of a tile [B,H,W] end, in each of four directions."""
    if values.all():
        return []
    zero = (values == 0) & present
    partial = valid & zero.any(axis=0) & ~zero.all(axis=0)
    found = []
    for turns in range(4 if partial.any() else 0):
        level, empty, here, seen = (np.rot90(one, turns, (-2, -1)) for one in (values, zero, partial, valid))
        ends = here[:-3] & seen[1:-2] & seen[3:] & ~(empty[:, :-3] & empty[:, 1:-2]).any(axis=0)
        rows, cols = (axis[:: np.count_nonzero(ends) // _MOST + 1] for axis in np.nonzero(ends))
        pattern = empty[:, rows, cols]
        # Two pixels on, since a coarser band repeats each value.
        first, second = (np.where(pattern, level[:, rows + i, cols], 0).astype(float) for i in (1, 3))
        found.append((pattern, np.abs(first).sum(axis=0), np.abs(second - first).sum(axis=0)))
    return found


@dataclass(frozen=True)
class Zeros:
    """The bands in which 0 means missing, except in the patterns that were seen to be measured."""

    bands: np.ndarray
    measured: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, edges: list[Shores]) -> Zeros | None:
        """From a sample [B,N] of the scene and the shores of its tiles. None if every 0 is measured."""
        isolated = _isolated_zeros(sample)
        bands, measured = isolated.copy(), []
        if edges:
            patterns, step, next_step = (np.concatenate(part, axis=-1) for part in zip(*edges, strict=True))
            keys = pattern_keys(patterns)
            for key, first, count in zip(
                *np.unique(keys, return_index=True, return_counts=True), strict=True
            ):
                if count < _FEWEST:
                    continue
                if np.median(step[keys == key]) > _ABRUPT * np.median(next_step[keys == key]):
                    bands |= patterns[:, first]
                elif not isolated[patterns[:, first]].all():
                    measured.append(key)
        return cls(bands, np.array(measured, bytes)) if bands.any() else None

    def missing(self, values: np.ndarray) -> np.ndarray:
        """Which of `values` [B,...] are missing."""
        zero = values == 0
        partial = zero[self.bands].any(axis=0)
        if not self.bands.all():  # a pixel that is 0 in every band is then left to the collar
            partial &= ~zero.all(axis=0)
        patterns, missing = zero[:, partial], np.zeros_like(zero)
        missing[:, partial] = patterns & self.bands[:, None] & ~np.isin(pattern_keys(patterns), self.measured)
        return missing


def untagged_fills(sample: np.ndarray) -> list[float]:
    """The lowest and the highest value of a band [N] if each repeats far from all others, or else NaN."""
    levels, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    fills = [np.nan, np.nan]
    for end in (0, -1) if len(levels) > 2 else ():
        inner = (levels[1:-1] if len(levels) > 3 else np.delete(levels, end)).astype(
            float
        )  # both may be fills
        gap, spread, share = abs(levels[end] - inner[end]), np.ptp(inner), counts[end] / counts.sum()
        if levels[end] in _USUAL_FILLS:
            apart = gap > max(spread / 4, 5 * np.median(np.diff(inner)))
        else:  # classes may be numbered anyhow, and heights above the ground are 0 on much of it
            apart = gap > 2 * spread and len(inner) > _FEWEST and (levels[end] != 0 or share < 0.25)
        fills[end] = levels[end] if apart and counts[end] > 1 else np.nan
    return fills


def _isolated_zeros(sample: np.ndarray) -> np.ndarray:
    """The bands with many zeros and next to no values just above zero."""
    lit = sample[:, (sample > 0).any(axis=0)]
    gaps = np.zeros(len(sample), bool)
    for i in np.flatnonzero((lit == 0).sum(axis=1) > 0.001 * lit.shape[1]):
        band = lit[i]
        if len(levels := np.unique(band[band > 0])) > 10:
            dark = max(0.01 * np.nanpercentile(band, 99), 4 * np.diff(levels).min())
            gaps[i] = 50 * np.sum((band != 0) & (band < dark)) < np.sum(band == 0)
    return gaps
