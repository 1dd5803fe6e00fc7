"""Verifying a key without a reference cipher, by the code's own answers."""

import numpy as np

from ...analysis.attacks.methods.attack import KeyCheck
from ...capture.plans import DECRYPT
from ...common.arrays import Array, from_bits
from ...traces import TraceSet
from .asking import Asking

_PROOFS = 3
"""A key passes if it explains all the rows of one proof, so that a garbled row cannot hide it."""
_FEWEST_ROWS_IN_A_PROOF = 2
_OUTPUT_BYTES_FOR_A_KEY_BYTE = 2


def simulated_key_checker(runs: Asking, traces: TraceSet, in_use: Array) -> KeyCheck | None:
    """A test of keys, or None if the stored outputs cannot tell the right one.

    They cannot if they are too few, or if a key bit that is in use has no effect on them: nearly
    every PIN gets the same answers as the right one.

    Args:
        runs: The firmware or the core.
        traces: The set.
        in_use: For each key bit, whether the code is seen to compute with it.
    """
    output_fields = ("plaintext",) if runs.plan.operation == DECRYPT else ("ciphertext", "tag")
    stored_fields = [name for name in output_fields if name in traces]
    output_bytes = sum(traces.columns[name].shape[1] for name in stored_fields)
    if output_bytes == 0 or traces.meta.get("tags") == "wrong":
        return None
    wanted_bytes = _OUTPUT_BYTES_FOR_A_KEY_BYTE * runs.plan.cipher.key_bytes
    rows_in_a_proof = max(-(-wanted_bytes // output_bytes), _FEWEST_ROWS_IN_A_PROOF)
    proofs = min(_PROOFS, len(traces) // rows_in_a_proof)
    if proofs == 0:
        return None
    stored = traces.read(0, proofs * rows_in_a_proof, traces.fields)
    expected = np.hstack([stored[name] for name in stored_fields]).reshape(proofs, -1)
    public = runs.public_inputs(stored)

    def answers(keys: Array) -> Array:
        """(keys, proofs, bytes)."""
        inputs = {name: np.tile(rows, (len(keys), 1)) for name, rows in public.items()}
        inputs["key"] = keys.repeat(proofs * rows_in_a_proof, axis=0)
        outputs = runs.outputs(runs.with_masks(inputs, np.random.default_rng(0)))
        return np.hstack([outputs[name] for name in stored_fields]).reshape(len(keys), proofs, -1)

    any_key = runs.draw(np.random.default_rng(8), 1)["key"]
    usual = answers(any_key)
    if usual.shape[1:] != expected.shape:
        return None
    neighbours = any_key ^ from_bits(np.eye(runs.key_bits, dtype=np.uint8))
    has_effect = (answers(neighbours) != usual).any(axis=2).all(axis=1)
    if not has_effect.any() or (in_use & ~has_effect).any():
        return None
    return lambda keys: (answers(keys) == expected).all(axis=2).any(axis=1)
