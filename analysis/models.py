"""Leakage models: what a trace should show for each guess of one key byte."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.arrays import WEIGHT, Array, Batch
from ..common.errors import InputError

XOR = np.bitwise_xor.outer(np.arange(256), np.arange(256)).astype(np.uint8)
SECRET_FIELDS = ("key", "masks")


@dataclass(frozen=True)
class TableModel:
    """Part i leaks `leakage[table[classes[i] ^ guess] ^ others[i]]`: fast for all guesses at once.

    `classes` and `others` map a batch to (n, parts) bytes. `table` is (256,) or (parts, 256).
    With `others`, the leakage is the Hamming weight, so the model is a distance.
    """

    classes: Callable[[Batch], Array]
    table: Array
    others: Callable[[Batch], Array] | None = None
    leakage: Array | None = None

    def tables(self, parts: int) -> Array:
        return np.broadcast_to(self.table, (parts, 256))

    def values(self, batch: Batch, guesses: Array) -> Array:
        """The intermediate bytes, (n, parts), under one guess for each part, or for each row."""
        index = self.classes(batch) ^ guesses
        values = self.tables(index.shape[1])[np.arange(index.shape[1]), index]
        return values if self.others is None else values ^ self.others(batch)

    def predict(self, batch: Batch, guess: int) -> Array:
        values = self.values(batch, np.array(guess, np.uint8))
        return (WEIGHT if self.leakage is None else self.leakage)[values]


class JointModel(TableModel):
    """For two unknown bytes at once: each part comes 256 times in a row, once for each value of the
    other byte, and a guess scores as its best."""

    def fold(self, scores: Array) -> Array:
        """From (checkpoints, parts, 256) to (checkpoints, key bytes, 256)."""
        return scores.reshape(len(scores), -1, 256, 256).max(axis=2)


@dataclass(frozen=True)
class FunctionModel:
    """A user's `function(fields, guess)`, which returns (n, parts) or (n,) predictions."""

    function: Callable[[Batch, int], Any]

    def predict(self, batch: Batch, guess: int) -> Array:
        count = len(batch["traces"])
        fields = {n: rows for n, rows in batch.items() if n not in ("traces", *SECRET_FIELDS)}
        try:
            values = np.asarray(self.function(fields, guess), np.float64)
        except Exception as error:
            raise InputError(
                f"The model failed for guess {guess}: {error!r}. It is called as model(fields, "
                f"guess), and these fields exist: {', '.join(fields) or 'none'}."
            ) from error
        if values.ndim not in (1, 2) or len(values) != count or not np.isfinite(values).all():
            raise InputError(
                f"The model must return finite numbers of shape ({count}, key bytes), and returned "
                f"shape {values.shape}."
            )
        return values.reshape(count, -1)


Model = TableModel | FunctionModel


def count_parts(model: Model, batch: Batch) -> int:
    return model.predict({name: rows[:2] for name, rows in batch.items()}, 0).shape[1]


def field(name: str, columns: Any = slice(None)) -> Callable[[Batch], Array]:
    return lambda batch: batch[name][:, columns]
