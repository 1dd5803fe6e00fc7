"""Running one encryption under the tracker, and summing up where its work was done."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ....common.arrays import Batch
from ....common.errors import BenchError
from ....firmware import Image
from ....firmware.tools.symbols import function_starts
from ...link.simpleserial import FRAMINGS, parse_reply
from ...link.target import requests
from ...plans import SEED_BYTES, Plan
from ..cortex_m import LR
from ..disassembly import disassemble
from ..engine import Moment
from ..host import boot, naming_the_line
from ..model import PowerModel
from ..model_files import get_model
from .tracker import DATA, KEY, SEED, Tracker, Value, ancestry

OWN_FUNCTIONS = ("lb_set_key", "lb_prepare", "lb_finish")
"""The functions of a variant that the harness calls outside the trigger."""

_ORIGINS = {"key": KEY, "masks": SEED, "nonce": DATA, "associated_data": DATA, "plaintext": DATA}
"""In the order of sending."""
_RECOGNISABLE_BYTES = 4
"""A shorter input or output would be found in RAM by chance."""
_THUMB_BIT = 1
_LONGEST_INSTRUCTION = 4


@dataclass(frozen=True)
class Flow:
    """Where one encryption did its work.

    A *step* is an instruction that computes a value from both the key and the data. A *key
    addition* is a step that brings the key, or a value made from it alone, to the data.

    Attributes:
        steps_inside: The steps that lead to the output, under the trigger.
        steps_outside: The address of each such step outside the trigger.
        additions_outside: The address of each key addition among those.
        recombinations: How many of those steps only XOR two shares from under the trigger.
        unused_additions: The address of each key addition outside the trigger that does not lead
            to the output.
        uses_seed: Whether anything under the trigger is computed from the host's seed.
        own_cycles: The cycles outside the trigger of each of `OWN_FUNCTIONS` that was called.
        cycles_outside: All cycles outside the trigger of the request that encrypts. They include
            the serial protocol.
    """

    steps_inside: int
    steps_outside: list[int]
    additions_outside: list[int]
    recombinations: int
    unused_additions: list[int]
    uses_seed: bool
    own_cycles: dict[str, int]
    cycles_outside: int


def follow(image: Image, plan: Plan, power_model: PowerModel | None = None) -> Flow:
    """Boot the image, and follow one encryption with the plan's cipher and lengths.

    Cycles are counted with the timing of the power model, which by default is the board's.
    """
    with naming_the_line(image):
        return _Follower(image, plan, get_model(power_model, image.board)).run()


def _recognisable_inputs(plan: Plan) -> Batch:
    """One row of random inputs. The plan's own will not do, as a user may have chosen zeros."""
    widths = dict(plan.widths)
    if plan.masks is not None:
        widths["masks"] = SEED_BYTES
    random = np.random.default_rng(0)
    return {name: random.integers(1, 256, (1, size), np.uint8) for name, size in widths.items()}


def _outputs_for(image: Image, plan: Plan, inputs: Batch) -> list[bytes]:
    """The outputs to look for: the reference cipher's, or else the firmware's own in a dry run."""
    if plan.cipher.has_reference:
        return [rows.tobytes() for rows in plan.cipher.outputs(inputs).values()]
    machine = boot(image)
    frames = requests(image.protocol, inputs, inputs)
    replies = [machine.send(frame.tobytes()).output for frame in frames]
    return [parse_reply(FRAMINGS[image.protocol], replies[-1])]


class _Follower:
    """One machine, and what is noted as it runs."""

    def __init__(self, image: Image, plan: Plan, power_model: PowerModel) -> None:
        self._protocol = image.protocol
        self._inputs = _recognisable_inputs(plan)
        self._outputs = _outputs_for(image, plan, self._inputs)
        self._output_values: list[Value] = []
        self._is_output_short = all(len(output) < _RECOGNISABLE_BYTES for output in self._outputs)
        self._sent_values: list[Value] = []
        self._bytes_sent = 0

        starts = function_starts(image.elf)
        self._own_starts = {starts[name]: name for name in OWN_FUNCTIONS if name in starts}
        self._own_cycles: Counter[str] = Counter()
        self._function: str | None = None  # the one of `OWN_FUNCTIONS` that is running
        self._return_address = 0
        self._cycles_before = 0
        self._was_triggered = False
        self._cycles_outside = 0

        self._machine = boot(image, power_model)
        self._tracker = Tracker(self._machine)

    def run(self) -> Flow:
        replies = [self._send(name) for name in _ORIGINS if name in self._inputs]
        if parse_reply(FRAMINGS[self._protocol], replies[-1]) != b"".join(self._outputs):
            raise BenchError("In the emulator, the firmware gives a wrong output.")
        return self._summary()

    def _send(self, name: str) -> bytes:
        """Send one input, and return the reply."""
        content = self._inputs[name].tobytes()
        if len(content) >= _RECOGNISABLE_BYTES:
            self._tracker.await_input(content, _ORIGINS[name])
        self._bytes_sent = 0
        self._output_values = []  # only the last reply holds the output
        self._cycles_before = 0
        self._cycles_outside = 0
        [frame] = requests(self._protocol, self._inputs, [name])
        return self._machine.send(frame.tobytes(), observer=self._on_instruction).output

    def _on_instruction(self, moment: Moment) -> None:
        self._count_cycles(moment)
        if moment.reply_bytes > self._bytes_sent:
            self._bytes_sent = moment.reply_bytes
            self._sent_values += self._tracker.last_stored()
            # The output is sought while the reply is sent, since it may be wiped afterwards.
            if not self._output_values:
                self._look_for_output()
        self._tracker.step(moment)

    def _look_for_output(self) -> None:
        for output in self._outputs:
            if len(output) >= _RECOGNISABLE_BYTES or (output and self._is_output_short):
                self._output_values += self._tracker.values_of(output)

    def _real_output_values(self) -> list[Value]:
        """A short output is also found by chance, so it counts only where the reply came from."""
        if not self._is_output_short:
            return self._output_values
        behind_reply = ancestry(self._sent_values)
        return [value for value in self._output_values if value in behind_reply]

    def _count_cycles(self, moment: Moment) -> None:
        """Count the cycles of the instruction before this one, if the trigger was low."""
        if not self._was_triggered:
            cycles = moment.cycles - self._cycles_before
            self._cycles_outside += cycles
            if self._function is not None:
                self._own_cycles[self._function] += cycles
        self._cycles_before = moment.cycles
        self._was_triggered = moment.triggered

        if self._function is None and moment.address in self._own_starts:
            self._function = self._own_starts[moment.address]
            self._return_address = self._machine.registers()[LR] & ~_THUMB_BIT
        elif moment.address == self._return_address:
            self._function = None

    def _summary(self) -> Flow:
        computed = self._tracker.computed
        behind_output = ancestry(self._real_output_values())
        steps = [value for value in computed if _key_and_data(value) == KEY | DATA]
        outside = [step for step in steps if not step.triggered]
        additions = [step for step in outside if _is_key_addition(step)]
        return Flow(
            steps_inside=sum(step.triggered and step in behind_output for step in steps),
            steps_outside=_addresses([step for step in outside if step in behind_output]),
            additions_outside=_addresses([step for step in additions if step in behind_output]),
            recombinations=sum(self._recombines(step) for step in outside if step in behind_output),
            unused_additions=_addresses([step for step in additions if step not in behind_output]),
            uses_seed=any(value.triggered and value.origins & SEED for value in computed),
            own_cycles=dict(self._own_cycles),
            cycles_outside=self._cycles_outside,
        )

    def _recombines(self, step: Value) -> bool:
        """Whether a step XORs two values, each from under the trigger or a mere mask."""
        are_shares = all(parent.triggered or not _key_and_data(parent) for parent in step.parents)
        if step.address is None or len(step.parents) != 2 or not are_shares:
            return False
        code = self._machine.read(step.address, _LONGEST_INSTRUCTION)
        instruction = disassemble(code, step.address)
        return instruction is not None and instruction.mnemonic.startswith("eor")


def _key_and_data(value: Value) -> int:
    return value.origins & (KEY | DATA)


def _is_key_addition(step: Value) -> bool:
    """Whether a step outside the trigger takes in key material.

    A value from under the trigger does not count, even if only the key went into it: it is a share
    of the result, which the step recombines with the other.
    """
    return any(_key_and_data(parent) == KEY and not parent.triggered for parent in step.parents)


def _addresses(values: list[Value]) -> list[int]:
    return [value.address for value in values if value.address is not None]
