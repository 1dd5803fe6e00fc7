"""What every reference cipher looks like. Arrays are (n, bytes) uint8; one row broadcasts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.arrays import Array, Batch, as_row
from ..common.errors import InputError

Operation = Callable[[Array, Array, Array, Array, bool], tuple[Array, Array]]
"""(key, nonce, associated data, data, decrypt) -> (output, tag), all with equal row counts."""


@dataclass(frozen=True)
class Cipher:
    """A block cipher, or with a nonce and a tag an authenticated one.

    `data_bytes` is the block size, or the message length that a capture uses by default.
    `intermediates(key, public_input)` names the values inside, for models and specific t-tests.
    """

    name: str
    key_bytes: int
    data_bytes: int
    operation: Operation
    intermediates: Callable[[Array, Array], Batch]
    nonce_bytes: int = 0
    tag_bytes: int = 0

    @property
    def authenticated(self) -> bool:
        return self.tag_bytes > 0

    @property
    def public_input(self) -> str:
        """The field that meets the key first."""
        return "nonce" if self.authenticated else "plaintext"

    def encrypt(
        self, key: Any, plaintext: Any, nonce: Any = b"", associated_data: Any = b""
    ) -> Batch:
        """`ciphertext` and, for an authenticated cipher, `tag`."""
        ciphertext, tag = self._run(key, nonce, associated_data, plaintext, decrypt=False)
        return {"ciphertext": ciphertext} | ({"tag": tag} if self.authenticated else {})

    def decrypt(
        self, key: Any, ciphertext: Any, nonce: Any = b"", associated_data: Any = b"",
        tag: Any = b"",
    ) -> tuple[Array, Array]:  # fmt: skip
        """The plaintext and whether each tag is right. A wrong tag gives a row of zeros."""
        given = self._rows("tag", tag, self.tag_bytes)
        plaintext, expected = self._run(key, nonce, associated_data, ciphertext, decrypt=True)
        valid = (expected == given).all(axis=1)
        return np.where(valid[:, None], plaintext, 0).astype(np.uint8), valid

    def outputs(self, inputs: Mapping[str, Array]) -> Batch:
        return self.encrypt(
            inputs["key"],
            inputs["plaintext"],
            inputs.get("nonce", b""),
            inputs.get("associated_data", b""),
        )

    def can_check(self, fields: Mapping[str, Array]) -> bool:
        """Whether these fields hold an input and an output that would confirm a key."""
        width = {name: rows.shape[-1] for name, rows in fields.items()}
        paired = width.get("plaintext", 0) == width.get("ciphertext", -1)
        if not self.authenticated:
            return paired and width["plaintext"] == self.data_bytes
        return width.get("nonce") == self.nonce_bytes and (
            width.get("tag") == self.tag_bytes or (paired and width["plaintext"] >= 8)
        )

    def check(self, keys: Array, fields: Mapping[str, Array]) -> Array:
        """For each row, whether the key explains the stored input and output."""
        nonce, extra = fields.get("nonce", b""), fields.get("associated_data", b"")
        if not self.authenticated:
            nonce = extra = b""
        if "plaintext" not in fields and "ciphertext" in fields:
            return self.decrypt(keys, fields["ciphertext"], nonce, extra, fields["tag"])[1]
        made = self.encrypt(keys, fields.get("plaintext", b""), nonce, extra)
        shared = [n for n in made if n in fields and fields[n].shape[1] == made[n].shape[1]]
        return np.all([(made[name] == fields[name]).all(axis=1) for name in shared], axis=0)

    def _run(
        self, key: Any, nonce: Any, extra: Any, data: Any, decrypt: bool
    ) -> tuple[Array, Array]:
        arrays = [
            self._rows("key", key, self.key_bytes),
            self._rows("nonce", nonce, self.nonce_bytes),
            self._rows("associated data", extra, None if self.authenticated else 0),
            self._rows("block", data, None if self.authenticated else self.data_bytes),
        ]
        counts = {len(rows) for rows in arrays} - {1}
        if len(counts) > 1:
            raise InputError(f"{self.name} got inputs with {sorted(counts)} rows. Make them equal.")
        count = counts.pop() if counts else 1
        key, nonce, extra, data = (np.broadcast_to(a, (count, a.shape[1])) for a in arrays)
        return self.operation(key, nonce, extra, data, decrypt)

    def _rows(self, what: str, value: Any, width: int | None) -> Array:
        rows = as_row(value) if isinstance(value, bytes) else np.atleast_2d(value)
        if width is not None and rows.shape[1] != width:
            raise InputError(f"{self.name} needs a {what} of {width} bytes, not {rows.shape[1]}.")
        return rows.astype(np.uint8, copy=False)


def block_operation(
    encrypt: Callable[[Array, Array], Array], decrypt: Callable[[Array, Array], Array]
) -> Operation:
    """The operation of a block cipher, from its two functions of (key, block)."""

    def operation(
        key: Array, nonce: Array, extra: Array, data: Array, backwards: bool
    ) -> tuple[Array, Array]:
        return (decrypt if backwards else encrypt)(key, data), data[:, :0]

    return operation
