"""The attack from code on a stored set: preparing it blind, and running it through `cpa`."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.attacks import key_checker
from ...analysis.looking.trace_plots import spread_over
from ...analysis.models import SECRET_FIELDS
from ...analysis.recovery.checks import check_inputs
from ...analysis.recovery.cpa import cpa
from ...analysis.recovery.cpa_result import CpaResult
from ...capture import Setup
from ...common.arrays import Array
from ...common.errors import InputError
from ...common.files import PathLike
from ...common.interrupts import Interrupted
from ...common.spelling import option
from ...firmware import VARIANTS, Variant, get_variant
from ...traces import TraceSet, judge
from ...traces.modes import ECB
from ...traces.quality.labels import fixed_input_of
from . import MODEL_NAME
from .asking import with_any_key
from .attack import CORE_SCHEDULE, CodeAttack
from .cores.key_schedule import find_scrambling
from .cores.runs import CoreRuns, core_runs_for
from .cores.view import core_view_of
from .firmware import runs_for
from .verifying import simulated_key_checker
from .viewing import out_of_reach, view_of

_LONGEST_KEY = 128
"""It must go in one frame."""
_ROWS_FOR_THE_FIXED_INPUT = 2048
_FEWEST_RANDOM_INPUTS = 2
_METHODS = {1: "likelihood", 2: "second-order likelihood"}


def code_attack(
    traces: TraceSet,
    firmware: PathLike | Variant | None,
    setup: Setup | None,
    *,
    order: int,
    cipher: str | None = None,
    key_bytes: int | None = None,
) -> CodeAttack:
    """Survey the firmware, and find it in the traces. The arguments are those of the public `cpa`.

    Of the set's key, only its length is looked at.
    """
    if order not in _METHODS:
        raise InputError(f"{option('order')} is {order}. The attack from code has orders 1 and 2.")
    if key_bytes is not None and not 1 <= key_bytes <= _LONGEST_KEY:
        raise InputError(f"{option('key_bytes')} is {key_bytes}. Give 1 to {_LONGEST_KEY}.")
    if key_bytes is None and "key" in traces:
        key_bytes = traces.columns["key"].shape[1]
    blind = traces.replace(**dict.fromkeys(SECRET_FIELDS))
    cipher = cipher or traces.meta.get("cipher")
    variant = get_variant(firmware or _recorded_variant(traces), cipher)
    if variant.hardware and order == 2:
        raise InputError(
            f"On a core the attack from code has order 1 alone. Test {variant.name} at order 2 "
            "with `tvla` or `assess`."
        )
    with_a_key = with_any_key(blind, variant, cipher, key_bytes)
    make_runs = core_runs_for if variant.hardware else runs_for
    runs = make_runs(with_a_key, variant, setup, cipher)
    computed = runs.plan.cipher
    attack = CodeAttack(computed, (runs.plan.public_input,), order)
    check_inputs(blind, attack)

    attack = replace(attack, fixed_input=_fixed_input_in(blind, runs.plan.public_input))
    if attack.fixed_input is not None:  # the survey takes its inputs from the first rows
        runs = make_runs(attack.of_random_inputs(with_a_key), variant, setup, cipher)
    varied = attack.of_random_inputs(blind)
    usable = judge(varied.replace(meta={"cipher": computed.name})).usable(varied)
    if isinstance(runs, CoreRuns):
        runs = replace(runs, scrambling=find_scrambling(runs))
        view, notes = core_view_of(runs, usable)
        attack = replace(attack, schedule=CORE_SCHEDULE, scrambling=runs.scrambling)
    else:
        view, notes = view_of(runs, usable, order)
    if attack.fixed_input is not None:
        notes.append(
            f"The set repeats one {runs.plan.public_input}, as a TVLA set does. Those traces would "
            "mislead the attack, so it passes over them. They still count on the curve."
        )
    if computed.has_reference:
        check_keys = key_checker(computed, blind)
    else:
        in_use = np.ones(runs.key_bits, bool) if view is None else view.targets.key_bits.any(axis=0)
        check_keys = simulated_key_checker(runs, blind, in_use)
        if check_keys is None:
            notes.append("No key can be verified: the set's outputs, if any, say too little of it.")
    worst_case = (
        f"This is a worst case: the attack knows the code of {runs.name}, and "
        f"assumes the power model {runs.model_label}."
    )
    return replace(
        attack,
        check_keys=check_keys,
        view=view,
        unreached_bits=out_of_reach(view, runs),
        notes=[worst_case, *notes],
    )


def run_code_attack(traces: TraceSet, attack: CodeAttack, **options: Any) -> CpaResult:
    """Its key, curve and band. The options are those of `cpa`."""

    def labelled(result: CpaResult) -> CpaResult:
        notes = attack.notes + result.notes
        if result.verified and attack.unreached_bits:
            notes.append(
                "The key is verified all the same: the bits out of reach were tried against the "
                "stored output, or have no effect on it."
            )
        return replace(result, method=_METHODS[attack.order], notes=notes)

    try:
        return labelled(cpa(traces, model=attack, cipher=attack.cipher, mode=ECB, **options))
    except Interrupted as interrupt:
        raise Interrupted(labelled(interrupt.result)) from None


def _fixed_input_in(traces: TraceSet, public_input: str) -> Array | None:
    """That of a TVLA set, unless too little would be left to attack without it."""
    inputs = spread_over(traces, _ROWS_FOR_THE_FIXED_INPUT)[public_input]
    random_inputs = len(np.unique(inputs, axis=0)) - 1  # all but the fixed one
    if random_inputs < _FEWEST_RANDOM_INPUTS:
        return None
    return fixed_input_of(inputs)


def _recorded_variant(traces: TraceSet) -> Variant:
    """Only a name that is known here counts. A set must not be able to have any file built."""
    variant = VARIANTS.get(str(traces.meta.get("variant")))
    if variant is None:
        raise InputError(
            f"{option('model', MODEL_NAME)} needs the code that the target ran. Name it with "
            f"{option('firmware')}."
        )
    return variant
