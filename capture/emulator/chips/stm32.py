"""STM32F030, F303 and F405, from ST's reference manuals."""

from ....firmware import Board
from .chip import Chip, Uart

_HSEON, _HSEBYP = 1 << 16, 1 << 18
_MODER, _ODR, _BSRR, _AFRH, _BRR = 0x00, 0x14, 0x18, 0x24, 0x28


class Stm32F3(Chip):
    rcc, gpio, usart = 0x4002_1000, 0x4800_0000, 0x4001_3800
    cfgr, port_clock, usart_clock = 0x04, (0x14, 17), (0x18, 14)
    control, enable_bit, divisor = 0x00, 0, 0x0C
    data_path = (0x1C, 0x24, 0x28)
    idle_status = 0x0060_00C0  # TC, TXE and both enable acknowledgements
    uart_function = 7

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        status, receive, transmit = (self.usart + offset for offset in self.data_path)
        self.uart = Uart(status, receive, transmit, self.idle_status, self.idle_status | 1 << 5)
        pin = 1 << board.trigger_pin
        self.trigger = (self.gpio + _BSRR, pin, self.gpio + _BSRR, pin << 16)
        self.registers = {self.rcc: 0x83, self.gpio + _MODER: 0xA800_0000}

    def _clocked(self, gate: tuple[int, int]) -> bool:
        return bool(self.field(self.rcc + gate[0], gate[1]))

    def _gated(self, address: int) -> bool:
        block = address & ~0x3FF
        return (block == self.gpio and not self._clocked(self.port_clock)) or (
            block == self.usart and not self._clocked(self.usart_clock)
        )

    def _external_clock_ready(self) -> bool:
        # There is no crystal, so the oscillator is ready only in bypass.
        return self.registers[self.rcc] & (_HSEON | _HSEBYP) == _HSEON | _HSEBYP

    def _clock_source(self) -> int:
        chosen = self.field(self.rcc + self.cfgr, 0, 2)
        return 0 if chosen == 1 and not self._external_clock_ready() else chosen

    def read(self, address: int) -> int:
        value = 0 if self._gated(address) else self.registers.get(address, 0)
        if address == self.rcc:
            return value | self._external_clock_ready() << 17 | (value & 0x0100_0001) << 1
        if address == self.rcc + self.cfgr:
            return value & ~12 | self._clock_source() << 2
        if address == self.gpio + _ODR:
            return self.trigger_latch << self.board.trigger_pin
        return value

    def write(self, address: int, value: int) -> None:
        if self._gated(address):
            return
        pin = 1 << self.board.trigger_pin
        if address == self.rcc:
            value &= ~0x0202_0000  # the ready bits are read-only
            if self.registers[address] & _HSEON:  # and bypass is locked while the oscillator is on
                value = value & ~_HSEBYP | self.registers[address] & _HSEBYP
        elif (
            address == self.gpio + _BSRR and value & (pin | pin << 16)
        ) or address == self.gpio + _ODR:
            self.trigger_latch = bool(value & pin)
        elif address == self.gpio + _BRR and value & pin:
            self.trigger_latch = False
        self.registers[address] = value

    def clocks_per_bit(self) -> int:
        return self.field(self.usart + self.divisor, 0, 16)

    def setup_fault(self) -> str | None:
        if not self._clocked(self.usart_clock):
            return "USART1 has no clock (RCC APB2ENR)"
        if not self._clocked(self.port_clock):
            return "port A has no clock (RCC)"
        for pin in (9, 10):
            mode = self.field(self.gpio + _MODER, 2 * pin, 2)
            if mode != 2 or self.field(self.gpio + _AFRH, 4 * (pin - 8), 4) != self.uart_function:
                return f"PA{pin} is not set to alternate function {self.uart_function}"
        control = self.usart + self.control
        if not self.field(control, self.enable_bit) or self.field(control, 2, 2) != 3:
            return "USART1 is not enabled for both directions (CR1)"
        if self.field(control, 10):
            return "USART1 uses parity, and the host does not"
        if self._clock_source() != 1:
            return "it does not run from the scope's clock (HSE in bypass)"
        return None

    def trigger_fault(self) -> str | None:
        pin = self.board.trigger_pin
        if not self._clocked(self.port_clock) or self.field(self.gpio + _MODER, 2 * pin, 2) != 1:
            return f"the trigger pin PA{pin} is not an output"
        return None


class Stm32F0(Stm32F3):
    uart_function = 1


class Stm32F4(Stm32F3):
    rcc, gpio, usart = 0x4002_3800, 0x4002_0000, 0x4001_1000
    cfgr, port_clock, usart_clock = 0x08, (0x30, 0), (0x44, 4)
    control, enable_bit, divisor = 0x0C, 13, 0x08
    data_path = (0x00, 0x04, 0x04)
    idle_status = 0xC0
