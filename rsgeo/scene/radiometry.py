"""From a scene's stored values to calibrated and stretched ones, whatever their gain and offset."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsgeo.scene.delivery import Delivery
from rsgeo.scene.imputation import Imputer
from rsgeo.scene.sensors.catalog import (
    BASELINE,
    FIRST_RAISED_BASELINE,
    FIRST_RAISED_DAY,
    HARMONISED,
    SENTINEL_OFFSET,
    SENTINEL_SCALE,
)
from rsgeo.scene.stack import Stack
from rsgeo.scene.stretch import picture_white, robust_range

logger = logging.getLogger(__name__)

_DARK = 0.06  # water, plants and shadow reflect less than this in at least two bands
_MOST_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """From a scene's stored values to its `unit`: `value * scale + offset` for each band."""

    unit: str  # "reflectance", "counts", "8-bit" or "embedding"
    scale: np.ndarray
    offset: np.ndarray

    def apply(self, sample: np.ndarray) -> np.ndarray:
        return sample * self.scale[:, None] + self.offset[:, None]


@dataclass(frozen=True, eq=False)
class Stretch:
    """From calibrated values to a block's bands, `(value - low) / (high - low)`, and to its colours."""

    unit: str
    low: np.ndarray
    high: np.ndarray
    shown: np.ndarray  # [3,2]: the red, green and blue that become 0 and 255
    axes: np.ndarray | None = None  # [3,B]: for an embedding, the mixtures of bands that are shown

    def to_dict(self) -> dict[str, Any]:
        known = {key: value for key, value in vars(self).items() if value is not None}
        return {key: value if key == "unit" else value.tolist() for key, value in known.items()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Stretch:
        arrays = {
            key: np.array(saved[key], float) for key in ("low", "high", "shown", "axes") if key in saved
        }
        return cls(saved["unit"], **arrays)

    def fits(self, count: int) -> bool:
        """Whether it is a usable stretch for so many bands."""
        shapes = self.low.shape == self.high.shape == (count,) and self.shown.shape == (3, 2)
        if not shapes or not (self.axes is None or self.axes.shape == (3, count)):
            return False
        ranges = np.append(self.high - self.low, np.diff(self.shown))
        return bool(np.isfinite(ranges).all() and (ranges > 0).all())


@dataclass(frozen=True, eq=False)
class Radiometry:
    """All that turns a scene's stored values into a block's. The imputer works on stretched values."""

    calibration: Calibration
    stretch: Stretch
    imputer: Imputer

    def stored(self, values: np.ndarray, bands: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Calibrated values [..., B] of some bands as the file stores them."""
        return (values - self.calibration.offset[bands]) / self.calibration.scale[bands]

    def arranged(self, order: list[int], rgb: list[int] | None) -> Radiometry:
        """For the bands in another order. `rgb` are places in it, if other bands are to be shown."""
        old, own = self.stretch, self.calibration
        low, high, axes = old.low[order], old.high[order], None if old.axes is None else old.axes[:, order]
        shown = old.shown if rgb is None or axes is not None else np.transpose([low, high])[rgb]
        calibration = Calibration(own.unit, own.scale[order], own.offset[order])
        return Radiometry(
            calibration, Stretch(old.unit, low, high, shown, axes), self.imputer.arranged(order)
        )

    def restretched(self, stretch: Stretch) -> Radiometry:
        old, span = self.stretch, stretch.high - stretch.low
        imputer = self.imputer.rescaled((old.high - old.low) / span, (old.low - stretch.low) / span)
        return Radiometry(self.calibration, stretch, imputer)


def calibrate(stack: Stack, delivery: Delivery, sample: np.ndarray) -> Calibration:
    """From the product's metadata and the file's tags, and failing those from its name and its pixels."""
    tagged = Calibration(stack.kind, *stack.calibration)
    if stack.kind == "embedding":
        return tagged
    values = tagged.apply(sample[:, ::4])
    if stack.photo or np.nanpercentile(values, 90) > 2:
        tagged = replace(tagged, unit="8-bit" if stack.bands[0].dtype == "uint8" else "counts")
    if stack.sensor != "Sentinel-2" or tagged.unit == "8-bit":
        return tagged
    stated = delivery.calibrated or tagged.offset.any()
    if tagged.unit == "counts":
        tagged = Calibration("reflectance", tagged.scale * SENTINEL_SCALE, tagged.offset * SENTINEL_SCALE)
    if stated or not _is_raised(delivery, tagged.apply(sample[:, ::4])):
        return tagged
    logger.debug("%s carries Sentinel-2's +1000 offset, which is taken off.", delivery.source)
    return replace(tagged, offset=tagged.offset - SENTINEL_OFFSET)


def _is_raised(delivery: Delivery, values: np.ndarray) -> bool:
    """Whether the values [B,N] of a Sentinel-2 scene without its metadata file hold the offset."""
    names = f"{delivery.product}/{delivery.folders}"
    baseline = BASELINE.search(names)
    if HARMONISED.search(delivery.product) or (
        baseline and int(baseline[1] + baseline[2]) < FIRST_RAISED_BASELINE
    ):
        return False
    darkest, next_darkest = np.sort(values, axis=0)[[0, min(len(values) - 1, 1)]]
    # Dark ground goes a little below the offset. Far below it, an exporter has already taken it off.
    if np.nanpercentile(darkest, 25 if baseline else 1) < 0.75 * SENTINEL_OFFSET:
        return False
    # ESA's own band files of earlier days were processed again, with the offset.
    early = delivery.date and delivery.date < FIRST_RAISED_DAY and not delivery.numbered
    # Bright ground has no low values either, but nor do its darkest pixels lie just above the offset.
    return bool(baseline or (not early and np.nanpercentile(next_darkest, 1) < SENTINEL_OFFSET + _DARK))


def fit_radiometry(stack: Stack, calibration: Calibration, sample: np.ndarray) -> Radiometry:
    """The stretch that suits a sample [B, N] of a scene's stored values."""
    values = calibration.apply(sample[:, :: sample.size // _MOST_VALUES + 1])
    rgb, unit = list(stack.rgb), calibration.unit
    if unit == "embedding":
        stretch = _standardising(values)
    else:
        white = picture_white(values[rgb]) if len(values) <= 4 and not stack.sensor else None
        low, high = robust_range(values, stack.rgb, picture=white is not None)
        shown = np.transpose([low, high])[rgb] if white is None else np.array([[0.0, white]] * 3)
        stretch = Stretch(unit, low, high, shown)
    low, span = stretch.low[:, None], (stretch.high - stretch.low)[:, None]
    return Radiometry(calibration, stretch, Imputer.fit((values - low) / span))


def _standardising(sample: np.ndarray) -> Stretch:
    """Mean 0 and deviation 1 for each axis of an embedding, shown by its first three principal components."""
    known = np.ma.masked_invalid(sample)
    mean, deviation = known.mean(axis=1).filled(0), known.std(axis=1).filled(0)
    deviation[deviation == 0] = 1
    scaled = np.nan_to_num((sample - mean[:, None]) / deviation[:, None])
    variances, axes = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
    axes = axes[:, :-4:-1].T
    axes *= np.sign(axes.sum(axis=1, keepdims=True) + 1e-12)  # an eigenvector's sign is arbitrary
    reach = 2.5 * np.sqrt(np.maximum(variances[:-4:-1], 1e-12))
    return Stretch("embedding", mean, mean + deviation, np.transpose([-reach, reach]), axes)
