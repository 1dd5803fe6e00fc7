"""The structures of machine.c, field for field."""

import ctypes as c
from enum import IntEnum

NO_REGISTER, IMMEDIATE = 255, 254
PERIPHERALS, PERIPHERAL_BYTES = 0x4000_0000, 0x2000_0000


class Kind(IntEnum):
    ALU = 0
    MULTIPLY = 1
    DIVIDE = 2
    LOAD = 3
    STORE = 4
    BRANCH = 5
    STALL = 6


class State(IntEnum):
    RUNNING = 0
    IDLE = 1
    HUNG = 2
    FAULT = 3
    REFUSED = 4
    OVERFLOW = 5
    STUCK = 6


def _fields(*groups: tuple[type, str]) -> list[tuple[str, type]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Instruction(c.Structure):
    _fields_ = _fields(
        (c.c_uint32, "immediate"),
        (c.c_uint8, "size kind operand_a operand_b cycles overlaps results"),
        (c.c_uint8 * 3, "written"),
        (c.c_uint8, "transfers transfer_bytes"),
        (c.c_uint8 * 16, "moved"),
    )


Decode = c.CFUNCTYPE(c.c_int, c.c_uint32)
Peripheral = c.CFUNCTYPE(c.c_int64, c.c_uint32, c.c_uint32, c.c_int)


class Core(c.Structure):
    _fields_ = _fields(
        (c.c_void_p, "engine read_register start stop restore_context"),
        (Decode, "decode"),
        (Peripheral, "peripheral"),
        (c.c_int32 * 16, "register_ids"),
        (c.POINTER(Instruction), "code"),
        (c.c_uint32, "flash_start flash_bytes ram_bytes"),
        (c.c_float * 5, "weights"),
        (c.c_float * len(Kind), "constants"),
        (c.c_uint32, "uart_status uart_receive uart_transmit status_idle status_received"),
        (c.c_uint32, "raise_address raise_mask lower_address lower_mask"),
        (c.c_int32, "trigger_pin"),
        (c.c_void_p, "input output"),
        (c.c_int64, "input_left output_used output_limit"),
        (c.c_void_p, "power terms addresses window_ends"),
        (c.c_int64, "capacity cycles windows window_limit budget"),
        (c.c_int32, "state error polls recording"),
        (c.c_uint32, "pc lowest_sp entry_sp"),
        (c.c_void_p, "pending"),
        (c.c_uint32 * 16, "registers"),
        (c.c_uint32, "bus_a bus_b bus_data just_loaded"),
    )
