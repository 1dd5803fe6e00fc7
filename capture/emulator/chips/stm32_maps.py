"""Where the STM32s have their registers and peripherals, by RM0360, RM0316 and RM0090."""

from .registers import Part, Register, parts, registers

PERIPHERAL_BYTES = 0x400
"""Each peripheral's registers lie in an aligned block of this size."""

_PORT_REGISTERS = "MODER OTYPER OSPEEDR PUPDR - ODR BSRR LCKR AFRL AFRH BRR"


def _ports(start: int, letters: str, at_reset: dict[str, dict[str, int]]) -> dict[int, Register]:
    """The ports' registers, less the inputs. At reset, some pins belong to the debug port."""
    table = {}
    for letter in letters:
        port = start + PERIPHERAL_BYTES * (ord(letter) - ord("A"))
        values = at_reset.get(letter, {})
        table |= registers(f"GPIO{letter}", port, _PORT_REGISTERS, BSRR=None, BRR=None, **values)
    return table


def _port_inputs(start: int, letters: str) -> list[Part]:
    first = start + 0x10
    starts = {
        f"the input pins (GPIO{letter}_IDR)": first + PERIPHERAL_BYTES * (ord(letter) - ord("A"))
        for letter in letters
    }
    return parts(4, starts)


_SERIAL_WIRE_PINS = {"A": {"MODER": 0x2800_0000, "OSPEEDR": 0x0C00_0000, "PUPDR": 0x2400_0000}}
_JTAG_PINS = {
    "A": {"MODER": 0xA800_0000, "OSPEEDR": 0x0C00_0000, "PUPDR": 0x6400_0000},
    "B": {"MODER": 0x280, "OSPEEDR": 0xC0, "PUPDR": 0x100},
}

_REGISTERS_OF_F0_AND_F3 = {
    **registers(
        "RCC",
        0x4002_1000,
        "CR CFGR CIR APB2RSTR APB1RSTR AHBENR APB2ENR APB1ENR BDCR CSR AHBRSTR CFGR2 CFGR3",
        CR=0x83,
        AHBENR=0x14,
        CSR=0x0C00_0000,
    ),
    **registers("FLASH", 0x4002_2000, "ACR", ACR=0x30),
    **registers("PWR", 0x4000_7000, "CR CSR"),
    **registers("SYSCFG", 0x4001_0000, "CFGR1 - EXTICR1 EXTICR2 EXTICR3 EXTICR4 CFGR2"),
    **registers("EXTI", 0x4001_0400, "IMR EMR RTSR FTSR", IMR=0x1F80_0000),
    **registers(
        "USART1", 0x4001_3800, "CR1 CR2 CR3 BRR GTPR RTOR RQR ISR ICR RDR TDR", RQR=None, ICR=None
    ),
}
F0_REGISTERS = {
    **_REGISTERS_OF_F0_AND_F3,
    **registers("RCC", 0x4002_1034, "CR2", CR2=0x80),
    **registers("EXTI", 0x4001_0400, "IMR", IMR=0x0F94_0000),
    **registers("DBGMCU", 0x4001_5804, "CR APB1_FZ APB2_FZ"),
    **_ports(0x4800_0000, "ABCDF", _SERIAL_WIRE_PINS),
}
F3_REGISTERS = {
    **_REGISTERS_OF_F0_AND_F3,
    **registers("SYSCFG", 0x4001_0000, "CFGR1 RCR", CFGR1=0x7C00_0000),
    **registers("DBGMCU", 0xE004_2004, "CR APB1_FZ APB2_FZ"),
    **_ports(0x4800_0000, "ABCDEF", _JTAG_PINS),
}
F4_REGISTERS = {
    **registers(
        "RCC",
        0x4002_3800,
        "CR PLLCFGR CFGR CIR AHB1RSTR AHB2RSTR AHB3RSTR - APB1RSTR APB2RSTR - - "
        "AHB1ENR AHB2ENR AHB3ENR - APB1ENR APB2ENR",
        CR=0x83,
        PLLCFGR=0x2400_3010,
        AHB1ENR=0x0010_0000,
    ),
    **registers(
        "RCC", 0x4002_3870, "BDCR CSR - - SSCGR PLLI2SCFGR", CSR=0x0E00_0000, PLLI2SCFGR=0x2000_3000
    ),
    **registers("FLASH", 0x4002_3C00, "ACR"),
    **registers("PWR", 0x4000_7000, "CR CSR", CR=0x4000, CSR=0x4000),  # the regulator is ready
    **registers("SYSCFG", 0x4001_3800, "MEMRMP PMC EXTICR1 EXTICR2 EXTICR3 EXTICR4"),
    **registers("EXTI", 0x4001_3C00, "IMR EMR RTSR FTSR"),
    **registers("USART1", 0x4001_1000, "SR DR BRR CR1 CR2 CR3 GTPR"),
    **registers("RNG", 0x5006_0800, "CR SR DR", SR=None, DR=None),
    **registers("DBGMCU", 0xE004_2004, "CR APB1_FZ APB2_FZ"),
    **_ports(0x4002_0000, "ABCDEFGHI", _JTAG_PINS),
}

_STARTS_IN_EVERY_FAMILY = {
    "TIM3": 0x4000_0400,
    "TIM6": 0x4000_1000,
    "the RTC": 0x4000_2800,
    "the window watchdog": 0x4000_2C00,
    "the independent watchdog": 0x4000_3000,
    "SPI2": 0x4000_3800,
    "USART2": 0x4000_4400,
    "I2C1": 0x4000_5400,
    "I2C2": 0x4000_5800,
    "SPI1": 0x4001_3000,
    "the CRC unit": 0x4002_3000,
}
_STARTS_IN_F0_AND_F3 = {
    "SYSCFG": 0x4001_0000,
    "EXTI": 0x4001_0400,
    "TIM1": 0x4001_2C00,
    "TIM15": 0x4001_4000,
    "TIM16": 0x4001_4400,
    "TIM17": 0x4001_4800,
    "DMA1": 0x4002_0000,
    "the flash controller": 0x4002_2000,
}
_STARTS_IN_F3_AND_F4 = {
    "TIM2": 0x4000_0000,
    "TIM4": 0x4000_0800,
    "TIM7": 0x4000_1400,
    "SPI3": 0x4000_3C00,
    "USART3": 0x4000_4800,
    "UART4": 0x4000_4C00,
    "UART5": 0x4000_5000,
    "CAN": 0x4000_6400,
    "the DAC": 0x4000_7400,
    "the debug support (DBGMCU)": 0xE004_2000,
}
_STARTS_IN_F0 = {
    "TIM14": 0x4000_2000,
    "the ADC": 0x4001_2400,
    "the debug support (DBGMCU)": 0x4001_5800,
}
_STARTS_IN_F3 = {
    "USB": 0x4000_5C00,
    "TIM8": 0x4001_3400,
    "DMA2": 0x4002_0400,
    "ADC1 or ADC2": 0x5000_0000,
    "ADC3 or ADC4": 0x5000_0400,
}
_STARTS_IN_F4 = {
    "TIM5": 0x4000_0C00,
    "TIM12": 0x4000_1800,
    "TIM13": 0x4000_1C00,
    "TIM14": 0x4000_2000,
    "TIM1": 0x4001_0000,
    "TIM8": 0x4001_0400,
    "USART6": 0x4001_1400,
    "an ADC": 0x4001_2000,
    "SYSCFG": 0x4001_3800,
    "EXTI": 0x4001_3C00,
    "TIM9": 0x4001_4000,
    "TIM10": 0x4001_4400,
    "TIM11": 0x4001_4800,
    "the RCC": 0x4002_3800,
    "the flash controller": 0x4002_3C00,
    "DMA1": 0x4002_6000,
    "DMA2": 0x4002_6400,
    "USB": 0x5000_0000,
    "the AES engine (CRYP)": 0x5006_0000,
    "the hash engine (HASH)": 0x5006_0400,
}

_PARTS_OF_F0_AND_F3 = [
    Part("the chip's unique ID", range(0x1FFF_F7AC, 0x1FFF_F7B8)),
    Part("the system memory or the option bytes", range(0x1FFF_D800, 0x1FFF_F810)),
    *_port_inputs(0x4800_0000, "ABCDEF"),
    *parts(PERIPHERAL_BYTES, _STARTS_IN_EVERY_FAMILY | _STARTS_IN_F0_AND_F3),
]
F0_PARTS = [*_PARTS_OF_F0_AND_F3, *parts(PERIPHERAL_BYTES, _STARTS_IN_F0)]
F3_PARTS = [*_PARTS_OF_F0_AND_F3, *parts(PERIPHERAL_BYTES, _STARTS_IN_F3_AND_F4 | _STARTS_IN_F3)]
F4_PARTS = [
    Part("the chip's unique ID", range(0x1FFF_7A10, 0x1FFF_7A1C)),
    Part("the system memory or the option bytes", range(0x1FFF_0000, 0x1FFF_C010)),
    Part("the backup RAM", range(0x4002_4000, 0x4002_5000)),
    *_port_inputs(0x4002_0000, "ABCDEFGHI"),
    *parts(PERIPHERAL_BYTES, _STARTS_IN_EVERY_FAMILY | _STARTS_IN_F3_AND_F4 | _STARTS_IN_F4),
]
