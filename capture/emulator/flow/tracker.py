"""Taint tracking: which values of a running machine come from its inputs, and by which steps.

Every register, and every byte of RAM, holds a `Value` or else None, for one that comes from no
input. Copies share a `Value`, so only work adds to the graph. What a branch decides is not
followed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ....common.errors import BenchError
from ..cortex_m import PC
from ..disassembly import disassemble
from ..engine import Moment
from ..machine import Machine
from .effects import (
    FLAGS,
    REGISTER_COUNT,
    Computation,
    Condition,
    Copy,
    Effect,
    Transfer,
    effect_of,
)

# The bits of a value's `origins`. They are plain numbers, as enums are slow to combine.
KEY = 1
DATA = 2
SEED = 4

_ADDRESS_MASK = 0xFFFF_FFFF
_HALFWORD_BYTES = 2
_FIRST_OF_TWO_HALFWORDS = 0xE800
"""A Thumb instruction whose first halfword is this or more has a second one."""


@dataclass(eq=False, slots=True)
class Value:
    """A value that comes from an input.

    Attributes:
        origins: Which of `KEY`, `DATA` and `SEED` it comes from.
        parents: The values that it was made from. An input has none.
        address: The instruction that computed it. None for an input, or for bytes that a load only
            put side by side.
        triggered: Whether the trigger was high when it was made.
        aside: Whether it was made in code that is set aside.
        cycle: The cycles of its request that had passed when it was made.
    """

    origins: int
    parents: Sequence["Value"] = ()
    address: int | None = None
    triggered: bool = False
    aside: bool = False
    cycle: int = 0


class Tracker:
    """Follows a machine's values. Call `step` before each instruction.

    Attributes:
        computed: Every value that an instruction computed, in order.
    """

    def __init__(self, machine: Machine) -> None:
        self.computed: list[Value] = []
        self._machine = machine
        self._registers: list[Value | None] = [None] * REGISTER_COUNT
        self._memory: dict[int, Value | None] = {}
        self._effects: dict[int, Effect] = {}
        self._moment = Moment(address=0, triggered=False, cycles=0, reply_bytes=0)
        self._conditional = range(0)  # the addresses that the last IT governs
        self._awaited: Value | None = None
        self._awaited_bytes = b""
        self._last_store = range(0)

    def await_input(self, content: bytes, origin: int) -> None:
        """Take these bytes for an input, in the first place where they stand whole in RAM.

        That works for any serial protocol, and leaves out the work of decoding it.
        """
        self._awaited = Value(origin)
        self._awaited_bytes = content

    def mark_input(self, address: int, size: int, origin: int) -> None:
        """Take what these bytes of RAM hold now for an input."""
        self._store(range(address, address + size), Value(origin))

    def values_of(self, content: bytes) -> list[Value]:
        """The values of every place in RAM that holds these bytes."""
        board = self._machine.board
        ram = self._machine.read(board.ram_start, board.ram_kib * 1024)
        values = []
        offset = ram.find(content)
        while offset >= 0:
            values += self._values_at(board.ram_start + offset, len(content))
            offset = ram.find(content, offset + 1)
        return values

    def last_stored(self) -> list[Value]:
        """The values that the latest store wrote, to RAM or to a peripheral."""
        return self._values_at(self._last_store.start, len(self._last_store))

    def step(self, moment: Moment) -> None:
        """Apply the instruction that is about to run."""
        if self._awaited is not None and self._last_store:
            self._look_for_input()
        address = moment.address
        self._moment = moment
        if address not in self._conditional:
            self._conditional = range(0)

        effect = self._effects.get(address) or self._decode(address)
        if isinstance(effect, Computation):
            self._compute(effect)
        elif isinstance(effect, Transfer):
            self._transfer(effect)
        elif isinstance(effect, Copy):
            self._copy(effect)
        else:
            self._conditional = self._block_after(address, effect)

    def _decode(self, address: int) -> Effect:
        code = self._machine.read(address, self._size_at(address))
        disassembled = disassemble(code, address)
        if disassembled is None:
            raise BenchError(f"The firmware faulted at {address:#010x}: not an instruction.")
        self._effects[address] = effect_of(disassembled)
        return self._effects[address]

    def _size_at(self, address: int) -> int:
        first = int.from_bytes(self._machine.read(address, _HALFWORD_BYTES), "little")
        return 2 * _HALFWORD_BYTES if first >= _FIRST_OF_TWO_HALFWORDS else _HALFWORD_BYTES

    def _block_after(self, address: int, condition: Condition) -> range:
        start = address + _HALFWORD_BYTES
        stop = start
        for _ in range(condition.count):
            stop += self._size_at(stop)
        return range(start, stop)

    def _compute(self, effect: Computation) -> None:
        if not effect.written:
            return
        read = effect.read
        written = effect.written
        if self._conditional:
            read += (FLAGS,)
            if not effect.is_comparison:  # which alone sets the flags within an IT block
                written = tuple(number for number in written if number != FLAGS)
        result = self._result_of(self._registers[number] for number in read)
        for number in written:
            self._registers[number] = result

    def _copy(self, effect: Copy) -> None:
        values = [self._registers[number] for number in effect.read]
        choosers = self._choosers()
        for number, value in zip(effect.written, values, strict=True):
            self._registers[number] = self._chosen(value, choosers)

    def _transfer(self, effect: Transfer) -> None:
        if effect.base == PC:  # a constant from beside the code
            for number in effect.registers:
                self._registers[number] = None
            return
        registers = self._machine.registers()
        address = registers[effect.base] + effect.offset
        choosers = self._choosers(effect.base)
        if effect.index is not None:
            address += registers[effect.index] << effect.shift
            choosers = self._choosers(effect.base, effect.index)
        start = address & _ADDRESS_MASK

        for place, number in enumerate(effect.registers):
            address = start + place * effect.width
            if not effect.is_load:
                value = self._chosen(self._registers[number], choosers)
                self._store(range(address, address + effect.width), value)
            elif number != PC:
                self._registers[number] = self._chosen(self._load(address, effect.width), choosers)
        if not effect.is_load:
            self._last_store = range(start, start + effect.width * len(effect.registers))

    def _choosers(self, *numbers: int) -> list[Value]:
        """The values that decide what is moved: those in these registers, and an IT's flags."""
        if self._conditional:
            numbers += (FLAGS,)
        return [value for number in numbers if (value := self._registers[number])]

    def _chosen(self, value: Value | None, choosers: list[Value]) -> Value | None:
        """A value that is moved. If an input chose it, as in a table look-up, that is work."""
        if not choosers:
            return value
        return self._result_of([value, *choosers])

    def _result_of(self, operands: Iterable[Value | None]) -> Value | None:
        parents = [operand for operand in operands if operand]
        if not parents:
            return None
        now = self._moment
        result = Value(
            _origins_of(parents), parents, now.address, now.triggered, now.is_aside, now.cycles
        )
        self.computed.append(result)
        return result

    def _load(self, address: int, size: int) -> Value | None:
        parts = self._values_at(address, size)
        if len(parts) > 1:
            return Value(
                _origins_of(parts),
                parts,
                triggered=all(part.triggered for part in parts),
                aside=all(part.aside for part in parts),
                cycle=max(part.cycle for part in parts),
            )
        return parts[0] if parts else None

    def _values_at(self, address: int, size: int) -> list[Value]:
        """The distinct values in some bytes of memory."""
        values = dict.fromkeys(map(self._memory.get, range(address, address + size)))
        return [value for value in values if value]

    def _store(self, addresses: range, value: Value | None) -> None:
        for address in addresses:
            self._memory[address] = value

    def _look_for_input(self) -> None:
        """Mark the awaited input, if the last store completed it."""
        ram_start = self._machine.board.ram_start
        size = len(self._awaited_bytes)
        start = max(self._last_store.start - ram_start - size, 0)
        stop = max(self._last_store.stop - ram_start + size, 0)
        self._last_store = range(0)
        offset = self._machine.read(ram_start + start, stop - start).find(self._awaited_bytes)
        if offset >= 0:
            address = ram_start + start + offset
            self._store(range(address, address + size), self._awaited)
            self._awaited = None


def _origins_of(values: Iterable[Value]) -> int:
    origins = 0
    for value in values:
        origins |= value.origins
    return origins


def ancestry(values: Iterable[Value]) -> set[Value]:
    """These values, and all that they were made from."""
    reached = set(values)
    waiting = list(reached)
    while waiting:
        for parent in waiting.pop().parents:
            if parent not in reached:
                reached.add(parent)
                waiting.append(parent)
    return reached
