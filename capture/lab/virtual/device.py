"""The emulated microcontroller behind a virtual scope's target connector."""

from collections.abc import Mapping
from typing import Any, Protocol

from ....common import native
from ....common.arrays import Array
from ....common.errors import BenchError
from ....firmware import Board
from .bootloader import CHIP_IDS, Bootloader

_RECORDED_CYCLES = 1 << 21


class Device(Protocol):
    def reset(self, boot_pin: bool) -> None: ...

    def receive(self, data: bytes, line: Mapping[str, Any]) -> tuple[bytes, list[Array]]:
        """Its answer, and its power in each clock of each trigger pulse. `line` has the host's
        baud and parity, and the clock's frequency."""
        ...


class EmulatedDevice:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.flash = bytearray(b"\xff") * (board.flash_kib * 1024)
        self._machine: Any = None
        self._bootloader: Bootloader | None = None
        self._stopped = False

    def reset(self, boot_pin: bool) -> None:
        has_rom = boot_pin and self.board.chip in CHIP_IDS
        self._bootloader = Bootloader(self.board, self.flash) if has_rom else None
        self._machine, self._stopped = None, False

    def receive(self, data: bytes, line: Mapping[str, Any]) -> tuple[bytes, list[Array]]:
        if self._bootloader:
            return self._bootloader.receive(data) if line["parity"] == 2 else b"", []
        if self._stopped or line["parity"] or not line["clock"] or self.flash[:4] == b"\xff" * 4:
            return b"", []
        return native.in_parallel(lambda _: self._run(data, line), [None])[0]

    def _run(self, data: bytes, line: Mapping[str, Any]) -> tuple[bytes, list[Array]]:
        from ...emulator.machine import Machine

        try:
            if self._machine is None:
                self._machine = Machine(bytes(self.flash), self.board, line["baud"], line["clock"])
            self._machine.chip.clock_hz = line["clock"]
            if self._machine.chip.uart_fault(line["baud"]):
                return b"", []
            response = self._machine.send(data, _RECORDED_CYCLES, 200_000_000)
        except BenchError:  # a real board would just fall silent
            self._stopped = self._machine is not None
            return b"", []
        return response.output, response.windows
