"""Values that the user names, such as `plaintext` or `round1.sbox[3]`, as bytes of each trace."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ciphers import Cipher, get_cipher
from ..common.arrays import Array, Batch
from ..common.errors import InputError, unknown
from ..common.spelling import option
from ..traces import TraceSet

Value = str | Callable[[Batch], Any]
"""The name of a field or of a cipher's intermediate value, or the user's function of a batch."""

_NAME = re.compile(r"(?P<name>[\w.]+)(?:\[(?P<index>\d+)\])?")


def cipher_of(traces: TraceSet, cipher: str | Cipher | None) -> Cipher:
    """The cipher that the user chose, or else the one that the set records, or else AES-128."""
    if isinstance(cipher, Cipher):
        return cipher
    return get_cipher(cipher or str(traces.meta.get("cipher") or "aes128"))


def name_of_value(value: Value) -> str:
    """What to call a value in results."""
    if isinstance(value, str):
        return value
    return getattr(value, "__name__", "a function")


def byte_values(
    traces: TraceSet, value: Value, cipher: str | Cipher | None
) -> Callable[[Batch], Array]:
    """A function from a batch of this set to the value's bytes, of shape (n, parts)."""
    if callable(value):
        return lambda batch: _as_labels(value(batch))
    match = _NAME.fullmatch(str(value).strip())
    if not match:
        raise InputError(f"Cannot read {value!r}. Name a value as plaintext or round1.sbox[0].")
    name = match["name"]
    all_bytes = _named_value(traces, name, cipher_of(traces, cipher))
    width = all_bytes(traces.read(0, 1)).shape[1]
    if match["index"] is None:
        return all_bytes
    index = int(match["index"])
    if index >= width:
        raise InputError(f"{name} has bytes 0 to {width - 1}, not {index}.")
    return lambda batch: all_bytes(batch)[:, index : index + 1]


def _as_labels(returned: Any) -> Array:
    """What a user's function returned, as (n, parts) bytes."""
    values = np.asarray(returned)
    with np.errstate(invalid="ignore"):
        if values.ndim not in (1, 2) or (values.astype(np.uint8) != values).any():
            raise InputError("Labels must be whole numbers from 0 to 255, a row a trace.")
    return values.astype(np.uint8).reshape(len(values), -1)


def _named_value(traces: TraceSet, name: str, cipher: Cipher) -> Callable[[Batch], Array]:
    if name in traces:
        return lambda batch: batch[name].reshape(len(batch[name]), -1)
    require_widths(traces, cipher, "key", cipher.public_input)
    fields = traces.fields

    def intermediate(batch: Batch) -> Array:
        intermediates = cipher.intermediates(batch["key"], batch[cipher.public_input])
        if name not in intermediates:
            raise unknown("value", name, [*fields, *intermediates])
        return intermediates[name]

    return intermediate


def require_widths(traces: TraceSet, cipher: Cipher, *names: str) -> None:
    """Raise unless the set has these fields, each as wide as the cipher takes it."""
    traces.require(*names)
    if not cipher.has_reference:  # which takes any lengths
        return
    expected = {"key": cipher.key_bytes, "nonce": cipher.nonce_bytes}
    if not cipher.authenticated:  # a message, unlike a block, may have any length
        expected["plaintext"] = cipher.data_bytes
        expected["ciphertext"] = cipher.data_bytes
    for name in names:
        width = traces.columns[name].shape[1]
        if name in expected and width != expected[name]:
            raise InputError(
                f"The {name} of {traces.name} has {width} bytes, and {cipher.name} has "
                f"{expected[name]}. Name the right {option('cipher')}."
            )
