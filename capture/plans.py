"""Plans: what each trace encrypts, as a function of the seed and the trace's number.

Random bytes come from a counter-based generator, so any trace's inputs can be drawn without those
before it. Bytes 8b to 8b + 7 of a field are

    threefry(key = seed, counter = (trace's number, field's place in STREAMS << 16 | b))

firmware/harness/batch.c derives the same bytes on the target.
"""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..ciphers import Cipher
from ..common.arrays import Array, Batch, as_row, rotate_left, to_bytes
from ..common.errors import InputError, unknown
from ..common.spelling import option
from ..traces.input_rows import SENT_FIELDS, count_rows

PLANS = ("random", "tvla", "tvla-key", "profile")
_TVLA_PLANS = ("tvla", "tvla-key")
STREAMS = ("key", "plaintext", "nonce", "masks", "group", "associated_data")
"""The fields that can be drawn. Each has its own random stream, numbered by its place here."""
SEED_BYTES = 16
"""The length of `masks`, which seeds the target's own randomness for one trace."""
PILOT = 2**32 - 4096
"""Trace numbers from here on are kept for trial runs and fixed values."""

_FIXED_TRACE = 2**32 - 1
"""The trace whose random inputs serve as the fixed values that the user did not give."""
_OUTPUT_LIMIT = 48
"""The most bytes of ciphertext and tag. They must come back in one reply, which holds 56."""
_KEY_LIMIT = 32
"""The longest key that the harness holds."""
_NONCE_LIMIT = 16
"""Likewise for a nonce."""
_ROW_STRIDE = 2**31 - 1
"""A prime, by which trial runs step through given rows, so that they meet all parts of a file."""

# The constants of Threefry-2x32-20.
_ROUNDS = 20
_ROUNDS_PER_KEY = 4
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = 0x1BD1_1BDA
_BLOCK_BYTES = 8
_WORD_MASK = 0xFFFF_FFFF


def threefry(seed: int, left: Array, right: Array) -> Array:
    """The block cipher Threefry-2x32-20 (Salmon et al., 2011).

    Args:
        seed: Its 64-bit key.
        left: The first uint32 word of each counter.
        right: The second word. It is broadcast against `left`.

    Returns:
        The two output words of each counter, along a new last axis.
    """
    key_low = seed & _WORD_MASK
    key_high = seed >> 32
    keys = [key_low, key_high, key_low ^ key_high ^ _KEY_PARITY]
    left = left + np.uint32(key_low)
    right = right + np.uint32(key_high)
    for round_number in range(_ROUNDS):
        left = left + right
        right = rotate_left(right, _ROTATIONS[round_number % len(_ROTATIONS)]) ^ left
        injection, rounds_since = divmod(round_number + 1, _ROUNDS_PER_KEY)
        if rounds_since == 0:
            left = left + np.uint32(keys[injection % 3])
            right = right + np.uint32((keys[(injection + 1) % 3] + injection) & _WORD_MASK)
    return np.stack([left, right], axis=-1)


@dataclass(frozen=True)
class Plan:
    """How the inputs of a capture are drawn. A bench finds it in `self.plan`.

    A trace's inputs depend only on the plan and on the trace's number, so they can be drawn in any
    order and on any machine. The public input is a block cipher's plaintext, or an authenticated
    cipher's nonce. Whatever this table does not call random is the same in every trace:

    | `name` | Random |
    |---|---|
    | `random` | The public input and the plaintext |
    | `profile` | Those, and the key |
    | `tvla` | The public input, but only in group 1 |
    | `tvla-key` | The key, but only in group 1 |

    The two TVLA plans put each trace in group 0 (fixed) or group 1 (random) by a fair coin.
    A field that is in `given` is not drawn, and that holds for the groups too.

    Attributes:
        name: `random`, `profile`, `tvla` or `tvla-key`.
        cipher: The reference `Cipher`. `cipher.outputs(inputs)` is what the target must answer,
            unless `cipher.has_reference` is false.
        seed: From 0 to 2^63 - 1. A simulated bench should draw its noise from this and the trace's
            number, so that a resumed or parallel capture equals a straight one.
        key: The fixed key, or None to draw it from the seed. `fixed_values` has the one in use.
        fixed: The fixed public input, or None to draw it from the seed.
        masks: True if each trace gets a fresh seed for the target's randomness, and False if that
            seed is all zeros (`rng=False`). None if the target uses no randomness.
        message_bytes: The length of an authenticated cipher's message, or of the block under the
            cipher `none`; None for the usual one.
        associated_bytes: The length of its associated data. Each of these two lengths is at most
            48 bytes less the tag.
        given: The rows that the user chose, by field: one for each trace, or one for all. Trial
            runs, whose numbers lie beyond them, use some of them again.

    Example:
        A bench that makes a trial run before the capture, as it might to set its gain:

        >>> import numpy as np
        >>> import leakbench as lb
        >>> class CuriousBench(lb.Bench):
        ...     name = "curious"
        ...     samples = 20
        ...
        ...     def __init__(self, variant, plan, settings):
        ...         super().__init__(variant, plan, settings)
        ...         trial = plan.inputs(first=0, count=3)
        ...         print(plan.cipher.name, plan.seed, sorted(trial), trial["key"].shape)
        ...
        ...     def measure(self, first, inputs):
        ...         traces = np.zeros((len(inputs["key"]), self.samples), np.int16)
        ...         return {"traces": traces, **self.plan.cipher.outputs(inputs)}
        >>> lb.register(CuriousBench)
        >>> traces = lb.record("aes32", 5, setup=lb.Setup(bench="curious"), plan="tvla", seed=7)
        aes128 7 ['group', 'key', 'plaintext'] (3, 16)
    """

    name: str
    cipher: Cipher
    seed: int = 0
    key: bytes | None = None
    fixed: bytes | None = None
    masks: bool | None = None
    message_bytes: int | None = None
    associated_bytes: int = 0
    given: Batch = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.name not in PLANS:
            raise unknown("plan", self.name, PLANS)
        if not 0 <= self.seed < 2**63:
            raise InputError(f"The seed is {self.seed}. Choose one from 0 to 2^63 - 1.")
        self._check_lengths()
        self._check_given()
        public = self.cipher.public_input
        expected = self.widths[public]
        if self.fixed is not None and len(self.fixed) != expected:
            raise InputError(f"The fixed {public} needs {expected} bytes, not {len(self.fixed)}.")

    @cached_property
    def widths(self) -> dict[str, int]:
        """The bytes in `key` and `plaintext`, and in any `nonce` and `associated_data`."""
        widths = {"key": self.cipher.key_bytes, "plaintext": self.cipher.data_bytes}
        if self.message_bytes is not None:
            widths["plaintext"] = self.message_bytes
        if self.cipher.authenticated:
            widths["nonce"] = self.cipher.nonce_bytes
            widths["associated_data"] = self.associated_bytes
        if not self.cipher.has_reference:  # it gets whatever there is
            widths = self._given_widths | widths
        return widths

    @property
    def grouped(self) -> bool:
        """Whether the traces fall into a fixed and a random group, as TVLA needs."""
        return self.name in _TVLA_PLANS or "group" in self.given

    @cached_property
    def varied(self) -> set[str]:
        """The names of the fields that change: given ones whose rows differ, and random ones.

        Under a TVLA plan, those are random in group 1 alone.
        """
        given = {name: self.given[name] for name in self._given_widths}
        return self._drawn | {name for name, rows in given.items() if (rows != rows[0]).any()}

    @property
    def _given_widths(self) -> dict[str, int]:
        return {name: self.given[name].shape[1] for name in SENT_FIELDS if name in self.given}

    @property
    def _drawn(self) -> set[str]:
        """The names of the fields that are random."""
        public = self.cipher.public_input
        varied_by_plan = {
            "random": {public, "plaintext"},
            "profile": {public, "plaintext", "key"},
            "tvla": {public},
            "tvla-key": {"key"},
        }
        return varied_by_plan[self.name] - self.given.keys()

    @cached_property
    def fixed_values(self) -> Batch:
        """Each field's value wherever it is not random, as uint8 of shape (1, bytes)."""
        values = {
            name: self._draw(name, first=_FIXED_TRACE, count=1, size=size)
            for name, size in self.widths.items()
        }
        if self.key is not None:
            values["key"] = as_row(self.key)
        if self.fixed is not None:
            values[self.cipher.public_input] = as_row(self.fixed)
        return values | {name: self.given[name][:1] for name in self._given_widths}

    def inputs(self, first: int, count: int) -> Batch:
        """The inputs of some consecutive traces.

        Args:
            first: The number of the first trace. A capture begins at 0, and never uses the last
                4,096 numbers below 2^32, which leaves those for a bench's trial runs.
            count: How many traces.

        Returns:
            For each field in `widths`, uint8 of shape (count, bytes). A TVLA plan adds `group`, of
            shape (count,). A target that uses randomness gets `masks`, of shape (count, 16).
        """
        batch = {name: row.repeat(count, axis=0) for name, row in self.fixed_values.items()}
        is_random = np.ones(count, bool)
        batch |= self._given_rows(first, count)
        if self.name in _TVLA_PLANS:
            if "group" not in batch:
                batch["group"] = self._draw("group", first, count, size=1)[:, 0] & 1
            is_random = batch["group"] == 1
        for name in self._drawn:
            random_rows = self._draw(name, first, count, size=self.widths[name])
            batch[name][is_random] = random_rows[is_random]
        if self.masks:
            batch["masks"] = self._draw("masks", first, count, size=SEED_BYTES)
        elif self.masks is not None:
            batch["masks"] = np.zeros((count, SEED_BYTES), np.uint8)
        return batch

    def describe(self) -> dict[str, Any]:
        """The facts that are stored with the traces. The key and fixed input are not among them."""
        facts: dict[str, Any] = {"cipher": self.cipher.name, "plan": self.name, "seed": self.seed}
        if self.masks is not None:
            facts["rng"] = "on" if self.masks else "off"
        if self.given:
            facts["inputs"] = " ".join(sorted(self.given))
            facts["inputs_sha256"] = self._given_digest()
            if not self._drawn:
                facts["plan"] = "given"
        return facts

    def _given_rows(self, first: int, count: int) -> Batch:
        if not self.given:
            return {}
        row_count = count_rows(self.given)
        numbers = np.arange(first, first + count, dtype=np.int64)
        numbers = np.where(numbers < row_count, numbers, numbers * _ROW_STRIDE % row_count)
        return {name: rows[numbers % len(rows)] for name, rows in self.given.items()}

    def _given_digest(self) -> str:
        """A hash of the rows, and not of their file, which may be moved or converted."""
        digest = hashlib.sha256()
        for name, rows in sorted(self.given.items()):
            digest.update(f"{name} {rows.shape}".encode())
            digest.update(rows.tobytes())
        return digest.hexdigest()

    def _check_given(self) -> None:
        """Refuse rows that the target cannot take, or that another choice contradicts."""
        for name, size in self._given_widths.items():
            expected = self.widths.get(name, 0)
            if size != expected:
                raise InputError(
                    f"The {name} in {option('inputs')} has {size} bytes, and {self.cipher.name} "
                    f"takes {expected} here. Change the inputs, or name their {option('cipher')}."
                )
        chosen = (("key", "key", self.key), ("fixed", self.cipher.public_input, self.fixed))
        for keyword, name, value in chosen:
            if value is not None and name in self.given:
                raise InputError(
                    f"The {name} is in {option('inputs')} already. Leave out {option(keyword)}."
                )
        if self.name in _TVLA_PLANS and not self._drawn and "group" not in self.given:
            raise InputError(
                f"{option('plan', self.name)} cannot draw groups, as the field that it varies is "
                f"in {option('inputs')}. Add a group column there: 0 for fixed and 1 for random."
            )

    def _check_lengths(self) -> None:
        cipher = self.cipher
        if not cipher.has_reference:
            self._check_free_lengths()
            return
        lengths_given = self.message_bytes is not None or self.associated_bytes != 0
        if lengths_given and not cipher.authenticated:
            raise InputError(f"{cipher.name} takes one block. Drop the message and data lengths.")
        limit = _OUTPUT_LIMIT - cipher.tag_bytes
        for size in (self.widths["plaintext"], self.associated_bytes):
            if not 0 <= size <= limit:
                raise InputError(
                    f"A captured message or its data has 0 to {limit} bytes, not {size}."
                )

    def _check_free_lengths(self) -> None:
        """Under the cipher `none`, the inputs have any lengths that the commands can carry."""
        if self.associated_bytes != 0:
            raise InputError(
                f"The cipher none takes a key and a block. Leave out {option('associated_bytes')}."
            )
        limits = {"key": _KEY_LIMIT, "nonce": _NONCE_LIMIT}
        for name, size in self.widths.items():
            limit = limits.get(name, _OUTPUT_LIMIT)
            if not 1 <= size <= limit:
                raise InputError(
                    f"Under the cipher none the {name} has 1 to {limit} bytes, not {size}."
                )

    def _draw(self, stream: str, first: int, count: int, size: int) -> Array:
        """Random bytes of shape (count, size), by the formula at the top of this file."""
        block_count = math.ceil(size / _BLOCK_BYTES)
        traces = np.arange(first, first + count, dtype=np.uint32)
        blocks = np.uint32(STREAMS.index(stream) << 16) | np.arange(block_count, dtype=np.uint32)
        words = threefry(self.seed, traces[:, None], blocks[None, :])
        whole_blocks = to_bytes(words.reshape(count, 2 * block_count), "<u4")
        return whole_blocks[:, :size].copy()
