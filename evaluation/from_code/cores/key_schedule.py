"""Finding what a core makes of its key before the input comes in.

It follows the flip-flops that hold the key alone from clock to clock, for as long as they are as
many as the key's bits and each step can be undone.
"""

from typing import NamedTuple

import numpy as np

from ....capture.netlist.native import NET_HIGH, NET_LOW, Cell, Gate
from ....capture.netlist.simulator import MOST_LANES
from ....capture.netlist.stimulus import Stimulus
from ....common.arrays import Array, to_bits
from ..guessing.scrambling import Polynomial, Scrambling, Step, invertible_step
from .runs import CoreRuns

_MOST_CLOCKS = 256
_MOST_SOURCES = 6
"""Of one flip-flop. The runs then show each of their 64 values many times."""
_RUNS = 4 * MOST_LANES


class _Clock(NamedTuple):
    """The nets in one clock.

    Attributes:
        levels: (nets, bytes), with a bit for each run.
        has_key: For each net, whether it changes with the key.
        has_input: For each net, whether it changes with the input or the masks.
    """

    levels: Array
    has_key: Array
    has_input: Array


def find_scrambling(runs: CoreRuns) -> Scrambling:
    """What the core does to its key. It has no steps if the bits are only moved about."""
    key_port = runs.netlist.wiring.buses["key"]
    if not key_port:  # it is serial
        return Scrambling()
    circuit = runs.simulator.circuit
    cells = {cell.out: cell for cell in circuit.gates}
    # Byte 0 of the key is the port's most significant.
    port_nets = np.array([bit[0] if bit else NET_LOW for bit in key_port[: runs.key_bits]])
    holders = port_nets.reshape(-1, 8)[::-1].ravel().tolist()
    steps: list[Step] = []
    trials = _trials(runs)
    before = _clock(runs, trials, -1)
    for number in range(min(_MOST_CLOCKS, runs.clocks)):
        after = _clock(runs, trials, number)
        keyed = [each for each in circuit.registers if after.has_key[each.out]]
        key_alone = [each for each in keyed if not after.has_input[each.out]]
        if len(key_alone) != runs.key_bits:
            break
        step = _step_to(key_alone, holders, cells, before, after)
        if step is None:
            break
        steps.append(step)
        if len(keyed) > len(key_alone):  # the key has met the input
            break
        holders = [each.out for each in key_alone]
        before = after
    mixes_bits = any(sum(map(len, bit)) > 1 for step in steps for bit in step.forwards)
    return Scrambling(tuple(steps) if mixes_bits else ())


def _trials(runs: CoreRuns) -> list[Stimulus]:
    """Some runs, the same with other keys, and the same with other inputs and masks."""
    random = np.random.default_rng(9)
    inputs = runs.draw(random, _RUNS)
    others = runs.draw(random, _RUNS)
    trials = (inputs, inputs | {"key": others["key"]}, others | {"key": inputs["key"]})
    return [runs.simulator.stimulus(trial) for trial in trials]


def _clock(runs: CoreRuns, trials: list[Stimulus], number: int) -> _Clock:
    nets = np.arange(len(runs.simulator.weights))
    levels = np.empty((len(trials), 1, len(nets), _RUNS // 8), np.uint8)
    for trial, own_levels in zip(trials, levels, strict=True):
        runs.simulator.watch(trial, nets, number, own_levels)
    usual, with_other_keys, with_other_inputs = levels[:, 0]
    has_key = (usual != with_other_keys).any(axis=1)
    has_input = (usual != with_other_inputs).any(axis=1)
    return _Clock(usual, has_key, has_input)


def _step_to(
    registers: list[Cell], holders: list[int], gates: dict[int, Cell], before: _Clock, after: _Clock
) -> Step | None:
    """The step from the nets that held the key to these registers, if it can be undone."""
    place_of = {net: place for place, net in enumerate(holders)}
    forwards = []
    for register in registers:
        is_enabled = register.select == NET_HIGH or before.levels[register.select].any()
        behind = _nets_behind(register.b if is_enabled else register.out, gates, before)
        sources = sorted(behind & place_of.keys())
        if len(sources) > _MOST_SOURCES:
            return None
        polynomial = _polynomial(before.levels[sources], after.levels[register.out])
        if polynomial is None:
            return None
        forwards.append([tuple(place_of[sources[at]] for at in term) for term in polynomial])
    return invertible_step(forwards)


def _nets_behind(net: int, gates: dict[int, Cell], clock: _Clock) -> set[int]:
    """The nets through which the key reaches this one in this clock."""
    reached = set()
    waiting = [net]
    while waiting:
        net = waiting.pop()
        if net in reached or not clock.has_key[net]:
            continue
        reached.add(net)
        gate = gates.get(net)
        if gate is None:
            continue
        if gate.kind == Gate.MUX and not clock.has_key[gate.select]:
            waiting.append(gate.b if clock.levels[gate.select].any() else gate.a)
        else:
            waiting += [gate.a, gate.b, gate.select]
    return reached


def _polynomial(sources: Array, result: Array) -> Polynomial | None:
    """The result in terms of the sources, from their levels; None if they do not decide it."""
    count = len(sources)
    values = (1 << np.arange(count)) @ to_bits(sources)
    table = np.zeros(1 << count, np.uint8)
    table[values] = to_bits(result)
    if (table[values] != to_bits(result)).any():
        return None
    for bit in range(count):  # the Möbius transform, from a truth table to its coefficients
        halves = table.reshape(-1, 2, 1 << bit)
        halves[:, 1] ^= halves[:, 0]
    return [tuple(bit for bit in range(count) if term >> bit & 1) for term in np.flatnonzero(table)]
