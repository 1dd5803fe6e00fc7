"""What Simon and Speck share: a state of two 32-bit words, and one round key for each round."""

from collections.abc import Callable

import numpy as np

from ..common.arrays import Array, Batch, to_bytes, to_words

Round = Callable[[Array, Array, Array], tuple[Array, Array]]


def round_states(one_round: Round, round_keys: list[Array], plaintext: Array) -> Batch:
    """`round{r}.state` after each round, from r = 1."""
    y, x = to_words(plaintext, "<u4").T
    values: Batch = {}
    for number, round_key in enumerate(round_keys, 1):
        x, y = one_round(x, y, round_key)
        values[f"round{number}.state"] = to_bytes(np.stack([y, x], axis=1), "<u4")
    return values
