"""One engine of lanes/api.h, with the chip's model behind it. It serves one thread at a time."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_uint32
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from ...common import native
from ...common.arrays import Array
from ...common.errors import BenchError
from ...firmware import Board
from . import cortex_m
from .chips import Chip
from .model import PowerModel
from .native import (
    MOST_LANES,
    STATE_REGISTERS,
    WORD_BYTES,
    Device,
    Job,
    Mark,
    ObserveCallback,
    Outcome,
    PeripheralCallback,
    Wiring,
    library,
)

_ERASED = b"\xff"
"""What flash reads where nothing was programmed."""

_REGISTERS_OF_FIRST_LANE = (c_int64(0), c_int64(0), c_int64(STATE_REGISTERS))

_CAUSES = {
    Outcome.HUNG: "hangs: it did not get back to its UART within its instruction budget",
    Outcome.OVERFLOW: "sends without end",
    Outcome.STUCK: "waits for input with the trigger still high",
    Outcome.NO_CODE: "faulted: it jumps to where there is no Thumb code",
    Outcome.UNALIGNED: "faulted: `{instruction}` needs an aligned address on the {cpu}",
    Outcome.ASLEEP: "sleeps until an interrupt, and the emulator has none",
    Outcome.UNKNOWN: (
        "faulted: the emulated {cpu} cannot run `{instruction}` here. The instruction raises an "
        "exception, is one that this core lacks, or has no defined result"
    ),
}


class FirmwareError(BenchError):
    """Emulated firmware went wrong at `address`."""

    def __init__(self, cause: str, address: int = 0) -> None:
        super().__init__(f"{cause}, at {address:#010x}.")
        self.cause = cause
        self.address = address


class OutOfStep(Exception):
    """Some lanes changed a peripheral that all of them share, and the others did not."""


class Moment(NamedTuple):
    """A single lane, just before an instruction.

    Attributes:
        address: That of the instruction.
        triggered: Whether the trigger is high.
        cycles: The cycles recorded so far in this request.
        reply_bytes: The bytes sent so far.
        is_aside: Whether the instruction is in code that is set aside.
    """

    address: int
    triggered: bool
    cycles: int
    reply_bytes: int
    is_aside: bool = False


class MarkedCode(NamedTuple):
    """C's `mark`: the addresses from `start` up to `stop`, and how they set code aside."""

    start: int
    stop: int
    kind: Mark


@dataclass(frozen=True)
class State:
    """All that a device remembers between two requests. Neither part is ever changed in place.

    Attributes:
        words: The core's registers, and then the RAM.
        chip: The peripherals.
    """

    words: Array
    chip: Chip


class Engine:
    """Up to `MOST_LANES` copies of one device, in lockstep.

    Args:
        flash: The contents of the device's flash.
        board: Its core and its memory.
        baud: The host's rate, which the firmware's UART must match.
        power_model: What weighs its cycles.
        for_one_lane: Whether to be quick for a single lane, and not for many.
        marks: The code whose cycles are left out of the traces.

    Attributes:
        chip: The peripherals as they are now. All lanes share them.
    """

    chip: Chip

    def __init__(
        self,
        flash: bytes,
        board: Board,
        baud: float,
        power_model: PowerModel,
        for_one_lane: bool = False,
        marks: Sequence[MarkedCode] = (),
    ) -> None:
        self._board = board
        self._baud = baud
        self._library = library(for_one_lane)
        # An exception cannot pass through C, so one that a callback raises waits here.
        self._callback_error: BaseException | None = None

        self._registers = (c_uint32 * STATE_REGISTERS)()

        # C keeps pointers to all of these.
        flash_bytes = board.flash_kib * 1024
        self.flash = flash.ljust(flash_bytes + 2 * WORD_BYTES, _ERASED)
        self._weights, self._constants = power_model.in_c()
        self._timing = cortex_m.TimingInC(**asdict(power_model.timing))
        self._wiring = Wiring()
        self._marks = np.array(marks, np.uint32)
        self._forked_from: tuple[Array, Array] | None = None
        on_peripheral = weakref.WeakMethod(self._on_peripheral)  # so that no cycle holds C's memory
        self._device = Device(
            core=cortex_m.core_in_c(self._library, board.cpu),
            flash=np.frombuffer(self.flash, np.uint8).ctypes.data,
            weights=self._weights.ctypes.data,
            constants=self._constants.ctypes.data,
            timing=ctypes.addressof(self._timing),
            wiring=ctypes.pointer(self._wiring),
            marks=self._marks.ctypes.data,
            mark_count=len(marks),
            peripheral=PeripheralCallback(lambda *access: on_peripheral()(*access)),  # pyright: ignore[reportOptionalCall]
            flash_start=board.flash_start,
            flash_bytes=flash_bytes,
            ram_start=board.ram_start,
            ram_bytes=board.ram_kib * 1024,
        )
        self._handle = ctypes.c_void_p(self._library.engine_new(ctypes.byref(self._device)))
        if not self._handle:
            raise MemoryError("There is no room for the emulator's lanes.")
        weakref.finalize(self, self._library.engine_free, self._handle).atexit = False

    def fork(self, state: State, drift: Array | None = None, skipped: Array | None = None) -> None:
        """Start a run. Lane n gets the words of `state`, plus `skipped[n]` times `drift`."""
        times = np.zeros(MOST_LANES, np.uint32)
        if drift is None or skipped is None:
            drift = state.words  # any words will do, as they are added no times
        else:
            times[: len(skipped)] = skipped
        self._forked_from = (state.words, drift)
        self.chip = state.chip.copy()
        self._connect_wiring()
        native.call(self._library.engine_fork, self._handle, state.words, drift, times)

    def serve(self, job: Job, rows: Array) -> None:
        """Lane n serves the job's request `rows[n]`. It rests if that is negative or left out."""
        all_rows = np.full(MOST_LANES, -1, np.int64)
        all_rows[: len(rows)] = rows
        outcome = native.call(self._library.engine_serve, self._handle, ctypes.byref(job), all_rows)
        if outcome != Outcome.IDLE:
            raise self._failure(outcome)

    def begin(self) -> None:
        """From here on the run counts. What it has served so far only prepared the lanes."""
        self._library.engine_begin(self._handle)

    def join(self, lanes: int, words: Array) -> bool:
        """Take a state's words through the runs of the first lanes, in turn and in place.

        Returns:
            Whether one device would have done just what these lanes did.
        """
        return bool(native.call(self._library.engine_join, self._handle, lanes, words))

    def peek(self, first: int, count: int, lane: int = 0) -> Array:
        """Some words of a lane's present state."""
        words = np.empty(count, np.uint32)
        native.call(self._library.engine_peek, self._handle, lane, first, count, words)
        return words

    def first_lanes_registers(self) -> list[int]:
        """A quick `peek` at all the core's registers, for an observer."""
        self._library.engine_peek(self._handle, *_REGISTERS_OF_FIRST_LANE, self._registers)
        return self._registers[:]

    def read(self, address: int, size: int) -> bytes:
        """The first lane's flash or RAM. It is cut short where that memory ends."""
        device = self._device
        if 0 <= (offset := address - device.flash_start) < device.flash_bytes:
            return self.flash[offset : min(offset + size, device.flash_bytes)]
        if not 0 <= (offset := address - device.ram_start) < device.ram_bytes:
            return b""
        size = min(size, device.ram_bytes - offset)
        first_word, within_word = divmod(offset, WORD_BYTES)
        word_count = (within_word + size + WORD_BYTES - 1) // WORD_BYTES
        content = self.peek(STATE_REGISTERS + first_word, word_count).tobytes()
        return content[within_word : within_word + size]

    def as_callback(self, observer: Callable[[Moment], None]) -> object:
        """A job's `observe`, for a function whose errors are then raised by `serve`."""

        def on_instruction(
            address: int, trigger: int, aside: int, cycles: int, reply_bytes: int
        ) -> bool:
            try:
                observer(Moment(address, bool(trigger), cycles, reply_bytes, bool(aside)))
            except BaseException as error:
                self._callback_error = error
                return False
            return True

        return ObserveCallback(on_instruction)

    def _address(self) -> int:
        return self._library.engine_address(self._handle)

    def _failure(self, outcome: int) -> BaseException:
        if self._callback_error is not None:
            error = self._callback_error
            self._callback_error = None
            return error
        from .disassembly import assembly_text

        address = self._address()
        instruction = assembly_text(self.read(address, cortex_m.LONGEST_INSTRUCTION_BYTES), address)
        cause = _CAUSES[Outcome(outcome)].format(instruction=instruction, cpu=self._board.cpu)
        return FirmwareError(f"The firmware {cause}", address)

    def _on_peripheral(
        self, address: int, value: int, is_write: int, trigger: int, by_all: int
    ) -> int:
        """C's `peripheral` callback."""
        try:
            self._check_access(address, bool(is_write))
            if self._wiring.serves_trigger:
                self.chip.trigger_latch = bool(trigger)  # each lane has its own
            if not is_write:
                return self.chip.read(address)
            before = self.chip.registers.copy()
            self.chip.write(address, value)
            if self.chip.registers != before:
                if not by_all:
                    raise OutOfStep
                self._connect_wiring()
            # A pin that is not an output stays low.
            return bool(self._wiring.serves_trigger and self.chip.trigger_latch)
        except BaseException as error:
            self._callback_error = error
            return -1

    def _check_access(self, address: int, is_write: bool) -> None:
        if not cortex_m.is_peripheral(address):
            access = "writes to" if is_write else "reads from"
            memory = "RAM" if is_write else "memory"
            cause = f"The firmware faulted: it {access} {address:#010x}, where there is no {memory}"
            raise FirmwareError(cause, self._address())
        # C serves a UART that works, so an access that comes here is to one that does not.
        if self.chip.uart.carries_data(address, is_write):
            fault = self.chip.uart_fault(self._baud)
            raise BenchError(f"The firmware cannot talk on {self._board.name}: {fault}.")

    def _connect_wiring(self) -> None:
        """Have C serve the UART and the trigger if the firmware has set them up, and else not."""
        chip = self.chip
        wiring = self._wiring
        wiring.serves_uart = chip.uart_fault(self._baud) is None
        wiring.uart_status = chip.uart.status
        wiring.uart_receive = chip.uart.receive
        wiring.uart_transmit = chip.uart.transmit
        wiring.status_idle = chip.uart.idle
        wiring.status_received = chip.uart.received
        wiring.serves_trigger = chip.trigger_fault() is None
        wiring.raise_address = chip.trigger.raise_address
        wiring.raise_value = chip.trigger.raise_value
        wiring.lower_address = chip.trigger.lower_address
        wiring.lower_value = chip.trigger.lower_value
