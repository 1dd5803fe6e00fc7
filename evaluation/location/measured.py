"""Naming the source lines behind a leak in stored or measured traces.

The traces are aligned with the firmware, which gives each sample its instruction. The words that
the firmware has on the set's own inputs then say which term tells the groups apart there.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...analysis.leakage.verdicts import Finding
from ...capture.emulator.host import boot
from ...capture.emulator.model import PowerModel, Pulse
from ...capture.emulator.model_files import bundled, get_model
from ...capture.emulator.native import terms
from ...common.arrays import Array
from ...firmware import Image
from ...traces import TraceSet
from ..calibration.activity import Activity
from ..calibration.pairing import pair, run_on_set
from .code import Code
from .replay import GroupSums, Replay, reach_of
from .sites import LeakSite, sites_of, strongest_first

_MOST_CYCLES = 200_000
_LEAST_WEIGHT = 0.02
"""As a share of the largest. The fit may give a term none, and it may yet be the one that leaks."""


def locate_in_set(traces: TraceSet, image: Image, finding: Finding) -> tuple[list[LeakSite], str]:
    """The lines behind a finding, and a note on how they were found.

    Raises:
        InputError: The firmware does not match the traces.
    """
    stored_model = traces.meta.get("power_model")
    if traces.meta.get("bench") == "emulator" and not traces.meta.get("preprocessing"):
        model = get_model(stored_model, image.board)
        batch, activity = run_on_set(traces, image, model, _MOST_CYCLES)
        step_cycles = activity.cycles
        cycle_of_sample = np.arange(traces.samples) // traces.meta["samples_per_cycle"]
        note = "The lines come from running the firmware on the set's inputs."
    else:
        pairing = pair(traces, image, list(bundled("strict").weights), _MOST_CYCLES)
        alignment = pairing.alignment
        batch = pairing.batch
        activity = alignment.activity
        step_cycles = alignment.step_cycles
        model = _fitted_model(activity, alignment.weights, alignment.pulse)
        cycles = (np.arange(traces.samples) - alignment.sample_of(0)) / alignment.clock.period
        cycle_of_sample = np.floor(cycles + alignment.rise).astype(int)
        note = "The lines come from aligning the firmware with the traces, and may be a cycle off."

    replay = _replay(activity, batch["group"], step_cycles, model)
    leaking = strongest_first(finding)
    is_placed = (cycle_of_sample[leaking] >= 0) & (cycle_of_sample[leaking] < len(replay.path))
    if not is_placed.all():
        reason = "the firmware's path varies" if activity.forks else "no instruction was found"
        note += f" {np.count_nonzero(~is_placed):,} leaking samples lie where {reason}."
    code = Code(image, boot(image).read, model.timing.addresses_first)
    sites = sites_of(code, replay, finding, leaking[is_placed], partial(np.take, cycle_of_sample))
    return sites, note


def _fitted_model(activity: Activity, weights: Array, pulse: Array) -> PowerModel:
    weights = np.maximum(weights, _LEAST_WEIGHT * weights.max())
    from_peak = pulse.ravel()[pulse.argmax() :]
    return replace(
        bundled("strict"),
        weights=dict(zip(activity.term_names, weights.tolist(), strict=True)),
        pulse=Pulse(from_peak.tolist(), pulse.shape[1]),
    )


def _replay(activity: Activity, groups: Array, step_cycles: Array, model: PowerModel) -> Replay:
    """How the groups' words differ in each of the traces' cycles."""
    is_seen = step_cycles >= 0
    reach = reach_of(model)
    cycles = np.arange(step_cycles.max() + len(reach))
    group_sums = GroupSums(activity.bits.shape[1:])
    group_sums.add(activity.bits, groups)
    differences = np.zeros((len(cycles), len(terms())))
    is_clear = np.zeros(differences.shape, bool)
    term_numbers = np.array([terms().index(name) for name in activity.term_names])
    places = np.ix_(step_cycles[is_seen], term_numbers)
    differences[places], is_clear[places] = (values[is_seen] for values in group_sums.compare())

    own_cycles = np.interp(cycles, step_cycles[is_seen], activity.cycles[is_seen]).astype(int)
    return Replay(cycles, differences, is_clear, reach, activity.path[own_cycles], is_measured=True)
