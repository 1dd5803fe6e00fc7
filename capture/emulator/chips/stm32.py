"""The STM32F030, F303 and F405. Registers and their fields are named as in ST's manuals."""

from typing import NamedTuple

from ....firmware import Board
from . import stm32_maps as maps
from .chip import UART_PINS, Chip, Rng, TriggerWrites, Uart

# RCC_CR. Each oscillator has a bit that turns it on, and above that a bit that says it is ready.
_HSION = 1 << 0  # the internal oscillator
_HSIRDY = 1 << 1
_HSEON = 1 << 16  # the external one
_HSERDY = 1 << 17
_HSEBYP = 1 << 18  # it is bypassed: a clock comes in, in place of a crystal
_PLLON = 1 << 24
_PLLRDY = 1 << 25
_PLLI2SON = 1 << 26  # the F4's second PLL
_PLLI2SRDY = 1 << 27

# RCC_CSR and the F0's RCC_CR2 each have such a pair at the bottom, for another internal oscillator.
_ON = 1 << 0
_READY = 1 << 1

# RCC_CFGR. Bits 0 and 1 choose the system clock, and bits 2 and 3 say which one is in use.
_SOURCE_HSI = 0
_SOURCE_HSE = 1
_SWS_SHIFT = 2
_SWS_MASK = 0b11 << _SWS_SHIFT

# A port's registers, as offsets.
_MODER = 0x00  # two bits for each pin
_MODE_OUTPUT = 1
_MODE_ALTERNATE = 2
_ODR = 0x14  # the outputs' levels
_BSRR = 0x18  # its low half raises pins, and its high half lowers them
_AFRH = 0x24  # four bits for each of pins 8 to 15, which choose the alternate function
_BRR = 0x28  # lowers pins
_ALL_PINS = 0xFFFF

# The USART's control register CR1, and its status register.
_RE_BIT = 2  # the receiver is enabled
_TE_BIT = 3  # the transmitter is enabled
_PCE_BIT = 10  # parity is on
_RXNE = 1 << 5  # a byte is waiting
_TC = 1 << 6  # the last byte has gone
_TXE = 1 << 7  # there is room for another
_TEACK = 1 << 21  # these two confirm TE and RE
_REACK = 1 << 22

# The F4's generator of random numbers.
_RNG_CR = 0x5006_0800
_RNGEN_BIT = 2
_DRDY = 1 << 0  # in its status register: a number is ready


class _Bit(NamedTuple):
    address: int
    number: int


class Stm32F3(Chip):
    """An STM32F303 that talks on USART1. The other families override the facts that differ."""

    own_registers = maps.F3_REGISTERS
    parts = maps.F3_PARTS
    rcc_control = 0x4002_1000
    rcc_config = 0x4002_1004
    other_oscillators: tuple[int, ...] = (0x4002_1024,)
    port_clock = _Bit(0x4002_1014, 17)
    usart_clock = _Bit(0x4002_1018, 14)
    port = 0x4800_0000
    usart = 0x4001_3800
    usart_control = usart + 0x00
    usart_enable_bit = 0
    usart_divisor = usart + 0x0C
    alternate_function = 7
    """The number that gives PA9 and PA10 to USART1."""
    uart = Uart(
        status=usart + 0x1C,
        receive=usart + 0x24,
        transmit=usart + 0x28,
        idle=_TC | _TXE | _TEACK | _REACK,
        received=_TC | _TXE | _TEACK | _REACK | _RXNE,
    )

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        pin = 1 << board.trigger_pin
        self.trigger = TriggerWrites(
            raise_address=self.port + _BSRR,
            raise_value=pin,
            lower_address=self.port + _BSRR,
            lower_value=pin << 16,
        )

    def read(self, address: int) -> int:
        """A register's value, with the bits that the silicon sets itself."""
        value = 0 if self._lacks_clock(address) else super().read(address)
        if address == self.rcc_control:
            value |= (value & (_HSION | _PLLON | _PLLI2SON)) << 1  # ready as soon as they are on
            if self._external_clock_ready():
                value |= _HSERDY
            return value
        if address == self.rcc_config:
            return (value & ~_SWS_MASK) | (self._clock_source() << _SWS_SHIFT)
        if address in self.other_oscillators:
            return (value & ~_READY) | (value & _ON) << 1
        if address == self.port + _ODR:
            return value | int(self.trigger_latch) << self.board.trigger_pin
        return value

    def write(self, address: int, value: int) -> None:
        """Change a register, unless its peripheral has no clock."""
        if self._lacks_clock(address):
            return
        if address == self.rcc_control:
            value = self._accepted_clock_control(value)
        offset = address % maps.PERIPHERAL_BYTES
        is_of_port = address in self.known and self.known[address].name.startswith("GPIO")
        if is_of_port and offset in (_ODR, _BSRR, _BRR):
            self._move_pins(address - offset, offset, value)
        else:
            super().write(address, value)

    def advice_on_polling(self, address: int) -> str:
        """Firmware for another board often waits for a crystal."""
        is_hse_on = self.registers[self.rcc_control] & _HSEON
        waits_for_clock = address in (self.rcc_control, self.rcc_config)
        if waits_for_clock and is_hse_on and not self._external_clock_ready():
            return "The board has no crystal, but takes the scope's clock: set HSEBYP before HSEON"
        return super().advice_on_polling(address)

    def clocks_per_bit(self) -> int:
        """The USART's divisor."""
        return self.field(self.usart_divisor, shift=0, width=16)

    def setup_fault(self) -> str | None:
        """The first step that the firmware has missed in setting up the clocks and USART1."""
        if not self._is_set(self.usart_clock):
            return "USART1 has no clock (RCC APB2ENR)"
        if not self._is_set(self.port_clock):
            return "port A has no clock (RCC)"
        for pin in UART_PINS:
            function = self.field(self.port + _AFRH, shift=4 * (pin - 8), width=4)
            if self._pin_mode(pin) != _MODE_ALTERNATE or function != self.alternate_function:
                return f"PA{pin} is not set to alternate function {self.alternate_function}"
        enable_bits = (self.usart_enable_bit, _RE_BIT, _TE_BIT)
        if not all(self.field(self.usart_control, bit) for bit in enable_bits):
            return "USART1 is not enabled for both directions (CR1)"
        if self.field(self.usart_control, _PCE_BIT):
            return "USART1 uses parity, and the host does not"
        if self._clock_source() != _SOURCE_HSE:
            return "it does not run from the scope's clock (HSE in bypass)"
        return None

    def trigger_fault(self) -> str | None:
        """The pin must be an output, on a port that has a clock."""
        pin = self.board.trigger_pin
        if not self._is_set(self.port_clock) or self._pin_mode(pin) != _MODE_OUTPUT:
            return f"the trigger pin PA{pin} is not an output"
        return None

    def _is_set(self, bit: _Bit) -> bool:
        return bool(self.field(bit.address, bit.number))

    def _pin_mode(self, pin: int) -> int:
        return self.field(self.port + _MODER, shift=2 * pin, width=2)

    def _lacks_clock(self, address: int) -> bool:
        """Whether the register is in a peripheral whose clock is off."""
        peripheral = address - address % maps.PERIPHERAL_BYTES
        if peripheral == self.port:
            return not self._is_set(self.port_clock)
        if peripheral == self.usart:
            return not self._is_set(self.usart_clock)
        return False

    def _external_clock_ready(self) -> bool:
        # There is no crystal, so the oscillator is ready only in bypass.
        on_and_bypassed = _HSEON | _HSEBYP
        return (self.registers[self.rcc_control] & on_and_bypassed) == on_and_bypassed

    def _clock_source(self) -> int:
        """The system clock in use. The chip does not switch to one that is not ready."""
        chosen = self.field(self.rcc_config, shift=0, width=2)
        if chosen == _SOURCE_HSE and not self._external_clock_ready():
            return _SOURCE_HSI
        return chosen

    def _accepted_clock_control(self, value: int) -> int:
        """What RCC_CR holds after this value is written to it."""
        value &= ~(_HSIRDY | _HSERDY | _PLLRDY | _PLLI2SRDY)  # read-only
        if self._clock_source() == _SOURCE_HSI:  # the one in use cannot be stopped
            value |= _HSION
        previous = self.registers[self.rcc_control]
        if previous & _HSEON:  # bypass is locked while the oscillator is on
            value = (value & ~_HSEBYP) | (previous & _HSEBYP)
        return value

    def _move_pins(self, port: int, offset: int, value: int) -> None:
        """Follow a write that sets the levels of a port's outputs."""
        levels = self.read(port + _ODR)
        if offset == _ODR:
            levels = value
        elif offset == _BSRR:
            levels = (levels & ~(value >> 16)) | value  # raising wins
        else:
            levels &= ~value
        if port == self.port:  # each lane has a trigger of its own, so that is kept apart
            pin = 1 << self.board.trigger_pin
            self.trigger_latch = bool(levels & pin)
            levels &= ~pin
        self.registers[port + _ODR] = levels & _ALL_PINS


class Stm32F0(Stm32F3):
    """An STM32F030."""

    own_registers = maps.F0_REGISTERS
    parts = maps.F0_PARTS
    other_oscillators = (0x4002_1024, 0x4002_1034)
    alternate_function = 1


class Stm32F4(Stm32F3):
    """An STM32F405. Its peripherals lie elsewhere, and its USART is of an older design."""

    own_registers = maps.F4_REGISTERS
    parts = maps.F4_PARTS
    rng = Rng(status=_RNG_CR + 4, data=_RNG_CR + 8, ready=_DRDY)
    rng_clock = _Bit(0x4002_3834, 6)
    other_oscillators = (0x4002_3874,)
    rcc_control = 0x4002_3800
    rcc_config = 0x4002_3808
    port_clock = _Bit(0x4002_3830, 0)
    usart_clock = _Bit(0x4002_3844, 4)
    port = 0x4002_0000
    usart = 0x4001_1000
    usart_control = usart + 0x0C
    usart_enable_bit = 13
    usart_divisor = usart + 0x08
    uart = Uart(
        status=usart + 0x00,
        receive=usart + 0x04,
        transmit=usart + 0x04,
        idle=_TC | _TXE,
        received=_TC | _TXE | _RXNE,
    )

    def rng_fault(self) -> str | None:
        """It needs the bus's clock, its enable bit, and the PLL, which gives it its own clock."""
        if not self._is_set(self.rng_clock):
            return "Give the RNG its clock (`RCC_AHB2ENR |= 1 << 6`), then enable it (`RNG_CR = 4`)"
        if not self.field(_RNG_CR, _RNGEN_BIT):
            return "Enable the RNG, after its clock is on: set RNGEN (`RNG_CR = 4`)"
        if not self.registers[self.rcc_control] & _PLLON:
            return "Start the PLL, from which the RNG runs: set PLLON (`RCC_CR |= 1 << 24`)"
        return None

    def advice_on_polling(self, address: int) -> str:
        """The generator is never ready unless it has been set up."""
        if address - address % maps.PERIPHERAL_BYTES == _RNG_CR:
            return self.rng_fault() or (
                "The RNG is ready (bit 0 of RNG_SR). With the randomness off it gives only zeros, "
                "so a loop that waits for another word never ends: bound that loop"
            )
        return super().advice_on_polling(address)

    def _lacks_clock(self, address: int) -> bool:
        if address == _RNG_CR:
            return not self._is_set(self.rng_clock)
        return super()._lacks_clock(address)
