"""Choosing what to guess next: small *groups* of unknown key bits, with their targets.

No key bit is in two groups, so one run of the code tries a guess of every group at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from ....common.arrays import Array

MOST_NARROW_INPUT_BITS = 8
"""A group is *narrow* if its targets depend on no more bits of the input. A table then holds its
predictions, and its cost does not grow with the traces."""

_USUAL_KEY_BITS = 8
MOST_KEY_BITS = 12
"""Wider groups are formed only when there are no others."""
_LEAST_GAIN = 0.1
"""A group takes in more key bits only if each adds this share of what one of its own has."""
_LEAST_SHARE_OF_BEST = 0.02
"""A group that is so much weaker than the best waits for a later stage."""


class Targets(Protocol):
    """What can be predicted of firmware or of a core.

    Attributes:
        considered: How many of the strongest targets a stage chooses from.
        most_in_a_group: How many a group may have.
    """

    considered: ClassVar[int]
    most_in_a_group: ClassVar[int]

    @property
    def key_bits(self) -> Array:
        """(targets, key bits): whether flipping that bit of the key ever changes the target."""
        ...

    @property
    def strengths(self) -> Array:
        """About the log-likelihood ratio that one trace gives for a target's sign."""
        ...


@dataclass(frozen=True)
class Group:
    """Key bits that are guessed together. Bit i of a guess is the value of `key_bits[i]`.

    Attributes:
        key_bits: Their numbers in the key.
        targets: The numbers of the targets that depend on them, and on no other unknown bit.
        input_bits: For a narrow group, the bits of the input that those depend on. Otherwise None.
    """

    key_bits: tuple[int, ...]
    targets: Array
    input_bits: tuple[int, ...] | None


@dataclass
class _Bundle:
    """Targets, with the sets of bits that they depend on, each as the bits of an integer."""

    key_bits: int
    input_bits: int
    strength: float
    targets: list[int]

    def joined(self, others: list["_Bundle"]) -> "_Bundle":
        union = _Bundle(self.key_bits, self.input_bits, self.strength, list(self.targets))
        for other in others:
            union.key_bits |= other.key_bits
            union.input_bits |= other.input_bits
            union.strength += other.strength
            union.targets += other.targets
        return union


def count_out_of_reach(targets: Targets) -> int:
    """How many key bits are left, if a target gives all that it needs once it is within reach."""
    unknown = np.ones(targets.key_bits.shape[1], bool)
    while True:
        needed = targets.key_bits & unknown
        reached = needed[needed.sum(axis=1) <= MOST_KEY_BITS].any(axis=0)
        if not reached.any():
            return int(unknown.sum())
        unknown &= ~reached


def choose_groups(
    targets: Targets,
    unknown: Array,
    usable: Array,
    affordable_bits: int,
    input_bits: Callable[[], Array] | None = None,
) -> list[Group]:
    """The strongest groups that are affordable; none if no target is within reach.

    Args:
        targets: All of them.
        unknown: For each key bit, whether it is still to be found.
        usable: For each target, whether it may be chosen.
        affordable_bits: For how many key bits every guess can be run on every trace.
        input_bits: Gives the bits of the input that each target depends on. Without it, no group
            is narrow.
    """
    unknown_counts = np.count_nonzero(targets.key_bits & unknown, axis=1)
    within_reach = usable & (unknown_counts > 0) & (unknown_counts <= MOST_KEY_BITS)
    if not within_reach.any():
        return []
    fewest = int(unknown_counts[within_reach].min())
    most_wide_bits = max(min(affordable_bits, _USUAL_KEY_BITS), fewest)
    most_bits = max(_USUAL_KEY_BITS, fewest) if input_bits else most_wide_bits
    candidates = np.flatnonzero(within_reach & (unknown_counts <= most_bits))
    candidates = candidates[np.argsort(-targets.strengths[candidates], kind="stable")]
    candidates = candidates[: targets.considered]

    needs_tables = most_wide_bits < most_bits
    inputs = input_bits() if input_bits and needs_tables else None
    bundles = _bundles(targets, candidates, unknown, inputs)

    def is_narrow(bundle: _Bundle) -> bool:
        return needs_tables and bundle.input_bits.bit_count() <= MOST_NARROW_INPUT_BITS

    def is_affordable(bundle: _Bundle) -> bool:
        return bundle.key_bits.bit_count() <= (most_bits if is_narrow(bundle) else most_wide_bits)

    chosen: list[_Bundle] = []
    for bundle in bundles:
        touched = [each for each in chosen if each.key_bits & bundle.key_bits]
        union = bundle.joined(touched)
        if is_affordable(union) and _is_worth_joining(bundle, touched, union):
            chosen = [each for each in chosen if not each.key_bits & bundle.key_bits] + [union]

    least_strength = _LEAST_SHARE_OF_BEST * max(map(_strength_of_a_bit, chosen))
    return [
        Group(
            key_bits=_members(bundle.key_bits),
            targets=_strongest(targets, bundle.targets),
            input_bits=_members(bundle.input_bits) if is_narrow(bundle) else None,
        )
        for bundle in chosen
        if _strength_of_a_bit(bundle) >= least_strength
    ]


def _bundles(
    targets: Targets, candidates: Array, unknown: Array, inputs: Array | None
) -> list[_Bundle]:
    """The targets that depend on just the same bits, the strongest together first."""
    key_sets = _as_integers(targets.key_bits[candidates] & unknown)
    input_sets = [0] * len(candidates)
    if inputs is not None:
        input_sets = _as_integers(inputs[candidates])
    bundles: dict[tuple[int, int], _Bundle] = {}
    strengths = targets.strengths[candidates].tolist()
    for target, strength, *sets in zip(
        candidates.tolist(), strengths, key_sets, input_sets, strict=True
    ):
        key_bits, input_bits = sets
        # Beyond a narrow group's, it does not matter which bits of the input they are.
        if input_bits.bit_count() > MOST_NARROW_INPUT_BITS:
            input_bits = (2 << MOST_NARROW_INPUT_BITS) - 1
        bundle = bundles.setdefault((key_bits, input_bits), _Bundle(key_bits, input_bits, 0, []))
        bundle.strength += strength
        bundle.targets.append(target)
    return sorted(bundles.values(), key=lambda bundle: -bundle.strength)


def _is_worth_joining(bundle: _Bundle, touched: list[_Bundle], union: _Bundle) -> bool:
    """Each further key bit doubles the guesses, so the targets that ask for it must repay that."""
    if not touched:
        return True
    widest = max(touched, key=lambda each: each.key_bits.bit_count())
    further_bits = union.key_bits.bit_count() - widest.key_bits.bit_count()
    return bundle.strength >= _LEAST_GAIN * further_bits * _strength_of_a_bit(widest)


def _strength_of_a_bit(bundle: _Bundle) -> float:
    return bundle.strength / bundle.key_bits.bit_count()


def _strongest(targets: Targets, numbers: list[int]) -> Array:
    """The strongest of these targets, in the order of their numbers."""
    order = np.argsort(-targets.strengths[numbers], kind="stable")
    return np.sort(np.array(numbers)[order[: targets.most_in_a_group]])


def _as_integers(sets: Array) -> list[int]:
    packed = np.packbits(sets, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def _members(bits: int) -> tuple[int, ...]:
    return tuple(bit for bit in range(bits.bit_length()) if bits >> bit & 1)
