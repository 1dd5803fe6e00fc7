"""What a fit leaves unexplained in traces that had no part in it."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from .aligning import Alignment
from .fitting import by_age


class Residuals(NamedTuple):
    """How well a fit predicts some traces.

    Attributes:
        r_squared: The share of their variance that it explains.
        noise: The residual's standard deviation, as one level for all samples. See `residuals_of`.
    """

    r_squared: float
    noise: float


def residuals_of(alignment: Alignment, traces: Array, rows: Array) -> Residuals:
    """Compare these rows with what the alignment's weights and pulse predict.

    A chip is noisier in some cycles than in others, and a model has one level. It gets that which
    keeps the sum of the samples' signal-to-noise ratios:

        noise² = sum of signal / sum of (signal / residual), where both are a sample's variances

    The plain mean of the residuals would follow the noisy cycles, and hide leaks in the quiet ones.
    """
    total = 0.0
    signal = np.zeros(1)
    residual = np.zeros(1)
    for bits, samples in alignment.pieces(traces, rows):
        power = bits @ alignment.weights
        predicted = by_age(power[..., None])[..., 0] @ alignment.pulse
        total += float(np.square(samples, dtype=np.float64).sum())
        signal = signal + np.square(predicted).sum(axis=0)
        residual = residual + np.square(samples - predicted).sum(axis=0)

    r_squared = 1 - float(residual.sum()) / total if total else 0.0
    counts = (signal > 0) & (residual > 0)
    if not counts.any():
        return Residuals(r_squared, noise=0.0)
    # For the reciprocal of a variance, n - 3 is what n - 1 is for the variance: it has no bias.
    precision = (len(rows) - 3) / residual[counts]
    return Residuals(r_squared, float(np.average(precision, weights=signal[counts]) ** -0.5))
