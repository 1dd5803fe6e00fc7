"""Checking what a bench returned, before any of it is stored or analysed."""

import numbers
import os
from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np

from ..ciphers import NO_CIPHER
from ..common.arrays import Array, Batch
from ..common.errors import BenchError
from ..common.spelling import option
from ..traces.fields import NUMBER_FIELDS
from .bench import Bench
from .benches import own_settings
from .plans import ACCEPTED, DECRYPT


def check_sizes(bench: Bench) -> None:
    """Raise unless a bench that has been set up knows the size of its traces and its batches."""
    for name in ("samples", "batch_size"):
        size = getattr(bench, name, None)
        if not isinstance(size, numbers.Integral) or size < 1:
            raise BenchError(
                f"The {bench.name} bench's {name} is {size!r}. Set self.{name} in its __init__."
            )


def described(bench: Bench, reserved: Collection[str]) -> dict[str, Any]:
    """What a bench says of itself, with its own settings, as plain JSON values."""
    facts = bench.describe()
    if not isinstance(facts, dict):
        raise BenchError(f"The {bench.name} bench's describe() must return a dict.")
    for name in facts:
        if name in reserved:
            raise BenchError(f"The {bench.name} bench's describe() must not set {name!r}.")
    if settings := own_settings(bench):
        facts = facts | {"bench_settings": settings}
    return msgspec.to_builtins(facts, enc_hook=_as_plain_value)


def _as_plain_value(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return type(value).__name__  # such as an open instrument, whose text differs on each run


def check_answer(bench: Bench, first: int, inputs: Batch, answer: Batch) -> None:
    """Raise unless `answer` has a trace for each input, and the reference cipher's outputs."""
    if not bench.plan.cipher.has_reference:
        _check_unknown_outputs(bench, first, len(inputs["key"]), answer)
        return
    expected_outputs = bench.plan.outputs(inputs)
    _check_shapes(bench, len(inputs["key"]), expected_outputs, answer)
    if ACCEPTED in expected_outputs:
        _check_verdicts(bench, first, answer[ACCEPTED], expected_outputs[ACCEPTED])
    for name, expected in expected_outputs.items():
        _check_output(bench, first, name, answer[name], expected)


def _check_unknown_outputs(bench: Bench, first: int, count: int, answer: Batch) -> None:
    """Without a reference, an output may be any bytes, of one length for all traces."""
    plan = bench.plan
    names = ["plaintext", ACCEPTED] if plan.operation == DECRYPT else ["ciphertext", "tag"]
    if not plan.cipher.authenticated:
        names.pop()
    shaped = {}
    for name in names:
        output = answer.get(name) if isinstance(answer, dict) else None
        shaped[name] = np.empty((count, 0))
        if isinstance(output, np.ndarray) and output.ndim == 2:
            shaped[name] = np.empty((count, output.shape[1]))
    _check_shapes(bench, count, shaped, answer)
    if ACCEPTED in names and "tag" not in plan.given:
        _check_verdicts(bench, first, answer[ACCEPTED], np.full((count, 1), plan.tags == "right"))


def _check_verdicts(bench: Bench, first: int, accepted: Array, is_right: Array) -> None:
    wrong_rows = np.flatnonzero(accepted != is_right)
    if len(wrong_rows) == 0:
        return
    row = wrong_rows[0]
    fault = "refused a right tag" if is_right[row] else "accepted a wrong tag"
    raise BenchError(
        f"{bench.variant.name} {fault}, in trace {first + row}. Fix its decryption: lb_decrypt "
        "must write the tag that it computes to job->tag."
    )


def _check_shapes(bench: Bench, count: int, expected_outputs: Batch, answer: Batch) -> None:
    culprit = f"The {bench.name} bench's measure()"
    required = {"traces": (count, bench.samples)}
    required |= {name: rows.shape for name, rows in expected_outputs.items()}
    if not isinstance(answer, dict) or not required.keys() <= answer.keys():
        raise BenchError(f"{culprit} must return a dict with {', '.join(required)}.")
    # The groups are the plan's to draw, not the bench's.
    optional = {name: (count,) for name in NUMBER_FIELDS if name != "group"}
    shapes = required | optional
    for name, rows in answer.items():
        if name not in shapes:
            raise BenchError(f"{culprit} returned {name!r}. It may return: {', '.join(shapes)}.")
        if not isinstance(rows, np.ndarray) or rows.shape != shapes[name]:
            received = rows.shape if isinstance(rows, np.ndarray) else f"a {type(rows).__name__}"
            raise BenchError(
                f"{culprit} must return {name} as an array of shape {shapes[name]}, not {received}."
            )
        if name in expected_outputs and rows.dtype != np.uint8:
            raise BenchError(f"{culprit} must return {name} as uint8, not {rows.dtype}.")


def _check_output(bench: Bench, first: int, name: str, received: Array, expected: Array) -> None:
    wrong_rows = np.flatnonzero((received != expected).any(axis=1))
    if len(wrong_rows) == 0:
        return
    row = wrong_rows[0]
    raise BenchError(
        f"{bench.variant.name} does not compute {bench.plan.cipher.name}: trace {first + row} gave "
        f"the {name} {received[row].tobytes().hex()} instead of {expected[row].tobytes().hex()}. "
        f"Fix the implementation or name its {option('cipher')}. For code that is no known "
        f"cipher, give {option('cipher', NO_CIPHER)}."
    )
