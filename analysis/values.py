"""Values named by the user, such as `plaintext` or `round1.sbox[3]`, for tests that know the
key."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ciphers import Cipher, get_cipher
from ..common.arrays import Array, Batch
from ..common.errors import InputError, unknown
from ..traces import TraceSet
from ..traces.rows import Computed

Value = str | Callable[[Batch], Any]
_NAME = re.compile(r"([\w.]+)(?:\[(\d+)\])?")
_SPLIT = re.compile(r"(.+\])\s*(?::\s*([0-7])|=\s*(0x[0-9a-f]{1,2}|\d{1,3}))", re.I)


def cipher_of(traces: TraceSet, cipher: str | Cipher | None) -> Cipher:
    if isinstance(cipher, Cipher):
        return cipher
    return get_cipher(cipher or str(traces.meta.get("cipher") or "aes128"))


def byte_values(
    traces: TraceSet, value: Value, cipher: str | Cipher | None
) -> Callable[[Batch], Array]:
    """A function from a batch to (n, parts) bytes."""
    if callable(value):

        def checked(batch: Batch) -> Array:
            found = np.asarray(value(batch))
            with np.errstate(invalid="ignore"):
                if found.ndim not in (1, 2) or (found.astype(np.uint8) != found).any():
                    raise InputError("Labels must be whole numbers from 0 to 255, a row a trace.")
            return found.astype(np.uint8).reshape(len(found), -1)

        return checked
    if not (match := _NAME.fullmatch(value.strip())):
        raise InputError(f"Cannot read {value!r}. Name a value as plaintext or round1.sbox[0].")
    name, index = match.groups()
    reference = cipher_of(traces, cipher)

    def whole(batch: Batch) -> Array:
        if name in batch:
            return batch[name].reshape(len(batch[name]), -1)
        named = reference.intermediates(batch["key"], batch[reference.public_input])
        if name not in named:
            raise unknown("value", name, [*traces.fields, *named])
        return named[name]

    if name not in traces:
        require_widths(traces, reference, "key", reference.public_input)
    width = whole(traces.read(0, 1)).shape[1]
    if index is not None and int(index) >= width:
        raise InputError(f"{name} has bytes 0 to {width - 1}, not {index}.")
    columns = slice(None) if index is None else slice(int(index), int(index) + 1)
    return lambda batch: whole(batch)[:, columns]


def require_widths(traces: TraceSet, cipher: Cipher, *names: str) -> None:
    traces.require(*names)
    expected = {"key": cipher.key_bytes, "nonce": cipher.nonce_bytes}
    if not cipher.authenticated:
        expected |= dict.fromkeys(("plaintext", "ciphertext"), cipher.data_bytes)
    for name in names:
        if (width := traces.columns[name].shape[1]) != expected.get(name, width):
            raise InputError(
                f"The {name} of {traces.name} has {width} bytes, and {cipher.name} has "
                f"{expected[name]}. Name the right --cipher."
            )


def with_groups(traces: TraceSet, by: Value | None, cipher: str | Cipher | None) -> TraceSet:
    """The set with a `group`: its own, the split that `by` asks for, or a repeated input's."""
    if by is None and "group" in traces:
        return traces
    if by is None:
        split, label = _repeated_input(traces)
    elif callable(by):
        values = byte_values(traces, by, cipher)
        split, label = (lambda batch: values(batch)[:, 0]), getattr(by, "__name__", "a function")
    elif match := _SPLIT.fullmatch(by.strip()):
        values, (_, bit, number), label = byte_values(traces, match[1], cipher), match.groups(), by

        def by_value(batch: Batch) -> Array:
            byte = values(batch)[:, 0]
            return (
                byte >> int(bit) & 1
                if bit
                else byte != int(number, 16 if "x" in number.lower() else 10)
            )

        split = by_value
    else:
        raise InputError(
            f"Cannot read {by!r}. Split by a bit, as round1.sbox[0]:7, or by a value, as "
            "plaintext[0]=0xff."
        )

    def read(start: int, stop: int) -> Array:
        return split(traces.read(start, stop, traces.fields)).astype(np.uint8)

    group = Computed((len(traces),), np.dtype("u1"), read)
    return traces.replace(group=group, meta={"groups": label})


def _repeated_input(traces: TraceSet) -> tuple[Callable[[Batch], Array], str]:
    # From all over the set, since the groups may have been captured one after the other.
    picks = traces[np.unique(np.linspace(0, len(traces) - 1, 500).astype(int))]
    for name, rows in picks.read(0, 500, ("key", "nonce", "plaintext")).items():
        values, counts = np.unique(rows, axis=0, return_counts=True)
        if counts.max() > 1 and 0.2 <= counts.max() / len(rows) <= 0.8:
            fixed = values[counts.argmax()]
            label = f"{name} = {fixed.tobytes().hex()}"
            return (lambda batch, name=name, fixed=fixed: (batch[name] != fixed).any(axis=1)), label
    raise InputError(
        f"{traces.name} has no fixed and random groups. Capture with --plan tvla, attach them with "
        "--group FILE, or split by a value with --by."
    )
