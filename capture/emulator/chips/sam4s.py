"""The ATSAM4S. Registers and their fields are named as in Microchip's data sheet."""

from ....firmware import Board
from .chip import UART_PINS, Chip, TriggerWrites, Uart
from .registers import Part, Register, parts, registers

# The watchdog's mode register, which can be written only once.
_WDT_MR = 0x400E_1454
_WDDIS_BIT = 15
_WDT_IS_LOCKED = -1  # no address: where the model notes that it has been written

# The power management controller.
_PMC = 0x400E_0400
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
_ALL_CLOCKS_READY = 0x0003_070F

# The ports, and port A's registers.
_PIOA = 0x400E_0E00
_PIOB = 0x400E_1000
_ODSR = 0x38  # the offset of the outputs' levels
_OWSR = 0xA8  # and of the pins that a write to those changes
_PIO_PSR = 0x400E_0E08  # which pins are plain inputs or outputs, and not a peripheral's
_PIO_OSR = 0x400E_0E18  # which of those are outputs
_PIO_SODR = 0x400E_0E30  # raises pins
_PIO_CODR = 0x400E_0E34  # lowers pins
_PIO_ODSR = _PIOA + _ODSR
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


def _with_status(prefix: str, start: int, names: str, at_reset: int = 0) -> dict[int, Register]:
    """A register that sets bits, one that clears them, and the status register that has them."""
    setter, clearer, status = names.split()
    return registers(prefix, start, names, **{setter: None, clearer: None, status: at_reset})


def _port_triples(prefix: str, port: int) -> list[dict[int, Register]]:
    return [
        _with_status(prefix, port + 0x00, "PER PDR PSR", at_reset=0xFFFF_FFFF),
        _with_status(prefix, port + 0x10, "OER ODR OSR"),
        _with_status(prefix, port + 0x20, "IFER IFDR IFSR"),
        _with_status(prefix, port + 0x30, "SODR CODR ODSR"),
        _with_status(prefix, port + 0x40, "IER IDR IMR"),
        _with_status(prefix, port + 0x50, "MDER MDDR MDSR"),
        _with_status(prefix, port + 0x60, "PUDR PUER PUSR"),
        _with_status(prefix, port + 0x90, "PPDDR PPDER PPDSR", at_reset=0xFFFF_FFFF),
        _with_status(prefix, port + 0xA0, "OWER OWDR OWSR"),
    ]


_TRIPLES = [
    _with_status("PMC", _PMC + 0x00, "SCER SCDR SCSR", at_reset=1),
    _with_status("PMC", _PMC + 0x10, "PCER0 PCDR0 PCSR0"),
    _with_status("PMC", _PMC + 0x100, "PCER1 PCDR1 PCSR1"),
    _with_status("UART0", _UART_CR + 0x08, "IER IDR IMR"),
    *_port_triples("PIOA", _PIOA),
    *_port_triples("PIOB", _PIOB),
]
_STATUS_SET_BY = {setter: status for setter, _, status in _TRIPLES}
_STATUS_CLEARED_BY = {clearer: status for _, clearer, status in _TRIPLES}

_REGISTERS = {
    **{address: register for triple in _TRIPLES for address, register in triple.items()},
    **registers("CKGR", _CKGR_MOR, "MOR - PLLAR PLLBR", MOR=_MOSCRCEN, PLLAR=0x3F00, PLLBR=0x3F00),
    **registers("PMC", _PMC_MCKR, "MCKR - USB - PCK0 PCK1 PCK2", MCKR=_CSS_MAIN_CLOCK),
    **registers("PMC", _PMC_SR, "SR - FSMR FSPR", SR=None),
    **registers("PMC", _PMC + 0xE4, "WPMR"),
    **registers("PIOA", _PIOA + 0x70, "ABCDSR1 ABCDSR2"),
    **registers("PIOB", _PIOB + 0x70, "ABCDSR1 ABCDSR2"),
    # Here CR keeps the directions that are enabled.
    **registers("UART0", _UART_CR, "CR MR - - - SR RHR THR BRGR"),
    **registers("EEFC", 0x400E_0A00, "FMR", FMR=0x0400_0000),
    **registers("CCFG", 0x400E_0314, "SYSIO"),
    **registers("RSTC", 0x400E_1408, "MR", MR=1),
    **registers("SUPC", 0x400E_1414, "SMMR MR WUMR WUIR SR", MR=0x5A00, SR=None),
    **registers("WDT", _WDT_MR - 4, "CR MR", CR=None, MR=0x3FFF_2FFF),
}
_PARTS = [
    *parts(
        0x4000,
        {
            "the SSC": 0x4000_4000,
            "SPI": 0x4000_8000,
            "a timer (TC0)": 0x4001_0000,
            "TWI0": 0x4001_8000,
            "TWI1": 0x4001_C000,
            "the PWM unit": 0x4002_0000,
            "USART0": 0x4002_4000,
            "USART1": 0x4002_8000,
            "USB": 0x4003_4000,
            "the ADC": 0x4003_8000,
            "the DAC": 0x4003_C000,
            "the analog comparator": 0x4004_0000,
            "the CRC unit": 0x4004_4000,
        },
    ),
    Part("the input pins (PIOA_PDSR)", range(_PIOA + 0x3C, _PIOA + 0x40)),
    Part("the input pins (PIOB_PDSR)", range(_PIOB + 0x3C, _PIOB + 0x40)),
    Part("the chip's ID", range(0x400E_0740, 0x400E_0748)),
    Part("UART1", range(0x400E_0800, 0x400E_0A00)),
    Part("the flash controller", range(0x400E_0A00, 0x400E_0C00)),
    Part("the reset controller", range(0x400E_1400, 0x400E_1410)),
    Part("the real-time timer", range(0x400E_1430, 0x400E_1450)),
    Part("the RTC", range(0x400E_1460, 0x400E_1490)),
    Part("the backup registers", range(0x400E_1490, 0x400E_14B0)),
]


class Sam4s(Chip):
    """An ATSAM4S that talks on UART0."""

    own_registers = _REGISTERS
    parts = _PARTS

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

    def read(self, address: int) -> int:
        """A register's value. Every clock is ready at once."""
        if address == _PMC_SR:
            return _ALL_CLOCKS_READY
        if address == _PIO_ODSR:
            return self.registers[address] | int(self.trigger_latch) << self.board.trigger_pin
        return super().read(address)

    def write(self, address: int, value: int) -> None:
        """Change a register, unless the silicon would ignore the write."""
        if status := _STATUS_SET_BY.get(address):
            self._set_status(status, self.read(status) | value)
        elif status := _STATUS_CLEARED_BY.get(address):
            self._set_status(status, self.read(status) & ~value)
        elif address - _ODSR in (_PIOA, _PIOB):
            writable = self.registers[address - _ODSR + _OWSR]
            self._set_status(address, (self.read(address) & ~writable) | (value & writable))
        elif address == _UART_CR:
            self._control_uart(value)
        elif address == _CKGR_MOR:
            if (value & _KEY_MASK) == _KEY:
                self.registers[address] = value & ~_KEY_MASK
        elif address == _WDT_MR:
            if _WDT_IS_LOCKED not in self.registers:
                self.registers |= {address: value, _WDT_IS_LOCKED: True}
        else:
            super().write(address, value)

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

    def _set_status(self, address: int, value: int) -> None:
        if address == _PIO_ODSR:  # each lane has a trigger of its own, so that is kept apart
            pin = 1 << self.board.trigger_pin
            self.trigger_latch = bool(value & pin)
            value &= ~pin
        self.registers[address] = value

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
