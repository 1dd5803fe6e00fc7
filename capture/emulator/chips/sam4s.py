"""The ATSAM4S. Registers and their fields are named as in Microchip's data sheet."""

from ....firmware import Board
from .chip import UART_PINS, Chip, TriggerWrites, Uart

# The watchdog's mode register, which can be written only once.
_WDT_MR = 0x400E_1454
_WDDIS_BIT = 15

# The power management controller.
_PMC_PCSR0 = 0x400E_0418  # which peripherals have a clock
_UART0_CLOCK_BIT = 8
_CKGR_MOR = 0x400E_0420  # the main oscillator
_MOSCXTBY = 1 << 1  # the crystal oscillator is bypassed
_MOSCRCEN = 1 << 3  # the internal oscillator is on
_MOSCSEL = 1 << 24  # the main clock comes from the crystal's pin
_KEY_MASK = 0xFF << 16
_KEY = 0x37 << 16  # a write without it is ignored
_PMC_MCKR = 0x400E_0430  # the master clock
_CSS_MAIN_CLOCK = 1
_PMC_SR = 0x400E_0468
_ALL_CLOCKS_READY = 0x0003_000F

# Port A.
_PIO_PSR = 0x400E_0E08  # which pins are plain inputs or outputs, and not a peripheral's
_PIO_OSR = 0x400E_0E18  # which of those are outputs
_PIO_SODR = 0x400E_0E30  # raises pins
_PIO_CODR = 0x400E_0E34  # lowers pins
_PIO_ABCDSR1 = 0x400E_0E70  # a pin with 0 in both of these belongs to peripheral A
_PIO_ABCDSR2 = 0x400E_0E74

# UART0.
_UART_CR = 0x400E_0600
_RSTRX = 1 << 2
_RSTTX = 1 << 3
_RXEN = 1 << 4
_RXDIS = 1 << 5
_TXEN = 1 << 6
_TXDIS = 1 << 7
_UART_MR = 0x400E_0604
_PAR_NONE = 4
_UART_SR = 0x400E_0614
_RXRDY = 1 << 0
_TXRDY = 1 << 1
_TXEMPTY = 1 << 9
_UART_RHR = 0x400E_0618
_UART_THR = 0x400E_061C
_UART_BRGR = 0x400E_0620
_OVERSAMPLING = 16

# Firmware changes these through the two registers before each: one sets bits, one clears them.
_STATUS_REGISTERS = (_PMC_PCSR0, _PIO_PSR, _PIO_OSR)
_STATUS_SET_BY = {status - 8: status for status in _STATUS_REGISTERS}
_STATUS_CLEARED_BY = {status - 4: status for status in _STATUS_REGISTERS}


class Sam4s(Chip):
    """An ATSAM4S that talks on UART0."""

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.uart = Uart(
            status=_UART_SR,
            receive=_UART_RHR,
            transmit=_UART_THR,
            idle=_TXRDY | _TXEMPTY,
            received=_TXRDY | _TXEMPTY | _RXRDY,
        )
        pin = 1 << board.trigger_pin
        self.trigger = TriggerWrites(
            raise_address=_PIO_SODR, raise_value=pin, lower_address=_PIO_CODR, lower_value=pin
        )
        self.registers = {
            _PIO_PSR: 0xFFFF_FFFF,
            _PIO_OSR: 0,
            _PMC_PCSR0: 0,
            _PMC_MCKR: _CSS_MAIN_CLOCK,
            _CKGR_MOR: _MOSCRCEN,
            _UART_CR: 0,  # here, the directions that are enabled
        }

    def read(self, address: int) -> int:
        """A register's value. Every clock is ready at once."""
        if address == _PMC_SR:
            return _ALL_CLOCKS_READY
        return self.registers.get(address, 0)

    def write(self, address: int, value: int) -> None:
        """Change a register, unless the silicon would ignore the write."""
        if address in _STATUS_SET_BY:
            self.registers[_STATUS_SET_BY[address]] |= value
        elif address in _STATUS_CLEARED_BY:
            self.registers[_STATUS_CLEARED_BY[address]] &= ~value

        if address in (_PIO_SODR, _PIO_CODR):
            if value & (1 << self.board.trigger_pin):
                self.trigger_latch = address == _PIO_SODR
        elif address == _UART_CR:
            self._control_uart(value)
        elif address == _CKGR_MOR:
            if (value & _KEY_MASK) == _KEY:
                self.registers[address] = value & ~_KEY_MASK
        elif address == _WDT_MR:
            self.registers.setdefault(address, value)
        else:
            self.registers[address] = value

    def clocks_per_bit(self) -> int:
        """From the UART's divisor and the master clock's prescaler."""
        divisor = self.field(_UART_BRGR, shift=0, width=16)
        prescaler = 2 ** self.field(_PMC_MCKR, shift=4, width=3)
        return _OVERSAMPLING * divisor * prescaler

    def setup_fault(self) -> str | None:
        """The first step that the firmware has missed in setting up the clocks and UART0."""
        if not self.field(_WDT_MR, _WDDIS_BIT):
            return "its watchdog is running and would reset it in mid-capture (WDT_MR)"
        if not self.field(_PMC_PCSR0, _UART0_CLOCK_BIT):
            return "UART0 has no clock (PMC_PCER0)"
        if not all(self._belongs_to_peripheral_a(pin) for pin in UART_PINS):
            return "PA9 and PA10 are not given to peripheral A"
        if self.registers[_UART_CR] != _RXEN | _TXEN:
            return "UART0 is not enabled for both directions (CR)"
        if self.field(_UART_MR, shift=9, width=3) != _PAR_NONE:
            return "UART0 uses parity, and the host does not"
        if not self._runs_from_external_clock():
            return "it does not run from the scope's clock (main oscillator in bypass)"
        return None

    def trigger_fault(self) -> str | None:
        """The pin must be a plain output."""
        pin = self.board.trigger_pin
        if not (self.field(_PIO_PSR, pin) and self.field(_PIO_OSR, pin)):
            return f"the trigger pin PA{pin} is not an output"
        return None

    def _control_uart(self, command: int) -> None:
        """Enable or disable each direction. If a command does both, disabling wins."""
        enabled = self.registers[_UART_CR] | (command & (_RXEN | _TXEN))
        if command & (_RXDIS | _RSTRX):
            enabled &= ~_RXEN
        if command & (_TXDIS | _RSTTX):
            enabled &= ~_TXEN
        self.registers[_UART_CR] = enabled

    def _belongs_to_peripheral_a(self, pin: int) -> bool:
        selectors = (_PIO_PSR, _PIO_ABCDSR1, _PIO_ABCDSR2)
        return not any(self.field(address, pin) for address in selectors)

    def _runs_from_external_clock(self) -> bool:
        in_bypass = _MOSCXTBY | _MOSCSEL
        main_clock_is_external = (self.registers[_CKGR_MOR] & in_bypass) == in_bypass
        uses_main_clock = self.field(_PMC_MCKR, shift=0, width=2) == _CSS_MAIN_CLOCK
        return main_clock_is_external and uses_main_clock
