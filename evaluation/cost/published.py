"""Sönnerup et al.'s figures for their Grain cores, in a 65 nm library, by the name of ours."""

from typing import NamedTuple


class Published(NamedTuple):
    """Area in GE, the clock's period in ns, and the nJ that encrypt 64,000 bits."""

    area: int
    period: float | None
    nanojoules: float

    @property
    def picojoules_per_bit(self) -> float:
        """Those bits are 1,000 blocks of 64."""
        return self.nanojoules / 64


GRAIN_CORES = {
    # Tables 2 and 3. The paper has no straightforward core of 64 bits, so that one is the first of
    # table 4, with the regular controller; its energy is 4.76 mW for 2,008 clocks of 1 ns.
    "grain128aead-rtl-x1": Published(2689, 0.49, 10.70),
    "grain128aead-rtl-x2": Published(2776, 0.61, 5.48),
    "grain128aead-rtl-x4": Published(3333, 0.64, 4.31),
    "grain128aead-rtl-x8": Published(4324, 0.69, 4.65),
    "grain128aead-rtl-x16": Published(6265, 0.77, 5.69),
    "grain128aead-rtl-x32": Published(10226, 0.84, 8.57),
    "grain128aead-rtl-x64": Published(16618, 1.00, 9.56),
    # Table 4 with the optimised controller, and table 5.
    "grain128aead-rtl-fast-x1": Published(2645, 0.40, 12.85),
    "grain128aead-rtl-fast-x2": Published(2695, 0.43, 6.35),
    "grain128aead-rtl-fast-x4": Published(3199, 0.48, 4.38),
    "grain128aead-rtl-fast-x8": Published(4448, 0.46, 4.95),
    "grain128aead-rtl-fast-x16": Published(7118, 0.48, 5.98),
    "grain128aead-rtl-fast-x32": Published(9206, 0.64, 4.58),
    "grain128aead-rtl-fast-x64": Published(16958, 0.95, 5.26),
    # Table 6, at 100 kHz: the area with the optimised controller, and the energy with whichever
    # controller takes less.
    "grain128aead-rtl-small-x1": Published(2337, None, 296),
    "grain128aead-rtl-small-x2": Published(2511, None, 180),
    "grain128aead-rtl-small-x4": Published(2862, None, 93.2),
    "grain128aead-rtl-small-x8": Published(3594, None, 49.8),
    "grain128aead-rtl-small-x16": Published(5053, None, 31.3),
    "grain128aead-rtl-small-x32": Published(7950, None, 18.5),
    "grain128aead-rtl-small-x64": Published(13800, None, 12.7),
}
