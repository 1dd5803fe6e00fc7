"""The C library that the simulated benches share."""

import ctypes

from ..common import native


def simulation_library(widest: str = "avx512") -> ctypes.CDLL:
    """Its fastest build for this CPU, up to `widest`. All builds give the same results."""
    if widest == "avx512" and not native.library("common/_cpu").counts_bits_in_vectors():
        widest = "avx2"
    return native.tuned("capture/_simulation", widest)
