"""Whether each row's key, input and output agree under a reference cipher."""

from typing import NamedTuple

import numpy as np

from ...ciphers import CIPHERS, Cipher
from ...common import progress
from ...common.arrays import Array, Batch
from ..traceset import TraceSet
from .judgement import Fault

_ROWS_AT_A_TIME = 1 << 14
_TOLERATED_SHARE = 0.05
"""A few garbled rows hide nothing. More suggest that the rows have slipped against each other."""


class Pairing(NamedTuple):
    """What the reference cipher says of a set's rows.

    Attributes:
        cipher: The cipher that the set names, or else one under which its rows agree.
        consistent: Whether they agree. None if a field is missing, or no cipher fits their sizes.
        faults: The fault, if they do not.
    """

    cipher: str | None
    consistent: bool | None
    faults: list[Fault]


def check_pairing(traces: TraceSet, some_rows: TraceSet, *, every_row: bool) -> Pairing:
    """Encrypt a set's inputs again, and compare with its outputs.

    Args:
        traces: The set.
        some_rows: Rows from all over it, which choose the cipher if the set names none.
        every_row: Encrypting is slower than analysing. Without this, the whole set is encrypted
            only if some of `some_rows` agree and others do not.
    """
    named = traces.meta.get("cipher")
    if traces.meta.get("tags") in ("wrong", "given"):  # a decryption that is meant to be refused
        return Pairing(cipher=named, consistent=None, faults=[])
    agreement = _agreement_by_cipher(named, some_rows.read(0, len(some_rows), some_rows.fields))
    if not agreement:
        return Pairing(cipher=named, consistent=None, faults=[])
    best = max(agreement, key=lambda name: agreement[name].sum())
    if not every_row and agreement[best].all():
        return Pairing(cipher=best, consistent=True, faults=[])
    if not every_row and not agreement[best].any():
        return Pairing(cipher=named, consistent=False, faults=[_wrong_throughout(best)])

    count, first = _count_disagreeing(traces, CIPHERS[best])
    if count == 0:
        return Pairing(cipher=best, consistent=True, faults=[])
    if count == len(traces):
        return Pairing(cipher=named, consistent=False, faults=[_wrong_throughout(best)])
    text = (
        f"Key, input and output disagree under {best} in {count:,} of {len(traces):,} traces, the "
        f"first in row {first}. Check that no row is missing from one of the files."
    )
    fault = Fault(text, can_hide_a_leak=count > _TOLERATED_SHARE * len(traces))
    return Pairing(cipher=named, consistent=False, faults=[fault])


def _wrong_throughout(cipher_name: str) -> Fault:
    """No obstacle: the set may be of a cipher or a mode that we do not know."""
    return Fault(
        f"Key, input and output disagree under {cipher_name} in every trace that was tried, from "
        "row 0 on. Check their order, their byte order and the cipher."
    )


def _agreement_by_cipher(named: str | None, batch: Batch) -> dict[str, Array]:
    """For each cipher that fits the batch's fields, whether it gives each trace's output."""
    if "key" not in batch:
        return {}
    keys = batch["key"]
    agreement = {}
    for cipher in CIPHERS.values():
        is_candidate = named in (None, cipher.name)
        if is_candidate and keys.shape[1] == cipher.key_bytes and cipher.can_check(batch):
            agreement[cipher.name] = cipher.check(keys, batch)
    return agreement


def _count_disagreeing(traces: TraceSet, cipher: Cipher) -> tuple[int, int | None]:
    """How many rows disagree, and the first that does."""
    count = 0
    first = None
    with progress.task("Checking the outputs", len(traces)) as task:
        for start in range(0, len(traces), _ROWS_AT_A_TIME):
            batch = traces.read(start, start + _ROWS_AT_A_TIME, traces.fields)
            disagreeing = np.flatnonzero(~cipher.check(batch["key"], batch))
            if len(disagreeing) and first is None:
                first = start + int(disagreeing[0])
            count += len(disagreeing)
            task.advance(len(batch["key"]))
    return count, first
