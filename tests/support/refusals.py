"""Where our decoder may disagree with Unicorn on whether an instruction runs at all.

Unicorn runs much that Arm calls unpredictable, or that these cores lack. The lists here come from
the manuals and are matched by Capstone's text or by bits, so they owe nothing to our own tables.
"""

import re

import capstone
from random_instructions import Patterns
from single_steps import code_of

_REFUSED_BY_TEXT = {
    "no instruction to Capstone either, as a bit that should be 0 or 1 is not": r"^$",
    "half precision": r"^vcvt[bt]",
    "not in FPv4-SP": r"^v(ld|st)[1-4]|^f(ld|st)m|fpsid",
    "a base that is written back, and moved too": (
        r"^(ld|st)m\S* (?P<base>\w+)!, .*\b(?P=base)\b"
        r"|^(ld|st)r\S* (\w+, )?(?P<moved>\w+), (\w+, )?\[(?P=moved)(\], |, .*!)"
    ),
    "a list with SP": r"^(ldm|stm|push|pop).*\{.*\bsp\b",
    "one register for two results": r"^(ldrd|[su]m(ull|lal|lsld|aal)\w*|vmov) (\w+), \3,",
    "STREX with its status in its data or its base": r"^strex\w? (\w+), .*\b\1\b",
    "CPS of nothing": r"^cps.. none",
    "a 16-bit number with a fraction of less than no bits": r"^vcvt.*16.*#0xffff",
}
_REFUSED_BY_BITS = {
    "an empty list": Patterns("1011 .10 0 00000000", "1100 .... 00000000"),
    "a constant that repeats a byte of 0": Patterns(
        "11110 0 0 ..... .... 0 001 .... 00000000", "11110 0 0 ..... .... 0 01. .... 00000000"
    ),
}
_NOT_IN_ARMV6_M = r"^cbn?z|^it\b|^cps.. i?f"

_USES_PC = r"\bpc\b"
_DEFINED_USES_OF_PC = (
    r"(mov|bx) .*",
    r"add (?!pc, pc).*",
    r"(addw|subw) (?!pc)\w+, pc,.*",
    r"(ldr(s?[bh])?(\.w)? (?!pc)\w+|ldr(\.w)? pc|vldr \w+), \[pc(, #[-\w]+)?\]",
    r"ldrd (?!pc)\w+, (?!pc)\w+, \[pc(, #[-\w]+)?\]",
    r"ldr(\.w)? pc, \[(?!.*pc).*",
    r"tb[bh] \[pc, (?!pc).*",
    r"(pop|ldm)(db|\.w)? (?!pc)(?!.*lr, pc).*",
)

_SPECIAL_REGISTERS = {
    "cortex-m0": {0, 1, 2, 3, 5, 6, 7, 8, 9, 16, 20},
    "cortex-m4": {0, 1, 2, 3, 5, 6, 7, 8, 9, 16, 17, 18, 19, 20},
}
_VIEWS_WITH_APSR = range(4)

RUN_THOUGH_UNDEFINED_TO_UNICORN = Patterns(
    # SP as an ordinary register. Unicorn allows that too, except in LDREX and STREX.
    "11101000010. .... 1101 ............",
    "111010000100 .... .... 1101 ........",
    "11101000110. .... 1101 1111 010. ....",
    "111010001100 .... .... 1111 010. 1101",
    # LDM and STM of a single register, which Clang's assembler emits.
    *(f"1110100 ..0 .. .... {1 << register:016b}" for register in range(16)),
)
"""To Arm these are unpredictable, and we give them their plain meaning."""

_capstone = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


def _is_it(instruction):
    return instruction >> 8 == 0xBF and instruction & 0xF != 0


def text_of(instruction):
    if _is_it(instruction):  # Capstone would apply it to the instructions that it is given next
        return "it"
    for _, _, mnemonic, operands in _capstone.disasm_lite(code_of(instruction), 0, count=1):
        return f"{mnemonic} {operands}".strip()
    return ""


def _misuses_pc(text):
    is_defined = any(re.fullmatch(use, text) for use in _DEFINED_USES_OF_PC)
    return re.search(_USES_PC, text) and not is_defined


def _is_bad_it(instruction):
    """The condition 1111 is none, and it is also what an else would make of AL."""
    condition, mask = divmod(instruction & 0xFF, 16)
    has_else = mask.bit_count() > 1
    return _is_it(instruction) and (condition == 15 or (condition == 14 and has_else))


def _has_two_first_operands(instruction, text):
    """These instructions give their operand twice, and the two must be the same."""
    return re.match("clz|rbit|rev", text) and instruction >> 16 & 0xF != instruction & 0xF


def _is_bad_special_move(instruction, text, cpu):
    if not text.startswith(("mrs", "msr")):
        return False
    number = instruction & 0xFF
    if number not in _SPECIAL_REGISTERS[cpu]:
        return True
    if text.startswith("mrs"):
        return instruction & 0xFFFF_F000 != 0xF3EF_8000
    has_ge = cpu == "cortex-m4" and number in _VIEWS_WITH_APSR
    masks = (0b01, 0b10, 0b11) if has_ge else (0b10,)
    return instruction & 0xFFF0_FF00 not in [0xF380_8000 | mask << 10 for mask in masks]


def may_be_refused(instruction, cpu):
    """Whether the manual gives a reason to refuse this instruction."""
    text = text_of(instruction)
    return bool(
        any(re.search(pattern, text) for pattern in _REFUSED_BY_TEXT.values())
        or any(patterns.include(instruction) for patterns in _REFUSED_BY_BITS.values())
        or (cpu == "cortex-m0" and re.search(_NOT_IN_ARMV6_M, text))
        or _misuses_pc(text)
        or _is_bad_it(instruction)
        or _has_two_first_operands(instruction, text)
        or _is_bad_special_move(instruction, text, cpu)
    )
