"""Instructions as Capstone reads them, for people and for following values through the code."""

from typing import Any

import capstone


def disassemble(code: bytes, address: int) -> Any | None:
    """Capstone's instruction for the first bytes of `code`, or None if they are not one."""
    # A fresh disassembler each time: Capstone carries IT state from one call to the next.
    engine = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    engine.detail = True
    return next(engine.disasm(code, address, count=1), None)


def assembly_text(code: bytes, address: int) -> str:
    """The first instruction of `code` as assembly, or as plain bytes if it is none."""
    disassembled = disassemble(code, address)
    if disassembled is None:
        return ".byte " + ", ".join(f"{byte:#04x}" for byte in code)
    return f"{disassembled.mnemonic} {disassembled.op_str}".strip()
