"""What a set's target was asked to do, so that the attack can ask the same under other keys."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ...analysis.values import require_widths
from ...capture import Inputs
from ...capture.plans import DECRYPT, ENCRYPT, SEED_BYTES, SET_KEY, Plan
from ...common.arrays import Batch
from ...common.errors import InputError, choose
from ...common.spelling import option
from ...firmware import Variant
from ...traces import TraceSet
from ..calibration.activity import input_fields

_EXAMPLE_ROWS = 256


@dataclass(frozen=True)
class Asking(ABC):
    """What it takes to ask firmware or a core for an operation.

    Attributes:
        plan: The operation, the lengths of its inputs, and whether it draws randomness.
        example: Some public inputs that it takes, with a row for each trace.
    """

    plan: Plan
    example: Batch

    @property
    @abstractmethod
    def name(self) -> str:
        """That of the variant."""

    @property
    @abstractmethod
    def model_label(self) -> str:
        """What to call the power model that is assumed."""

    @abstractmethod
    def outputs(self, inputs: Batch) -> Batch:
        """What it answers to these rows."""

    @property
    def key_bits(self) -> int:
        """How many bits the key has."""
        return 8 * self.plan.cipher.key_bytes

    def public_inputs(self, batch: Batch) -> Batch:
        """The fields of a set's rows that are sent, beside the key and the masks."""
        count = len(next(iter(batch.values())))
        # An empty field is not stored, and must yet be sent.
        return {name: batch.get(name, np.empty((count, 0), np.uint8)) for name in self.example}

    def draw(self, random: np.random.Generator, count: int) -> Batch:
        """Rows of the example, each with a random key and a seed for the masks."""
        available = len(next(iter(self.example.values())))
        rows = np.resize(random.permutation(available), count)
        public = {name: values[rows] for name, values in self.example.items()}
        keys = random.integers(0, 256, (count, self.plan.cipher.key_bytes), np.uint8)
        return self.with_masks(public | {"key": keys}, random)

    def with_masks(self, inputs: Batch, random: np.random.Generator) -> Batch:
        """The same rows with new seeds for the masks, if the firmware takes any."""
        if self.plan.masks is None:
            return inputs
        count = len(inputs[self.plan.message_field])
        stop = 256 if self.plan.masks else 1
        return inputs | {"masks": random.integers(0, stop, (count, SEED_BYTES), np.uint8)}


def with_any_key(
    traces: TraceSet, variant: Variant, cipher: str | None, key_bytes: int | None
) -> TraceSet:
    """The set with a key of zeros. Only its length matters, which is `key_bytes` if given."""
    operation = traces.meta.get("operation", ENCRYPT)
    if operation == SET_KEY:
        raise InputError(
            f"{traces.name} shows a key being set, and no input meets the key there. Attack a set "
            f"of {option('operation', ENCRYPT)} or {DECRYPT}."
        )
    choose("operation", operation, dict.fromkeys((ENCRYPT, DECRYPT)))
    if key_bytes is None:
        key_bytes = int(traces.meta.get("key_bytes", variant.cipher(cipher).key_bytes))
    if key_bytes == 0:
        raise InputError("This code takes no key, so there is none to recover. Use `tvla`.")
    return traces.replace(key=bytes(key_bytes))


def plan_and_example(traces: TraceSet, variant: Variant, cipher: str | None) -> tuple[Plan, Batch]:
    """Those of an `Asking`, for a set that has some key."""
    meta = traces.meta
    operation = meta.get("operation", ENCRYPT)
    message_field = input_fields(operation)[-1]
    sent = [name for name in input_fields(operation) if name in traces]
    rows = traces.read(0, _EXAMPLE_ROWS, sent)
    is_rng_off = "off" in (meta.get("rng"), meta.get("hardware_rng"))
    inputs = Inputs(cipher=cipher, given=rows, operation=operation, rng=not is_rng_off)
    if message_field not in rows and inputs.cipher_of(variant).authenticated:
        inputs = replace(inputs, message_bytes=0)
    blocks = [name for name in ("nonce", message_field) if name in rows]
    require_widths(traces, inputs.cipher_of(variant), *blocks)
    plan = inputs.plan_for(variant)
    other_fields = sorted(plan.widths.keys() - {"key", plan.public_input})
    public = [plan.public_input, *other_fields]
    traces.require(*(name for name in public if plan.widths[name]))
    empty = np.empty((len(rows["key"]), 0), np.uint8)
    return plan, {name: rows.get(name, empty) for name in public}
