"""Running a core's operations in gates.c, through the ports that docs/hardware.md describes."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...ciphers import Cipher
from ...common import native
from ...common.arrays import Array, Batch, from_bits, to_bits
from ...common.errors import BenchError
from ...firmware.tools.cores.module import MOST_CLOCKS
from ...firmware.tools.synthesis import Netlist
from ..library import simulation_library
from ..link import cores
from .circuit import Circuit
from .native import FeedKind, Job, Status, Watch
from .schedule import Schedule
from .stimulus import Stimulus, port_bits

MOST_LANES = 512
"""A multiple of the lanes of any instruction set."""

_BITS_OF_A_BYTE = 1 << np.arange(8, dtype=np.uint8)
_FAILURES: dict[int, str] = {
    Status.NO_MEMORY: "needs more memory than there is",
    Status.NEVER_DONE: f"did not raise done within {MOST_CLOCKS:,} clocks",
    Status.UNEVEN_STREAM: "takes its stream, its key or its block at times that depend on the data",
}


@dataclass(frozen=True)
class Run:
    """What a core did with n inputs.

    Attributes:
        outputs: The `ciphertext` and any `tag`, each (n, bytes), with their shares added up.
        power: (n, capacity), the weighted toggles in each clock; 0 after the operation's end. With
            delays it is the energy in each sample, of which a clock has several.
        clocks: (n,), the length of each operation, whether or not all its power was kept.
    """

    outputs: Batch
    power: Array
    clocks: Array


class _Pass(NamedTuple):
    """The bytes of the result port and of the output stream, with a row for each lane.

    The lane that ended first had taken `words_taken` of the stream.
    """

    result: Array
    stream: Array
    words_taken: int


class Simulator:
    """A core's gates, ready to run.

    Args:
        netlist: The core, after synthesis.
        cipher: What it computes.
        nets: Whether `all` nets draw power, or only the `registers`.
        schedule: The gates' delays and energies. Without it they have no delays.

    Attributes:
        circuit: Its gates, registers and weights.
        lanes: How many operations one pass through the gates runs side by side.
        total_weight: The power of a clock in which every net toggles.
    """

    def __init__(
        self, netlist: Netlist, cipher: Cipher, nets: str = "all", schedule: Schedule | None = None
    ) -> None:
        self._schedule = schedule
        self._samples_per_clock = 1 if schedule is None else schedule.samples
        self._netlist = netlist
        self._cipher = cipher
        self._library = simulation_library()
        self.circuit = Circuit(netlist, nets)
        self.lanes = int(self._library.lane_count())
        self.total_weight = int(self.circuit.weights.sum())
        cores.require_stream_ports(netlist.wiring, cipher)

    def stimulus(self, inputs: Batch) -> Stimulus:
        """These rows for C, which fills every lane: those to spare repeat the last row."""
        count = len(inputs["key"])
        bits, words = port_bits(self._netlist.wiring, self._cipher, inputs)
        packed = from_bits(bits)

        def vectors_from(first: int) -> Array:
            rows = np.minimum(np.arange(first, first + self.lanes), count - 1)
            return _transposed(packed[rows])[: bits.shape[1]]

        return Stimulus(native.in_parallel(vectors_from, range(0, count, self.lanes)), words)

    def run(self, inputs: Batch, capacity: int) -> Run:
        """Encrypt each row, keeping the power of its first `capacity` clocks."""
        count = len(inputs["key"])
        stimulus = self.stimulus(inputs)
        job = self._job(stimulus.words, capacity)
        padded_count = math.ceil(count / self.lanes) * self.lanes
        power = np.zeros((padded_count, capacity * self._samples_per_clock), np.float32)
        clocks = np.zeros(padded_count, np.uint32)

        def run_pass(number: int) -> _Pass:
            first = number * self.lanes
            return self._simulate(job, stimulus.passes[number], power[first:], clocks[first:])

        passes = native.in_parallel(run_pass, range(len(stimulus.passes)))
        self._require_data_taken(inputs, min(finished.words_taken for finished in passes))
        result = np.vstack([finished.result for finished in passes])[:count]
        stream = np.vstack([finished.stream for finished in passes])[:count]
        clocks = clocks[:count]
        power = power[:count]
        clock_of_sample = np.arange(power.shape[1]) // self._samples_per_clock
        has_ended = clock_of_sample >= clocks[:, None]
        power[has_ended] = 0
        outputs = cores.outputs(self._netlist.wiring, self._cipher, inputs, result, stream)
        return Run(outputs, power, clocks)

    def watch(self, stimulus: Stimulus, nets: Array, first_clock: int, levels: Array) -> None:
        """Fill `levels`, uint8 of shape (clocks, nets, traces / 8), with settled levels.

        Clocks count as in a trace. The first may be -1, and the last may lie past the end.
        """
        job = self.circuit.job(stimulus.words, capacity=0)
        self._watch(job, stimulus, nets, first_clock, levels)

    def levels_before_start(self, inputs: Batch) -> Array:
        """Bits of shape (n, nets): the core's nets with these inputs, if it is never started."""
        stimulus = self.stimulus(inputs)
        nets = np.arange(len(self.circuit.weights))
        levels = np.zeros((1, len(nets), len(stimulus.passes) * self.lanes // 8), np.uint8)
        self._watch(self.circuit.idle_job(stimulus.words), stimulus, nets, 0, levels)
        return to_bits(levels[0]).T[: len(inputs["key"])]

    def tally(self, stimulus: Stimulus, clock: int, with_delays: bool = True) -> Array:
        """Shape (2, nets, samples): a clock's transitions and their squares, summed over lanes."""
        schedule = self._schedule if with_delays else None
        job = self._job(stimulus.words, 0, with_delays)
        shape = (job.nets, 1) if schedule is None else (schedule.in_c.step_count, schedule.samples)

        def tally_span(span: tuple[int, int]) -> Array:
            tallies = np.zeros((*shape, 2), np.int64)
            for vectors in stimulus.passes[slice(*span)]:
                self._call(self._library.tally_clock, job, vectors, clock, tallies)
            return tallies

        tallies = np.sum(
            native.in_parallel(tally_span, native.shares(len(stimulus.passes))), axis=0
        )
        if schedule is not None:
            steps = schedule.net_by_step
            by_net = np.zeros((job.nets, *tallies.shape[1:]), np.int64)
            by_net[list(steps.values())] = tallies[list(steps)]
            tallies = by_net
        return tallies[: len(self.circuit.weights)].transpose(2, 0, 1)

    def _job(self, words: tuple[int, ...], capacity: int, with_delays: bool = True) -> Job:
        job = self.circuit.job(words, capacity)
        if with_delays and self._schedule is not None:
            job.timing = ctypes.addressof(self._schedule.in_c)
        return job

    def _watch(
        self, job: Job, stimulus: Stimulus, nets: Array, first_clock: int, levels: Array
    ) -> None:
        watched = nets.astype(np.int32)
        watch = Watch(first_clock, len(levels), len(nets), watched.ctypes.data, levels.shape[2])

        def watch_pass(number: int) -> None:
            columns = levels[:, :, number * self.lanes // 8 :]
            vectors = stimulus.passes[number]
            self._call(self._library.watch_levels, job, vectors, ctypes.byref(watch), columns)

        native.in_parallel(watch_pass, range(len(stimulus.passes)))

    def _simulate(self, job: Job, vectors: Array, power: Array, clocks: Array) -> _Pass:
        """One pass. It writes the first rows of `power` and `clocks`, one for each lane."""
        vector_bytes = self.lanes // 8
        result = np.zeros((*self.circuit.result_nets.shape, vector_bytes), np.uint8)
        word_bits, shares = self.circuit.stream_out_nets.shape
        words = job.feeds[FeedKind.STREAM].words
        stream = np.zeros((words * word_bits, shares, vector_bytes), np.uint8)
        taken = np.zeros(1, np.int64)
        arguments = (vectors, result, stream, power, clocks, taken)
        status = native.call(self._library.simulate, ctypes.byref(job), *arguments)
        if status == Status.NEVER_DONE and taken[0] < words:
            self._fail(
                f"{_FAILURES[status]}, and took {taken[0]:,} of {words:,} words of its stream"
            )
        if status != Status.FINISHED:
            self._fail(_FAILURES[status])
        return _Pass(_bytes_by_lane(result), _bytes_by_lane(stream), int(taken[0]))

    def _require_data_taken(self, inputs: Batch, words_taken: int) -> None:
        """Without a reference, nothing else shows that a core has skipped its message."""
        wiring = self._netlist.wiring
        has_marked_stream = self._cipher.authenticated and not wiring.has_grains_stream
        ends_by_done = not wiring.clocks
        if not (has_marked_stream and ends_by_done):
            return
        first_row = {name: rows[:1] for name, rows in inputs.items()}
        stream = cores.stream_of(wiring, self._cipher, first_row)
        bytes_left = stream.marks["stream_bytes"][words_taken:].sum()
        if bytes_left:
            self._fail(
                f"raised done when it had taken {words_taken:,} of the {stream.words:,} words of "
                "its stream. It must go on until stream_last"
            )

    def _call(self, function: Any, job: Job, *arguments: Any) -> None:
        status = native.call(function, ctypes.byref(job), *arguments)
        if status != Status.FINISHED:
            self._fail(_FAILURES[status])

    def _fail(self, fault: str) -> NoReturn:
        raise BenchError(f"{self._netlist.variant.name} {fault}. See docs/hardware.md.")


def _bytes_by_lane(vectors: Array) -> Array:
    """From C's vectors, of shape (bits, shares, lanes / 8), to bytes of shape (lanes, bits / 8)."""
    return _transposed(np.bitwise_xor.reduce(vectors, axis=1))


def _transposed(packed: Array) -> Array:
    """A matrix of packed bits, from (rows, columns / 8) to (columns, rows / 8)."""
    # Transposing is the slow step, so it comes while the bits are still eight to a byte.
    by_byte = np.ascontiguousarray(packed.T)
    by_bit = by_byte[:, None, :] & _BITS_OF_A_BYTE[:, None]
    return from_bits(by_bit.reshape(8 * len(by_byte), len(packed)))
