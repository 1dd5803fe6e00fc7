"""Where a Thumb instruction takes its values from, and where it puts them.

A register is given by its number: r0 to r15, then the flags, then the floating-point registers,
which masked assembly often uses as spare storage.
"""

from dataclasses import dataclass
from typing import Any

from capstone import arm_const as arm

from ..cortex_m import LR, PC, REGISTERS, SP

FLAGS = REGISTERS
_FIRST_SINGLE = FLAGS + 1
_SINGLES = 32
REGISTER_COUNT = _FIRST_SINGLE + _SINGLES

_CORE_NUMBERS = {getattr(arm, f"ARM_REG_R{number}"): number for number in range(REGISTERS)}
"""From Capstone's ids for the core registers to 0 to 15."""

_WORD_BYTES = 4
_BYTES_BY_SUFFIX = {"b": 1, "h": 2}
_BRANCHES = ("b", "bx", "cbz", "cbnz", "tbb", "tbh")
_NO_RESULT = ("msr", "pld", "pli")
_ONE_SOURCE = ("mov", "mvn", "uxt", "sxt", "rev", "rbit", "clz", "rrx", "adr", "mrs")
_TWO_RESULTS = ("umull", "smull", "umlal", "smlal", "umaal", "smlsld")
_COMPARISONS = ("cmp", "cmn", "tst", "teq")
_COPIES = ("mov", "vmov")
_READS_FLAGS = ("adc", "sbc", "rrx", "sel")
_SETS_FLAGS_FOR_SEL = ("uadd8", "usub8", "sadd8", "ssub8", "uadd16", "usub16", "sadd16", "ssub16")
_READS_DESTINATION = ("bfi", "bfc", "movt", "umlal", "smlal", "umaal")
_CANCELS_ITSELF = ("eor", "sub", "sbc")
"""With the same register twice, the result of these does not depend on it."""
_LOADS = ("ld", "pop", "vld", "vpop")
_STORES = ("st", "push", "vst", "vpush")


def _register_numbers() -> dict[int, tuple[int, ...]]:
    """From Capstone's ids to our numbers. A double is two singles."""
    numbers: dict[int, tuple[int, ...]] = {
        register: (number,) for register, number in _CORE_NUMBERS.items()
    }
    for single in range(_SINGLES):
        numbers[getattr(arm, f"ARM_REG_S{single}")] = (_FIRST_SINGLE + single,)
    for double in range(_SINGLES // 2):
        low = _FIRST_SINGLE + 2 * double
        numbers[getattr(arm, f"ARM_REG_D{double}")] = (low, low + 1)
    return numbers


_NUMBERS = _register_numbers()


@dataclass(frozen=True, slots=True)
class Computation:
    """Each of the registers `written` gets a function of all those `read`."""

    read: tuple[int, ...] = ()
    written: tuple[int, ...] = ()
    is_comparison: bool = False


@dataclass(frozen=True, slots=True)
class Copy:
    """Each of the registers `written` gets the value of the one in its place in `read`."""

    read: tuple[int, ...]
    written: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Transfer:
    """A load or store of `width` bytes for each register, from base + (index << shift) + offset."""

    is_load: bool
    registers: tuple[int, ...]
    width: int
    base: int
    offset: int = 0
    index: int | None = None
    shift: int = 0


@dataclass(frozen=True, slots=True)
class Condition:
    """An IT: the flags decide which of the next `count` instructions run."""

    count: int


Effect = Computation | Copy | Transfer | Condition


def effect_of(disassembled: Any) -> Effect:
    """The effect of one of Capstone's instructions."""
    name = disassembled.insn_name()
    if name == "it":
        return Condition(count=len(disassembled.mnemonic) - 1)  # it, itt, ite, ittt, ...
    if name in ("bl", "blx"):
        return Computation(written=(LR,))
    if name in _BRANCHES:
        return Computation()
    if name.startswith(_LOADS + _STORES):
        return _transfer(disassembled, name)
    return _computation(disassembled, name)


def _operands_of(disassembled: Any, operand_type: int) -> list[Any]:
    """The instruction's operands of one of Capstone's types."""
    return [operand for operand in disassembled.operands if operand.type == operand_type]


def _transfer_bytes(name: str) -> int:
    """The bytes that a load or store of this name moves for each register."""
    suffix = name.rstrip("t")[-1]  # the t of ldrbt means unprivileged
    return _BYTES_BY_SUFFIX.get(suffix, _WORD_BYTES)


def _result_count(name: str) -> int:
    """How many of the registers that a computation names first are its destinations."""
    if name in _NO_RESULT:
        return 0
    return 2 if name.startswith(_TWO_RESULTS) else 1


def _registers(disassembled: Any) -> tuple[int, ...]:
    """The registers that the instruction names outside brackets, in order."""
    operands = _operands_of(disassembled, arm.ARM_OP_REG)
    return tuple(number for operand in operands for number in _NUMBERS.get(operand.reg, ()))


def _transfer(disassembled: Any, name: str) -> Transfer:
    is_load = name.startswith(_LOADS)
    registers = _registers(disassembled)
    in_brackets = _operands_of(disassembled, arm.ARM_OP_MEM)
    if not in_brackets:
        return _block_transfer(name, is_load, registers)

    [operand] = in_brackets
    if name.startswith("strex"):  # its first register receives a status, and is not stored
        registers = registers[1:]
    is_post_indexed = "]," in disassembled.op_str  # [r0], #4
    return Transfer(
        is_load=is_load,
        registers=registers,
        width=_transfer_bytes(name),
        base=_CORE_NUMBERS[operand.mem.base],
        offset=0 if is_post_indexed else operand.mem.disp,
        index=_CORE_NUMBERS.get(operand.mem.index),
        shift=operand.shift.value,
    )


def _block_transfer(name: str, is_load: bool, registers: tuple[int, ...]) -> Transfer:
    if name.endswith(("push", "pop")):
        base = SP
    else:
        base = registers[0]
        registers = registers[1:]
    goes_down = name.endswith(("push", "db"))
    offset = -_WORD_BYTES * len(registers) if goes_down else 0
    return Transfer(is_load, registers, _WORD_BYTES, base, offset)


def _computation(disassembled: Any, name: str) -> Computation | Copy:
    registers = _registers(disassembled)
    if name in _COMPARISONS:
        return Computation(read=registers, written=(FLAGS,), is_comparison=True)

    operands = disassembled.operands
    is_shifted = any(operand.shift.type for operand in operands)
    if name in _COPIES and len(registers) >= 2 and not is_shifted:
        half = len(registers) // 2
        return Copy(read=registers[-half:], written=registers[:half])

    results = _result_count(name)
    written = registers[:results]
    read = registers[results:]
    has_two_operand_form = len(operands) == 2 and not name.startswith(_ONE_SOURCE)
    if has_two_operand_form or name.startswith(_READS_DESTINATION):
        read += written
    if name in _CANCELS_ITSELF and len(read) == 2 and read[0] == read[1] and not is_shifted:
        read = ()
    if name in _READS_FLAGS:
        read += (FLAGS,)
    if disassembled.update_flags or name in _SETS_FLAGS_FOR_SEL:
        written += (FLAGS,)
    return Computation(read=read, written=tuple(number for number in written if number != PC))
