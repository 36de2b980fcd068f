"""The range of values that each band is scaled by, from a sample of the scene."""

import numpy as np

_PERCENTILES = (1, 99)
_THIN_CLOUD = 2  # the darker half of all brightness holds this much more thin cloud than a fifth of it
_JUDGED_PIXELS = 100_000
_WHITE = 0.1  # how far the scaled red, green and blue of a cloud differ, for its brightness
_DIMMEST_WHITE, _LEAST_CONTRAST = 100, 64  # of 255; anything duller is a measurement, not a picture


def robust_range(
    values: np.ndarray, rgb: tuple[int, ...], picture: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Low and high for each band of `values` [B,N]: the 1st and 99th percentiles, of the land if need be."""
    low, high = _percentiles(values)
    whole = values[:, ~np.isnan(values[list(rgb)]).any(axis=0)]
    if whole.shape[1] >= 1000:
        whole = whole[:, :: whole.shape[1] // _JUDGED_PIXELS + 1]
        bands = whole[[*rgb, *range(0, len(whole), len(whole) // 16 + 1)]]  # the colours, then up to 16
        # The whites of a well-exposed picture are sand or roofs, or cloud that its maker allowed for.
        if not picture and (ground := _under_cloud(bands)) is not None:
            low, high = _percentiles(whole[:, ground])
        elif (land := _beside_water(bands)) is not None:
            # These are only the pixels least like water, so their tails are cut further in.
            land_low, land_high = _percentiles(whole[:, land], (5, 95))
            low, high = np.fmin(low, land_low), np.fmax(high, land_high)
    # A band that is nearly constant is scaled by its extremes, and a constant one shows as mid-grey.
    flat = ~(high > low)
    low[flat], high[flat] = _percentiles(values[flat], (0, 100))
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    margin = np.where(high > low, 0, np.maximum(np.abs(low), 1))
    return low - margin, high + margin


def picture_white(colours: np.ndarray) -> float | None:
    """The value of white if `colours` [3,N] are a well-exposed 8-bit picture, in whatever type it is stored.

    Such a picture was balanced for the eye, and stretching its bands one by one would tint it.
    """
    known = colours[~np.isnan(colours)]
    for white in (1, 65535, 255):
        levels = known * (255 / white)
        if known.size and np.allclose(levels, np.rint(levels).clip(0, 255), rtol=0, atol=1e-3):
            dark, bright = np.percentile(levels, (0.1, 99.9))
            return white if bright >= _DIMMEST_WHITE and bright - dark >= _LEAST_CONTRAST else None
    return None


def _percentiles(values: np.ndarray, at: tuple[float, ...] = _PERCENTILES) -> np.ndarray:
    known = (band[~np.isnan(band)] for band in values)
    ranges = [np.percentile(band, at) if band.size else [np.nan] * len(at) for band in known]
    return np.array(ranges, float).reshape(-1, len(at)).T.copy()


def _scaled(colours: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (colours - low[:, None]) / np.where(high > low, high - low, np.inf)[:, None]


def _is_white(scaled: np.ndarray) -> bool:
    return bool(np.median(np.ptp(scaled, axis=0) / np.maximum(scaled.mean(axis=0), 1e-6)) < _WHITE)


def _under_cloud(values: np.ndarray) -> np.ndarray | None:
    """The ground, if cloud or snow sets the range and would leave the ground dark."""
    colours, bands = np.split(_scaled(values, *_percentiles(values, (1, 99.5))), [3])
    whiteness = colours.min(axis=0)
    thick = whiteness > 0.7
    thin = min(np.mean((whiteness > low) & (whiteness <= low + 0.2)) for low in (0.3, 0.5))
    if not thick.any() or not _is_white(colours[:, thick]):
        return None
    # Cloud is bright in every band. Quarries and roofs are darker than plants in the near infrared.
    levels = np.median(np.nan_to_num(bands[:, thick], nan=1), axis=1)
    if np.percentile(levels, 25) < 0.6 and thick.mean() < 0.15:
        return None
    # Thin cloud takes every brightness, so some of it is among the darker half too.
    share = np.mean(whiteness <= 0.5)
    ground = whiteness <= np.quantile(whiteness, max(share - _THIN_CLOUD * thin, share / 2))
    upper, top = np.percentile(colours.mean(axis=0)[ground], (75, 95))
    dark = upper < 0.13 and np.mean(whiteness < 0.2) > max(2 * thin, 0.55 * share)
    apart = thin < min(0.4 * thick.mean(), 0.08) and thick.mean() < 0.5 and top < 0.45
    # Water beside bright land is dark too, but has nothing in it to bring out.
    varied = np.ptp(_percentiles(bands[:, ground], (25, 75)), axis=0) > 0.015
    return ground if share > 0.02 and (dark or apart) and varied.any() else None


def _beside_water(values: np.ndarray) -> np.ndarray | None:
    """The land, if so much featureless water sets the range that the land would be burnt out."""
    low, middle, high = _percentiles(values, (1, 50, 99))
    colours = _scaled(values[:3], middle[:3], (middle + high - low)[:3])
    distance = np.abs(colours).max(axis=0)
    land = distance > 6 * np.median(distance)
    if not 0.002 < land.mean() < 0.3:
        return None
    scaled = _scaled(values, low, np.fmax(high, _percentiles(values[:, land])[1]))
    # Forest is as even as water to the eye, but not in the near infrared.
    spread = np.ptp(_percentiles(scaled[:, ~land], (25, 75)), axis=0)
    even = spread[:3].mean() < 0.04 and not (spread > 0.1).any()
    return land if even and not _is_white(scaled[:3, land]) else None
