"""The inputs that the check sends. Public data may choose the path, so one is not enough."""

from dataclasses import replace

import numpy as np

from ...capture.plans import PILOT, SEED_BYTES, Plan
from ...capture.references.emulated import with_seal
from ...common.arrays import Array, Batch
from ...firmware import Image
from ...traces.input_rows import count_rows

_BYTE_VALUES = 256
_RANDOM_ROWS = 64
_MOST_GIVEN_ROWS = 1024


class Inputs:
    """Makes rows of inputs with a plan's lengths. A decryption's tags are right unless it says so.

    Args:
        image: The firmware, which makes the tags where no reference cipher can.
        plan: The operation, the lengths, and any rows that the user gave.
        is_secret_sought: Whether the secret is found in RAM by its bytes. It is then always random.

    Attributes:
        secret_field: `key`, or the message for code that has no key.
    """

    def __init__(self, image: Image, plan: Plan, is_secret_sought: bool) -> None:
        self.secret_field = "key" if plan.widths["key"] else plan.message_field
        self._plan = plan
        self._is_secret_sought = is_secret_sought
        self._public_fields = [name for name in plan.widths if name != self.secret_field]
        self._random = np.random.default_rng(plan.seed)
        self._tagging = replace(plan, tags="right", given={})
        if "tag" in plan.widths and not plan.cipher.has_reference:
            self._tagging = with_seal(self._tagging, image)

    def random(self, count: int = 1) -> Batch:
        """Rows without a zero byte, so that they stand out in RAM."""
        return self._completed(self._drawn(count))

    def special(self) -> list[Batch]:
        """Single rows at which code often has a special case, the likeliest first."""
        equal = self._drawn(1)
        for name in self._public_fields:
            equal[name] = np.resize(equal[self.secret_field], equal[name].shape)
        rows = [self._completed(equal)]
        for byte in (0x00, 0xFF):
            filled = self._filled(np.array([byte], np.uint8), list(self._plan.widths))
            rows.append(self._completed(self._with_usable_secret(filled)))
        rows.append(self._with_usable_secret(self._planned(PILOT, 1)))
        if "tag" in self._plan.widths:
            rows.insert(0, self.with_wrong_tags(self.random()))
        return rows

    def many(self) -> Batch:
        """Rows among which to look for other paths: every value of every public byte, and more."""
        every_byte = self._filled(np.arange(_BYTE_VALUES, dtype=np.uint8), self._public_fields)
        batches = [self._completed(every_byte), self.random(_RANDOM_ROWS)]
        if self._plan.given:
            count = min(count_rows(self._plan.given), _MOST_GIVEN_ROWS)
            batches.insert(0, self._with_usable_secret(self._planned(0, count)))
        return joined(batches)

    def with_other_secrets(self, row: Batch, count: int) -> Batch:
        """Copies of a row that differ only in the secret. A tag is then wrong in all of them."""
        rows = repeated(row, count)
        secrets = self._random.integers(0, _BYTE_VALUES, rows[self.secret_field].shape, np.uint8)
        secrets[0] = 0x00
        secrets[1] = 0xFF
        rows[self.secret_field] = secrets
        return self.with_wrong_tags(rows) if "tag" in rows else rows

    def with_wrong_tags(self, rows: Batch) -> Batch:
        """The same rows with tags in which every byte is wrong."""
        return rows | {"tag": rows["tag"] ^ self._bytes(*rows["tag"].shape)}

    def with_new_keys(self, rows: Batch) -> Batch:
        """The same rows with other secrets, and the tags that go with those."""
        secrets = self._bytes(*rows[self.secret_field].shape)
        return self._completed(rows | {self.secret_field: secrets})

    def scattered(self, count: int) -> Batch:
        """Random rows in which a byte may have any value."""
        rows = self._drawn(count)
        for name in self._plan.widths:
            rows[name] = self._random.integers(0, _BYTE_VALUES, rows[name].shape, np.uint8)
        return self._completed(rows)

    def _bytes(self, count: int, size: int) -> Array:
        return self._random.integers(1, _BYTE_VALUES, (count, size), np.uint8)

    def _drawn(self, count: int) -> Batch:
        rows = {name: self._bytes(count, size) for name, size in self._plan.widths.items()}
        if self._plan.masks:
            rows["masks"] = self._bytes(count, SEED_BYTES)
        elif self._plan.masks is not None:
            rows["masks"] = np.zeros((count, SEED_BYTES), np.uint8)
        return rows

    def _filled(self, values: Array, fields: list[str]) -> Batch:
        """A row for each value, in which all bytes of these fields have it."""
        rows = self._drawn(len(values))
        for name in fields:
            rows[name][:] = values[:, None]
        return rows

    def _planned(self, first: int, count: int) -> Batch:
        rows = replace(self._plan, seal=self._tagging.seal).inputs(first, count)
        return {name: values for name, values in rows.items() if name != "group"}

    def _with_usable_secret(self, rows: Batch) -> Batch:
        if not self._is_secret_sought:
            return rows
        return rows | {self.secret_field: self._bytes(*rows[self.secret_field].shape)}

    def _completed(self, rows: Batch) -> Batch:
        return self._tagging.completed(rows)


def part_of(rows: Batch, part: slice) -> Batch:
    """Some rows, as a batch of their own."""
    return {name: values[part] for name, values in rows.items()}


def row_of(rows: Batch, number: int) -> Batch:
    """One row, as a batch of its own."""
    return part_of(rows, slice(number, number + 1))


def repeated(row: Batch, count: int) -> Batch:
    """Copies of one row."""
    return {name: values.repeat(count, axis=0) for name, values in row.items()}


def joined(batches: list[Batch]) -> Batch:
    """The rows of some batches, one after the other."""
    return {name: np.vstack([batch[name] for batch in batches]) for name in batches[0]}
