"""What a sample of pixels [B,N] shows about bands whose names do not say what they are.

Visible bands rise and fall together. Plants make the near infrared go its own way.
"""

from collections.abc import Sequence

import numpy as np

_FEWEST_PIXELS = 200


def _correlations(sample: np.ndarray) -> np.ndarray:
    """Between all bands, without the brightest pixels, since cloud is bright in every band."""
    if sample.shape[1] < _FEWEST_PIXELS:
        return np.full((len(sample),) * 2, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.corrcoef(sample[:, sample[1] <= np.percentile(sample[1], 85)])


def first_infrared(sample: np.ndarray) -> int | None:
    """The position of the first band that parts from three or more visible ones, if any clearly does."""
    apart = 1 - np.diagonal(_correlations(sample), 1)
    if len(apart) < 3 or not apart[:2].mean() < 0.3:
        return None
    parting = apart[2:] > max(3 * apart[:2].mean(), 0.2, 0.6 * apart[2:4].max())
    return 3 + int(parting.argmax()) if parting.any() else None


def likeliest(orders: Sequence[Sequence[str | None]], sample: np.ndarray) -> tuple[int, bool]:
    """Which of some band orders fits the pixels best, and whether they bear it out. Ties go to the first."""
    edge = first_infrared(sample)
    fitting = [
        (i, order.index("red"), order.index("nir"))
        for i, order in enumerate(orders)
        if edge and {"red", "nir"} <= set(order) and order.index("red") < edge <= order.index("nir")
    ]
    if not fitting:
        return 0, False
    # Of all pairs of bands, the ratio of near infrared to red varies most, whatever their gains.
    logs = np.log(np.maximum(sample, 0) + 0.02 * np.abs(sample).mean(axis=1, keepdims=True) + 1e-12)
    spreads = np.array([np.ptp(np.percentile(logs[nir] - logs[red], (5, 95))) for _, red, nir in fitting])
    return fitting[int(np.argmax(spreads >= 0.95 * spreads.max()))][0], True


def is_colour_infrared(sample: np.ndarray) -> bool:
    """Whether a picture's first three bands are near infrared, red and green."""
    alike = _correlations(sample)
    apart = 1 - alike[0, 1] > max(5 * (1 - alike[1, 2]), 0.25) and alike[1, 2] > 0.85
    return bool(apart and np.median(sample[0]) > 1.15 * np.median(sample[1]))


def is_blue_first(sample: np.ndarray) -> bool:
    """Whether four bands start with blue, not red. Haze lifts the darkest blue and lowers its contrast."""
    if first_infrared(sample) != 3:
        return False
    (low, high), (third_low, third_high) = np.percentile(sample[[0, 2]], (1, 99), axis=1).T
    return bool(low - third_low > 0.15 * (high - low) and third_high - third_low > 1.2 * (high - low))


def is_centred(sample: np.ndarray) -> bool:
    """Whether values lie on both sides of zero in comparable numbers, as in an embedding."""
    return bool(sample.size and 0.2 < np.mean(sample < 0) < 0.8)


def is_power(sample: np.ndarray, radar: bool) -> bool:
    """Whether a band [N] is linear power: small and positive, and unless known as `radar`, over decades.

    As it stands, a few bright roofs would set its scale, and leave water and fields alike.
    """
    echoes = sample[np.isfinite(sample) & (sample != 0)]
    if not echoes.size:
        return False
    low, middle, high = np.percentile(echoes, (1, 50, 99))
    if radar:
        return bool(0 < middle < 1 and low > -0.01)
    return bool(0 < 30 * low < high and middle < min(high / 4, 0.5) and np.mean(sample == 0) < 0.25)
