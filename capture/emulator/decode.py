"""What the leakage model needs to know of a Thumb instruction, worked out once with Capstone.

Cycle counts follow the Cortex-M4 and Cortex-M0 Technical Reference Manuals at zero wait states.
"""

from typing import Any

import capstone
from capstone import arm_const as arm

from .native import IMMEDIATE, NO_REGISTER, Instruction, Kind

_SP, _LR, _PC = 13, 14, 15
_NUMBERS = {getattr(arm, f"ARM_REG_R{n}"): n for n in range(16)}
_BRANCHES = {"b", "bl", "bx", "blx", "cbz", "cbnz", "tbb", "tbh"}
_NO_RESULT = {"cmp", "cmn", "tst", "teq", "msr", "pld", "pli"}
_ONE_SOURCE = ("mov", "mvn", "uxt", "sxt", "rev", "rbit", "clz", "rrx", "adr", "mrs")
_TWO_RESULTS = ("umull", "smull", "umlal", "smlal", "umaal", "smlsld")
_MULTIPLIES = ("mul", "mla", "mls", "smu", "smla", "smls", "smm", *_TWO_RESULTS)


def disassemble(code: bytes, address: int) -> Any | None:
    # A fresh disassembler each time: Capstone carries IT state from one call to the next.
    engine = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    engine.detail = True
    return next(engine.disasm(code, address, 1), None)


def describe(insn: Any, cpu: str) -> Instruction:
    op = Instruction(size=insn.size, operand_a=NO_REGISTER, operand_b=NO_REGISTER, cycles=1)
    name = insn.insn_name()
    if name in _BRANCHES:
        written = _branch(op, insn, name)
    elif name.startswith(("ldr", "str", "ldm", "stm", "push", "pop")):
        written = _transfer(op, insn, name, pipelined=cpu != "cortex-m0")
    else:
        written = _compute(op, insn, name)
    if name == "bl" and cpu == "cortex-m0":
        op.cycles = 2
    if _PC in written:
        op.kind = Kind.BRANCH
        written.remove(_PC)
    op.results = len(written)
    op.written[: len(written)] = written
    return op


def _registers(insn: Any) -> list[int]:
    named = [each.reg for each in insn.operands if each.type == arm.ARM_OP_REG]
    return [_NUMBERS[register] for register in named if register in _NUMBERS]


def _address(op: Instruction, insn: Any) -> None:
    memory = next(each.mem for each in insn.operands if each.type == arm.ARM_OP_MEM)
    op.operand_a = _NUMBERS[memory.base]
    op.operand_b = _NUMBERS.get(memory.index, IMMEDIATE)
    op.immediate = abs(memory.disp)


def _branch(op: Instruction, insn: Any, name: str) -> list[int]:
    op.kind = Kind.BRANCH
    if name in ("tbb", "tbh"):
        op.cycles = 2
        _address(op, insn)
    elif registers := _registers(insn):
        op.operand_a = registers[0]
    return [_LR] if name in ("bl", "blx") else []


def _transfer(op: Instruction, insn: Any, name: str, pipelined: bool) -> list[int]:
    op.kind = Kind.LOAD if name.startswith(("ld", "pop")) else Kind.STORE
    moved, written = _registers(insn), []
    if name in ("push", "pop"):
        op.operand_a = _SP
    elif name.startswith(("ldm", "stm")):
        op.operand_a = moved.pop(0)
    else:
        _address(op, insn)
    if name.startswith("strex"):
        written.append(moved.pop(0))
    # A base that does not change adds nothing, so there is no need to ask about write-back.
    if op.operand_a != _PC and (op.kind == Kind.STORE or op.operand_a not in moved):
        may_change = name[:3] not in ("ldr", "str") or "!" in insn.op_str or "]," in insn.op_str
        written += [op.operand_a] if may_change else []
    single = name[:3] in ("ldr", "str") and len(moved) == 1
    op.transfer_bytes = {"b": 1, "h": 2}.get(name.rstrip("t")[-1], 4) if single else 4
    op.transfers = len(moved)
    op.moved[: len(moved)] = moved
    op.cycles = 1 + len(moved)
    op.overlaps = pipelined and single and _PC not in moved
    if op.overlaps and op.kind == Kind.STORE and op.operand_b == IMMEDIATE:
        op.cycles = 1
    return written


def _compute(op: Instruction, insn: Any, name: str) -> list[int]:
    if name in ("udiv", "sdiv"):
        op.kind = Kind.DIVIDE
    elif name.startswith(_MULTIPLIES):
        op.kind = Kind.MULTIPLY
        op.cycles = 2 if name in ("mla", "mls") else 1
    registers = _registers(insn)
    results = 0 if name in _NO_RESULT else 2 if name.startswith(_TWO_RESULTS) else 1
    if name.startswith("v"):  # floating point: only the core registers it names are modelled
        return registers[:2]
    written, sources = registers[:results], registers[results:]
    immediates = [each.imm for each in insn.operands if each.type == arm.ARM_OP_IMM]
    if immediates and len(sources) < 2:
        op.immediate = immediates[0] & 0xFFFF_FFFF
        sources.append(IMMEDIATE)
    if len(sources) == 1 and not name.startswith(_ONE_SOURCE):
        sources = written[:1] + sources  # the two-operand form reads its destination
    if len(sources) > 1:
        op.operand_a, op.operand_b = sources[:2]
    elif sources:
        op.operand_b = sources[0]
    return written
