"""ATSAM4S, from Microchip's data sheet."""

from ....firmware import Board
from .chip import Chip, Uart

_WDT_MR, _UART, _PIO = 0x400E_1454, 0x400E_0600, 0x400E_0E00
_PCER, _MOR, _MCKR, _PMC_SR = 0x400E_0410, 0x400E_0420, 0x400E_0430, 0x400E_0468
_PCSR, _PSR, _OSR, _SODR, _CODR = _PCER + 8, _PIO + 0x08, _PIO + 0x18, _PIO + 0x30, _PIO + 0x34
_BYPASSED = 1 << 1 | 1 << 24


class Sam4s(Chip):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.uart = Uart(_UART + 0x14, _UART + 0x18, _UART + 0x1C, 0x202, 0x203)
        self.trigger = (_SODR, 1 << board.trigger_pin, _CODR, 1 << board.trigger_pin)
        self.registers = {_PSR: 0xFFFF_FFFF, _OSR: 0, _PCSR: 0, _MCKR: 1, _MOR: 8}
        self._receiving = self._transmitting = False

    def read(self, address: int) -> int:
        return 0x0003_000F if address == _PMC_SR else self.registers.get(address, 0)

    def write(self, address: int, value: int) -> None:
        for status in (_PCSR, _PSR, _OSR):  # each has an enable and a disable register before it
            if address == status - 8:
                self.registers[status] |= value
            elif address == status - 4:
                self.registers[status] &= ~value
        if address in (_SODR, _CODR) and value >> self.board.trigger_pin & 1:
            self.trigger_latch = address == _SODR
        elif address == _UART:
            self._receiving = (self._receiving or bool(value & 0x10)) and not value & 0x24
            self._transmitting = (self._transmitting or bool(value & 0x40)) and not value & 0x88
        elif address == _MOR:
            if value >> 16 & 255 == 0x37:
                self.registers[address] = value & ~0xFF_0000
        elif address != _WDT_MR or _WDT_MR not in self.registers:  # which is write-once
            self.registers[address] = value

    def clocks_per_bit(self) -> int:
        return 16 * self.field(_UART + 0x20, 0, 16) << self.field(_MCKR, 4, 3)

    def setup_fault(self) -> str | None:
        if not self.field(_WDT_MR, 15):
            return "its watchdog is running and would reset it in mid-capture (WDT_MR)"
        if not self.field(_PCSR, 8):
            return "UART0 has no clock (PMC_PCER0)"
        if any(self.field(address, 9, 2) for address in (_PSR, _PIO + 0x70, _PIO + 0x74)):
            return "PA9 and PA10 are not given to peripheral A"
        if not (self._receiving and self._transmitting):
            return "UART0 is not enabled for both directions (CR)"
        if self.field(_UART + 0x04, 9, 3) != 4:
            return "UART0 uses parity, and the host does not"
        if self.registers[_MOR] & _BYPASSED != _BYPASSED or self.field(_MCKR, 0, 2) != 1:
            return "it does not run from the scope's clock (main oscillator in bypass)"
        return None

    def trigger_fault(self) -> str | None:
        pin = self.board.trigger_pin
        if not (self.field(_PSR, pin) and self.field(_OSR, pin)):
            return f"the trigger pin PA{pin} is not an output"
        return None
