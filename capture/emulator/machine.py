"""One emulated microcontroller: flash contents booted from reset in Unicorn."""

import ctypes
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from ...common import native
from ...common.arrays import Array
from ...common.errors import BenchError
from ...firmware import Board
from . import decode, model
from .chips import CHIPS
from .native import PERIPHERAL_BYTES, PERIPHERALS, Core, Decode, Instruction, Peripheral, State

BUDGET = 20_000_000
"""Instructions that firmware may spend on one request before it counts as hung."""
_CPUS = {"cortex-m4": arm_const.UC_CPU_ARM_CORTEX_M4, "cortex-m0": arm_const.UC_CPU_ARM_CORTEX_M0}
_REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(16)]
_SYSTEM_CONTROL = 0xE000_0000
_REPLY_LIMIT, _WINDOW_LIMIT = 1 << 14, 1 << 16


@dataclass(frozen=True)
class Response:
    """What the firmware did with some input: its UART output, and power for each trigger pulse."""

    output: bytes
    windows: list[Array]
    cycles: int
    stack_bytes: int


@dataclass(frozen=True)
class Recording:
    """One row for each request. `terms` and `addresses` say where each cycle's power came from."""

    replies: Array
    reply_bytes: Array
    windows: Array
    cycles: Array
    power: Array
    terms: Array | None
    addresses: Array | None


def _pointer(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


class Machine:
    """Boots on construction. `baud` is the host's rate; `clock_hz` overrides the board's."""

    def __init__(
        self, flash: bytes, board: Board, baud: float, clock_hz: float | None = None
    ) -> None:
        self.board, self.baud = board, baud
        self.chip = CHIPS[board.chip](board)
        self.chip.clock_hz = clock_hz or board.clock_hz
        self._library = native.tuned("capture/_simulation")
        self._refusal: BaseException | None = None
        self._snapshot: tuple[Any, Array, int] | None = None
        self._ram = np.zeros(board.ram_kib * 1024, np.uint8)
        self._engine = self._make_engine(flash)
        self._core = self._make_core()
        self._attach_hooks()
        stack, entry = np.frombuffer(flash[:8].ljust(8, b"\xff"), "<u4").tolist()
        self._engine.reg_write(arm_const.UC_ARM_REG_SP, stack)
        self._core.pc = entry & ~1
        self.greeting = self.send(b"").output

    def send(self, data: bytes, record: int = 0, budget: int = BUDGET) -> Response:
        """Feed the UART and run until the firmware waits again, keeping `record` cycles of
        power."""
        core = self._core
        request, output = np.frombuffer(data, np.uint8), np.empty(_REPLY_LIMIT, np.uint8)
        power, ends = np.empty(record, np.float32), np.empty(_WINDOW_LIMIT, np.int64)
        self._point_at(output, power, None, None)
        core.input, core.input_left = request.ctypes.data, len(request)
        core.window_ends, core.window_limit = ends.ctypes.data, len(ends)
        if native.call(self._library.run, ctypes.byref(core), budget) != State.IDLE:
            raise self._failure()
        edges = [0, *ends[: core.windows].tolist()]
        windows = [power[start:stop] for start, stop in itertools.pairwise(edges)]
        sent = output[: core.output_used].tobytes()
        return Response(sent, windows, core.cycles, core.entry_sp - core.lowest_sp)

    def freeze(self) -> None:
        """Start every later `record` request from the present state."""
        self._snapshot = (self._engine.context_save(), self._ram.copy(), self._core.pc)

    def record(self, requests: Array, cycles: int, explain: bool = False) -> Recording:
        """Run one row of bytes for each trace, and keep the first `cycles` of power of each."""
        count, requests = len(requests), np.ascontiguousarray(requests)
        replies, counts = np.empty((count, 512), np.uint8), np.empty((count, 3), np.int64)
        power = np.empty((count, cycles), np.float32)
        terms = np.zeros((count, cycles, len(model.WEIGHTS)), np.uint8) if explain else None
        addresses = np.zeros((count, cycles), np.uint32) if explain else None
        self._point_at(replies, power, terms, addresses)
        self._core.window_limit = 0
        context, ram, pc = self._snapshot or (None, None, 0)
        done = native.call(
            self._library.run_many, ctypes.byref(self._core), BUDGET, count, requests,
            requests.shape[1], counts, context and context.context, self._ram, ram, pc,
        )  # fmt: skip
        if done < count:
            raise self._failure()
        return Recording(replies, counts[:, 0], counts[:, 1], counts[:, 2], power, terms, addresses)

    def _point_at(
        self, output: Array, power: Array, terms: Array | None, addresses: Array | None
    ) -> None:
        core = self._core
        core.output, core.output_limit = output.ctypes.data, output.shape[-1]
        core.power, core.capacity = power.ctypes.data, power.shape[-1]
        core.terms = None if terms is None else terms.ctypes.data
        core.addresses = None if addresses is None else addresses.ctypes.data

    def _make_engine(self, flash: bytes) -> Any:
        board, data = self.board, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        # UC_MODE_MCLASS would force a Cortex-M33; choosing the model alone gives the real core.
        engine: Any = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        engine.ctl_set_cpu_model(_CPUS[board.cpu])
        engine.ctl_set_tcg_buffer_size(16 << 20)
        size = board.flash_kib * 1024
        engine.mem_map(board.flash_start, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        engine.mem_write(board.flash_start, flash.ljust(size, b"\xff"))
        engine.mem_map_ptr(board.ram_start, len(self._ram), data, self._ram.ctypes.data)
        engine.mem_map(_SYSTEM_CONTROL, 0x10000, data)
        return engine

    def _make_core(self) -> Core:
        board = self.board
        self._code = (Instruction * (board.flash_kib * 512))()
        return Core(
            engine=self._engine._uch.value,
            read_register=_pointer(uclib.uc_reg_read),
            start=_pointer(uclib.uc_emu_start),
            stop=_pointer(uclib.uc_emu_stop),
            restore_context=_pointer(uclib.uc_context_restore),
            decode=Decode(self._decode),
            peripheral=Peripheral(self._peripheral),
            register_ids=tuple(_REGISTERS),
            code=self._code,
            flash_start=board.flash_start,
            flash_bytes=board.flash_kib * 1024,
            ram_bytes=len(self._ram),
            weights=tuple(model.WEIGHTS.values()),
            constants=tuple(model.CONSTANTS.values()),
        )

    def _attach_hooks(self) -> None:
        hooks, core, handle = self._library, ctypes.byref(self._core), self._engine._uch
        # uclib["name"] is a fresh function object, free of the binding's argument types.
        failed = native.call(
            uclib["uc_hook_add"], handle, ctypes.byref(ctypes.c_size_t()), unicorn.UC_HOOK_CODE,
            hooks.on_instruction, core, 1, 0,
        ) or native.call(
            uclib["uc_mmio_map"], handle, PERIPHERALS, PERIPHERAL_BYTES,
            hooks.on_read, core, hooks.on_write, core,
        )  # fmt: skip
        if failed:
            raise BenchError(f"Unicorn refused a hook (error {failed}). Install unicorn 2.1.")

    def _decode(self, address: int) -> int:
        try:
            insn = decode.disassemble(bytes(self._engine.mem_read(address, 4)), address)
            if insn is None:
                raise BenchError(f"The firmware faulted at {address:#010x}: not an instruction.")
            index = (address - self.board.flash_start) // 2
            self._code[index] = decode.describe(insn, self.board.cpu)
        except BaseException as error:  # an exception cannot cross C, so it waits here
            self._refusal = error
            return 0
        return 1

    def _peripheral(self, address: int, value: int, is_write: int) -> int:
        """Every access but those of a working UART and trigger, which machine.c serves."""
        chip, core, uart = self.chip, self._core, self.chip.uart
        try:
            if address in ((uart.transmit,) if is_write else (uart.status, uart.receive)):
                fault = chip.uart_fault(self.baud)
                raise BenchError(f"The firmware cannot talk on {self.board.name}: {fault}.")
            chip.trigger_latch = bool(core.trigger_pin)
            if not is_write:
                return chip.read(address)
            chip.write(address, value)
            works, moves = chip.uart_fault(self.baud) is None, chip.trigger_fault() is None
            core.uart_status, core.uart_receive, core.uart_transmit = (
                (uart.status, uart.receive, uart.transmit) if works else (0, 0, 0)
            )
            core.status_idle, core.status_received = uart.idle, uart.received
            core.raise_address, core.raise_mask, core.lower_address, core.lower_mask = (
                chip.trigger if moves else (0, 0, 0, 0)
            )
            core.trigger_pin = moves and chip.trigger_latch
        except BaseException as error:
            self._refusal = error
            return -1
        return 0

    def _failure(self) -> BaseException:
        if self._refusal is not None:
            return self._refusal
        core = self._core
        cause = {
            State.HUNG: "hangs: it did not get back to its UART within its instruction budget",
            State.OVERFLOW: "sends without end",
            State.STUCK: "waits for input with the trigger still high",
        }.get(core.state)
        if cause is None:
            reason = UcError(core.error) if core.error else "it sleeps or left flash"
            cause = f"faulted: {reason}"
        return FirmwareError(f"The firmware {cause}", core.pc)


class FirmwareError(BenchError):
    """Emulated firmware went wrong at `address`."""

    def __init__(self, cause: str, address: int = 0) -> None:
        super().__init__(f"{cause}, at {address:#010x}.")
        self.cause, self.address = cause, address
