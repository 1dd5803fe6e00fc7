"""Measuring the cost of several variants, beside their security."""

from dataclasses import replace

from ...capture import Inputs, Setup, check_setup
from ...ciphers import Cipher
from ...common import progress
from ...common.errors.arguments import names_wrong_arguments
from ...common.files import PathLike
from ...common.interrupts import Interrupted
from ...firmware import VARIANTS, Variant, get_variant
from ..attempts import AttackLog, Attempts, attack_name
from ..runs import traces_to_key
from ..strategies import attack_variant
from .footprint import measure_cost
from .of_core import with_physical_figures
from .record import Cost
from .result import Costs


@names_wrong_arguments
def cost(
    *variants: PathLike | Variant,
    setup: Setup | None = None,
    cipher: str | None = None,
    attack: bool = False,
    n: int | None = None,
    seed: int = 0,
) -> Costs:
    """Measure the size, cycles and energy of variants and, if asked, their traces to disclosure.

    Firmware is measured in the emulator, and a core on its netlist, with the delays and energies of
    the setup's `liberty` or of the default cells. On a real bench, the cycles of
    one encryption come from the instrument's trigger count; all other costs stay simulated.

    Args:
        *variants: Names from `leakbench list`, paths of your own code, or `Variant`s. Without any,
            every variant with a reference cipher is measured.
        setup: The bench and the build's settings. Where firmware and cores are mixed, the cores
            take only its `noise`, `nets`, `timing` and `liberty`.
        cipher: One of the variants' ciphers. By default each variant's first is measured.
        attack: Also find the strongest attack on each variant, as `evaluate` does, and the attack
            from code beside it. That is slow.
        n: With `attack`, the most traces for each variant, at least 32. By default it is 10,000 for
            firmware and 50,000 for a core.
        seed: With `attack`, it fixes every input and the simulated noise.

    Returns:
        A `Cost` for each variant, in a result that prints as tables and can be saved as CSV.

    Raises:
        InputError: An argument is wrong.
        BenchError: A variant does not build or computes the wrong output, or the bench failed.
        KeyboardInterrupt: After Ctrl-C. If anything had been measured, its `result` has that.

    Example:
        >>> import leakbench as lb
        >>> aes, speck = lb.cost("aes32", "speck64-96").variants
        >>> speck.flash < aes.flash
        True
        >>> aes.ram == aes.static_ram + aes.stack
        True
    """
    setup = setup or Setup()
    check_setup(setup)
    chosen = [get_variant(variant, cipher) for variant in variants or _with_a_cipher()]
    has_firmware = not all(variant.hardware for variant in chosen)
    costs: list[Cost] = []
    notes: list[str] = []
    log = AttackLog("")
    try:
        with progress.task("Measuring", len(chosen), "variants") as task:
            for variant in chosen:
                task.note = variant.name
                variant_setup = setup
                if variant.hardware and has_firmware:  # compiler and board are for the firmware
                    variant_setup = Setup(
                        noise=setup.noise,
                        nets=setup.nets,
                        timing=setup.timing,
                        liberty=setup.liberty,
                    )
                log = AttackLog(variant.name)
                measured, gaps = _all_figures(variant, variant_setup, variant.cipher(cipher))
                costs.append(measured)
                notes += gaps
                if attack:
                    inputs = Inputs(seed=seed, cipher=cipher)
                    attempts = attack_variant(
                        variant, n, variant_setup, inputs, band=False, from_code=True, log=log
                    )
                    costs[-1] = _with_attacks(costs[-1], attempts)
                    notes += attempts.notes if attempts else []
                task.advance()
    except KeyboardInterrupt:
        if not costs:
            raise
        costs[-1] = _with_attacks(costs[-1], log.so_far())
        stopped = f"Interrupted after {len(costs)} of {len(chosen)} variants."
        if attack:
            stopped += f" A stronger attack on {costs[-1].name} may not have had its turn."
        raise Interrupted(Costs(costs, [*notes, stopped])) from None
    return Costs(costs, notes)


def _all_figures(variant: Variant, setup: Setup, cipher: Cipher) -> tuple[Cost, list[str]]:
    measured = measure_cost(variant, setup, cipher)
    if not variant.hardware:
        return measured, []
    return with_physical_figures(measured, variant, cipher, setup.liberty)


def _with_a_cipher() -> list[Variant]:
    """The others, such as `calibration`, have nothing to be compared with."""
    return [variant for variant in VARIANTS.values() if variant.cipher().has_reference]


def _with_attacks(variant_cost: Cost, attempts: Attempts | None) -> Cost:
    if attempts is None:
        return variant_cost
    if attempts.results:
        variant_cost = replace(
            variant_cost,
            attack=attack_name(attempts.strongest),
            traces_to_disclosure=traces_to_key(attempts.strongest),
            attack_traces=attempts.traces,
        )
    if attempts.from_code:
        variant_cost = replace(
            variant_cost,
            from_code_attack=attack_name(attempts.from_code[0]),
            from_code_traces_to_disclosure=traces_to_key(attempts.from_code[0]),
            attack_traces=attempts.traces,
        )
    return variant_cost
