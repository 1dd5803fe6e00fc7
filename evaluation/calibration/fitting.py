"""Fitting weights and a pulse to aligned traces, by alternating least squares.

    sample (c, phase), less its mean = sum over age of pulse[age, phase] * power[c - age]
    power[c] = sum over terms of weight * bits[c, term], less its mean

For a fixed pulse that is linear in the weights, and the other way round. Both need only the sums
of products that `Products` gathers in one pass.
"""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Array

AGES = 7
"""The cycles of a pulse: one in which it may begin early, its own, and a tail."""

_ROUNDS = 30
_RIDGE = 1e-6
"""As a share of the largest sum of squares. It settles the weights of terms that never differ."""


@dataclass
class Products:
    """Sums over traces and cycles.

    Attributes:
        of_bits: (AGES, terms, AGES, terms), of the bits at two ages.
        with_samples: (AGES, terms, phases), of the bits and the samples.
    """

    of_bits: Array
    with_samples: Array

    @classmethod
    def empty(cls, term_count: int, phases: int) -> "Products":
        """Before any traces."""
        of_bits = np.zeros((AGES, term_count, AGES, term_count))
        return cls(of_bits, np.zeros((AGES, term_count, phases)))

    def add(self, bits: Array, samples: Array) -> None:
        """Add traces, less their means: (traces, cycles, terms) and (traces, cycles, phases)."""
        aged = by_age(bits).reshape(-1, AGES * bits.shape[-1])
        flat_samples = samples.reshape(len(aged), -1)
        self.of_bits += (aged.T @ aged).reshape(self.of_bits.shape)
        self.with_samples += (aged.T @ flat_samples).reshape(self.with_samples.shape)


def by_age(values: Array) -> Array:
    """From (traces, cycles, n) to (traces, cycles, AGES, n): the values so many cycles before."""
    aged = np.zeros((*values.shape[:2], AGES, values.shape[2]), np.float32)
    for age in range(min(AGES, values.shape[1])):
        aged[:, age:, age] = values[:, : values.shape[1] - age]
    return aged


def fit(products: Products, weights: Array) -> tuple[Array, Array]:
    """The weights, none negative, and the pulse as (AGES, phases), whose peak is 1.

    Args:
        products: Of the traces to fit.
        weights: A first guess.
    """
    pulse = np.zeros(0)
    for _ in range(_ROUNDS):
        pulse = _best_pulse(products, weights)
        pulse /= max(pulse.max(), np.finfo(float).tiny)
        weights = best_weights(products, pulse)
    return weights, pulse


def _best_pulse(products: Products, weights: Array) -> Array:
    of_power = np.einsum("t,atbu,u->ab", weights, products.of_bits, weights, optimize=True)
    with_samples = np.einsum("t,atp->ap", weights, products.with_samples)
    return np.linalg.lstsq(of_power, with_samples, rcond=None)[0]


def best_weights(products: Products, pulse: Array) -> Array:
    """The weights for this pulse."""
    from scipy.optimize import nnls

    of_terms = np.einsum("ab,atbu->tu", pulse @ pulse.T, products.of_bits)
    with_samples = np.einsum("ap,atp->t", pulse, products.with_samples)
    if not of_terms.any():
        return np.zeros(len(of_terms))
    # With of_terms = R'R, the squared error is |R w - R'^-1 with_samples|^2 and a constant.
    root = np.linalg.cholesky(of_terms + _RIDGE * of_terms.max() * np.eye(len(of_terms)))
    return nnls(root.T, np.linalg.solve(root, with_samples), maxiter=100 * len(root))[0]
