"""The experiments by name."""

from collections.abc import Callable

from ...common.errors import choose
from ...common.errors.arguments import names_wrong_arguments
from . import countermeasures, datapath, datapath_delays, masked_cores, parallelism
from .hardware import grain_cores, grain_options, round_based
from .papers import algorithms, records, teensy, uno
from .result import Experiment, Settings

EXPERIMENTS: dict[str, Callable[[Settings], Experiment]] = {
    "datapath": datapath.run,
    "datapath-delays": datapath_delays.run,
    "parallelism": parallelism.run,
    "countermeasures": countermeasures.run,
    "masked-cores": masked_cores.run,
    "algorithms": algorithms.run,
    "arduino-uno": uno.run,
    "teensy": teensy.run,
    "tls-records": records.run,
    "grain-cores": grain_cores.run,
    "grain-options": grain_options.run,
    "round-based-cores": round_based.run,
}


@names_wrong_arguments
def experiment(
    name: str, *, n: int | None = None, seed: int = 0, enumerate_bits: int = 36
) -> Experiment:
    """Run one of the manual's comparisons, in simulation. At its default size it can take minutes.

    - `datapath` redoes a published last-round CPA on a 32-bit AES core and on a round-based one.
    - `datapath-delays` does so with gate delays, for three forms of the S-box.
    - `parallelism` attacks the Grain-128AEAD cores, which make from 1 to 64 bits in a clock.
    - `countermeasures` attacks, tests and measures the firmware of each cipher that has a protected
      variant.
    - `masked-cores` tests and attacks the masked cores, and their twins that glitch.
    - `algorithms` measures, tests and attacks every algorithm of the source papers.
    - `arduino-uno`, `teensy` and `tls-records` each repeat one paper's measurements of cost.
    - `grain-cores` and `round-based-cores` each measure, test and attack the cores of one paper.
    - `grain-options` attacks Grain with and without the Galois form and the pipelined y.

    Args:
        name: One of those.
        n: The traces for each attack. By default these are 20,000, 20,000, 50,000, 10,000,
            100,000 and 1,000 in turn, and 50,000 for the last three. `datapath` also captures 50
            times as many, if enumeration cannot succeed with `n`.
        seed: It fixes every input and the simulated noise.
        enumerate_bits: For `datapath`: up to 2 to this power keys are tried, to find the bytes that
            its first attack misses.

    Returns:
        A table and a plot, with the attacks behind them.

    Raises:
        InputError: There is no such experiment, or an argument is wrong.

    Example:
        So few traces break none of the cores:

        >>> import leakbench as lb
        >>> result = lb.experiment("parallelism", n=32)
        >>> result.columns
        ('core', 'attack', 'bits a clock', 'traces to disclosure')
        >>> result.rows[0]
        ('grain128aead-rtl-x1', ..., 1, 'more than 32')
    """
    run = choose("experiment", name, EXPERIMENTS)
    return run(Settings(count=n, seed=seed, enumerate_bits=enumerate_bits))
