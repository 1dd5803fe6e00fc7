"""Input plans: what each trace encrypts, as a function of the seed and the trace's number.

firmware/harness/batch.c derives the same bytes on the target.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..ciphers import Cipher
from ..common.arrays import Array, Batch, as_row, rotate_left, to_bytes
from ..common.errors import InputError, unknown

PLANS = ("random", "tvla", "tvla-key", "profile")
STREAMS = ("key", "plaintext", "nonce", "masks", "group", "associated_data")
SEED_BYTES = 16
PILOT = 2**32 - 4096
"""Trace numbers from here on are kept for trial runs and fixed values."""
_FIXED = 2**32 - 1
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_MESSAGE_LIMIT = 48


def threefry(seed: int, left: Array, right: Array) -> Array:
    """Threefry-2x32-20 (Salmon et al., 2011); the two output words lie along a new last axis."""
    keys = [seed & 0xFFFF_FFFF, seed >> 32]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD1_1BDA)
    left, right = left + np.uint32(keys[0]), right + np.uint32(keys[1])
    for number in range(20):
        left = left + right
        right = rotate_left(right, _ROTATIONS[number % 8]) ^ left
        if number % 4 == 3:
            step = number // 4 + 1
            left = left + np.uint32(keys[step % 3])
            right = right + np.uint32((keys[(step + 1) % 3] + step) & 0xFFFF_FFFF)
    return np.stack([left, right], axis=-1)


@dataclass(frozen=True)
class Plan:
    """`random` varies the public inputs; `profile` the key too. `tvla` pits a fixed public input
    against random ones, and `tvla-key` a fixed key against random ones; all else is fixed.

    `masks` is None for a target without randomness, and False for --rng off.
    """

    name: str
    cipher: Cipher
    seed: int = 0
    key: bytes | None = None
    fixed: bytes | None = None
    masks: bool | None = None
    message_bytes: int | None = None
    associated_bytes: int = 0

    def __post_init__(self) -> None:
        cipher = self.cipher
        if self.name not in PLANS:
            raise unknown("plan", self.name, PLANS)
        if not 0 <= self.seed < 2**63:
            raise InputError(f"The seed is {self.seed}. Choose one from 0 to 2^63 - 1.")
        if not cipher.authenticated and (self.message_bytes is not None or self.associated_bytes):
            raise InputError(f"{cipher.name} takes one block. Drop the message and data lengths.")
        for size in (self.widths["plaintext"], self.associated_bytes):
            if not 0 <= size <= _MESSAGE_LIMIT - cipher.tag_bytes:
                limit = _MESSAGE_LIMIT - cipher.tag_bytes
                raise InputError(
                    f"A captured message or its data has 0 to {limit} bytes, not {size}."
                )
        expected = self.widths[cipher.public_input]
        if self.fixed is not None and len(self.fixed) != expected:
            raise InputError(
                f"The fixed {cipher.public_input} needs {expected} bytes, not {len(self.fixed)}."
            )

    @cached_property
    def widths(self) -> dict[str, int]:
        cipher, message = self.cipher, self.message_bytes
        widths = {
            "key": cipher.key_bytes,
            "plaintext": cipher.data_bytes if message is None else message,
        }
        if cipher.authenticated:
            widths |= {"nonce": cipher.nonce_bytes, "associated_data": self.associated_bytes}
        return widths

    @property
    def grouped(self) -> bool:
        return self.name.startswith("tvla")

    @property
    def varied(self) -> set[str]:
        """The fields that are random, for a TVLA plan in group 1."""
        public = self.cipher.public_input
        return {
            "random": {public, "plaintext"},
            "profile": {public, "plaintext", "key"},
            "tvla": {public},
            "tvla-key": {"key"},
        }[self.name]

    @cached_property
    def fixed_values(self) -> Batch:
        """One row for each field: its value wherever it is not random."""
        values = {name: self._draw(name, _FIXED, 1, size) for name, size in self.widths.items()}
        for name, given in (("key", self.key), (self.cipher.public_input, self.fixed)):
            if given is not None:
                values[name] = as_row(given)
        return values

    def inputs(self, first: int, count: int) -> Batch:
        batch = {name: row.repeat(count, axis=0) for name, row in self.fixed_values.items()}
        is_random = np.ones(count, bool)
        if self.grouped:
            batch["group"] = self._draw("group", first, count, 1)[:, 0] & 1
            is_random = batch["group"] == 1
        for name in self.varied:
            batch[name][is_random] = self._draw(name, first, count, self.widths[name])[is_random]
        if self.masks is not None:
            batch["masks"] = self._draw("masks", first, count, SEED_BYTES) * np.uint8(self.masks)
        return batch

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"cipher": self.cipher.name, "plan": self.name, "seed": self.seed}
        return facts if self.masks is None else facts | {"rng": "on" if self.masks else "off"}

    def _draw(self, stream: str, first: int, count: int, size: int) -> Array:
        traces = np.arange(first, first + count, dtype=np.uint32)[:, None]
        blocks = np.arange(-(-size // 8), dtype=np.uint32) | np.uint32(STREAMS.index(stream) << 16)
        words = threefry(self.seed, traces, blocks[None])
        return to_bytes(words.reshape(count, 2 * len(blocks)), "<u4")[:, :size].copy()
