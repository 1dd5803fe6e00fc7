"""Running a core's first clocks under guessed keys, one pass through the gates at a time."""

import numpy as np

from ...ciphers import Cipher
from ...common import native
from ...common.arrays import Array, Batch, from_bits
from ...firmware.tools.synthesis import Netlist
from .cells.library import CellLibrary
from .schedule import Schedule
from .simulator import Simulator
from .stimulus import port_bits
from .timed import TimedNetlist


class GuessSimulator(Simulator):
    """A simulator whose power has one sample for each clock.

    A *pass* is one of a stimulus's, and `words` is that stimulus's. C works on one thread here.

    Args:
        netlist: The core.
        cipher: What it computes.
        nets: Whether `all` nets draw power, or only the `registers`.
        library: The cells that give its gates delays. Without it they have none.

    Attributes:
        weights: For each net, the power of one toggle.
        picojoules: With delays, those in a unit of power. Without them it is NaN.
    """

    def __init__(
        self, netlist: Netlist, cipher: Cipher, nets: str, library: CellLibrary | None
    ) -> None:
        if library is None:
            super().__init__(netlist, cipher, nets)
            self.weights = self.circuit.weights
            self.picojoules = np.nan
            return
        timed = TimedNetlist(netlist, library, nets)
        super().__init__(netlist, cipher, nets, Schedule(timed, samples=1))
        energies = np.zeros_like(self.circuit.weights)
        for element in timed.elements.values():
            energies[element.net] += element.energy
        self.weights = np.where(self.circuit.weights > 0, energies, 0)
        self.picojoules = timed.unit

    def key_places(self, inputs: Batch) -> Array:
        """For each bit of the key, its vector in a pass of inputs with these lengths."""
        key_bits = 8 * self._cipher.key_bytes
        rows = {name: values[:1].repeat(key_bits, axis=0) for name, values in inputs.items()}
        rows["key"] = from_bits(np.eye(key_bits, dtype=np.uint8))
        bits, _ = port_bits(self._netlist.wiring, self._cipher, rows)
        return (bits & ~bits.min(axis=0)).argmax(axis=1)

    def first_power(self, vectors: Array, words: tuple[int, ...], clocks: int) -> Array:
        """(lanes, clocks): the power of a pass's first clocks."""
        job = self._job(words, clocks)
        power = np.zeros((self.lanes, clocks), np.float32)
        self._call(self._library.simulate_first_clocks, job, vectors, power)
        return power

    def watch_toggles(
        self, vectors: Array, words: tuple[int, ...], taps: Array, toggles: Array
    ) -> None:
        """Fill `toggles`, of shape (taps, lanes / 8). `taps` has C's rows, in order of clock."""
        job = self.circuit.job(words, capacity=0)
        self._call(self._library.watch_toggles, job, vectors, taps, len(taps), toggles)

    def add_fits(
        self, taps: Array, bins: Array, toggles: Array, observed: Array, fits: Array
    ) -> None:
        """See `fit_guesses` in guesses.c. `fits` is float64, of shape (bins, guesses, 3)."""
        observed = np.ascontiguousarray(observed, np.float32)
        arguments = (taps, bins, len(bins), toggles, len(toggles), observed, *observed.shape, fits)
        if not native.call(self._library.fit_guesses, *arguments):
            raise MemoryError
