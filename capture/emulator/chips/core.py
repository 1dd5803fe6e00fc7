"""The registers of the core itself, as Arm's manuals name them. C serves the timers among them."""

from .registers import Part, Register, parts, registers

SYST_CSR = 0xE000_E010
SYST_CVR = 0xE000_E018
DWT_CYCCNT = 0xE000_1004
CYCLE_COUNTER = (0xE000_EDFC, 0xE000_1000, DWT_CYCCNT)
"""DEMCR, DWT_CTRL and DWT_CYCCNT."""
AIRCR = 0xE000_ED0C
AIRCR_KEY = 0xFA05 << 16
"""What the upper half of AIRCR reads as."""

_NVIC_ISER = 0xE000_E100
_NVIC_ICER = 0xE000_E180
_NVIC_ICPR = 0xE000_E280
_NVIC_IPR = 0xE000_E400
_ENABLE_WORDS = 3
"""They have a bit for each interrupt, and no chip that is modelled has more than 96."""
_PRIORITY_WORDS = 24

SET_ENABLE_OF = {_NVIC_ICER + 4 * word: _NVIC_ISER + 4 * word for word in range(_ENABLE_WORDS)}
"""For each register that disables interrupts, the one that enables them. Both read alike."""


def _numbered(name: str, start: int, count: int, at_reset: int | None) -> dict[int, Register]:
    return {start + 4 * word: Register(f"NVIC_{name}{word}", at_reset) for word in range(count)}


_OF_EVERY_CORE = {
    **registers("SYST", SYST_CSR, "CSR RVR CVR"),
    **_numbered("ISER", _NVIC_ISER, _ENABLE_WORDS, at_reset=0),
    **_numbered("ICER", _NVIC_ICER, _ENABLE_WORDS, at_reset=None),
    **_numbered("ICPR", _NVIC_ICPR, _ENABLE_WORDS, at_reset=None),
    **_numbered("IPR", _NVIC_IPR, _PRIORITY_WORDS, at_reset=0),
}
_SCB = 0xE000_ED00

REGISTERS = {
    "cortex-m0": {
        **_OF_EVERY_CORE,
        **registers(
            "SCB",
            _SCB,
            "CPUID - VTOR AIRCR SCR CCR - SHPR2 SHPR3",
            CPUID=0x410C_C200,
            VTOR=None,
            AIRCR=AIRCR_KEY,
            CCR=0x208,
        ),
    },
    "cortex-m4": {
        **_OF_EVERY_CORE,
        **registers(
            "SCB",
            _SCB,
            "CPUID - VTOR AIRCR SCR CCR SHPR1 SHPR2 SHPR3 SHCSR",
            CPUID=0x410F_C241,
            AIRCR=AIRCR_KEY,
            CCR=0x200,
        ),
        **registers("SCB", 0xE000_E008, "ACTLR"),
        **registers("SCB", 0xE000_ED88, "CPACR"),
        **registers("MPU", 0xE000_ED94, "CTRL"),
        **registers("FPU", 0xE000_EF34, "FPCCR FPCAR FPDSCR", FPCCR=0xC000_0000),
        **registers("DWT", 0xE000_1000, "CTRL CYCCNT"),
        # These say that no debugger is attached, and that nothing takes the trace output.
        **registers("DCB", 0xE000_EDF0, "DHCSR - - DEMCR", DHCSR=None),
        **registers("ITM", 0xE000_0E00, "TER", TER=None),
        **registers("ITM", 0xE000_0E80, "TCR", TCR=None),
    },
}
"""By the core's name."""

PARTS = [
    Part("the MPU", range(0xE000_ED90, 0xE000_EDF0)),
    Part("the debug unit", range(0xE000_EDF0, 0xE000_EF00)),
    Part("SysTick", range(SYST_CSR, _NVIC_ISER)),
    Part("the NVIC", range(_NVIC_ISER, _SCB)),
    *parts(
        0x1000,
        {
            "the ITM": 0xE000_0000,
            "the DWT unit": 0xE000_1000,
            "the system control block": 0xE000_E000,
        },
    ),
]
"""Where two overlap, the first counts."""
