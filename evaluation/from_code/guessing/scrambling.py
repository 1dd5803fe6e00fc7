"""A key that is scrambled before it meets the input, and the way back from what it has become.

Each scrambled bit depends on many bits of the key, too many to guess together. So the attack finds
the scrambled bits themselves, and then undoes the scrambling.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, from_bits, to_bits

Polynomial = list[tuple[int, ...]]
"""A sum of products, each of the bits with these numbers. The empty product is 1."""


class Step(NamedTuple):
    """One clock's work on the key.

    Attributes:
        forwards: For each new bit, its polynomial in the old ones.
        backwards: The old bits in the order in which they follow: each with a new bit whose
            polynomial it is a term of, and whose other terms have only earlier ones.
    """

    forwards: list[Polynomial]
    backwards: list[tuple[int, int]]


def invertible_step(forwards: list[Polynomial]) -> Step | None:
    """The step, if its old bits can be found one by one, as in a Feistel round."""
    solved: dict[int, int] = {}
    while len(solved) < len(forwards):
        solved_before = len(solved)
        for new, polynomial in enumerate(forwards):
            open_terms = [term for term in polynomial if not solved.keys() >= set(term)]
            if len(open_terms) == 1 and len(open_terms[0]) == 1:
                solved[open_terms[0][0]] = new
        if len(solved) == solved_before:
            return None
    return Step(forwards, list(solved.items()))


@dataclass(frozen=True)
class Scrambling:
    """The steps from the key to the bits that are attacked. With none, those are its own."""

    steps: tuple[Step, ...] = ()

    def scrambled(self, keys: Array) -> Array:
        """What these keys, of shape (n, bytes), become."""
        slices = _sliced(keys)
        for step in self.steps:
            slices = np.array([_value_of(polynomial, slices) for polynomial in step.forwards])
        return _unsliced(slices, len(keys))

    def keys_behind(self, scrambled: Array) -> Array:
        """The inverse of `scrambled`."""
        return _unsliced(self.slices_behind(_sliced(scrambled)), len(scrambled))

    def slices_behind(self, slices: Array) -> Array:
        """The same on bytes of shape (key bits, any), in which each key has one bit of each row."""
        for step in reversed(self.steps):
            earlier = np.zeros_like(slices)
            for old, new in step.backwards:
                earlier[old] = slices[new] ^ _value_of(step.forwards[new], earlier)
            slices = earlier
        return slices


def _value_of(polynomial: Polynomial, slices: Array) -> Array:
    value = np.zeros_like(slices[0])
    for term in polynomial:
        value ^= np.bitwise_and.reduce(slices[list(term)], axis=0)
    return value


def _sliced(keys: Array) -> Array:
    return from_bits(to_bits(keys).T)


def _unsliced(slices: Array, count: int) -> Array:
    return from_bits(to_bits(slices)[:, :count].T)
