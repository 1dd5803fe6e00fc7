"""What the capture loop needs from a bench, and the settings that choose one."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Protocol

from ..common.arrays import Array, Batch
from ..common.errors import InputError
from ..common.files import PathLike
from ..traces import CLIPPED, CUT


@dataclass(frozen=True)
class Setup:
    """Where and how a variant runs. Each bench takes the settings that apply to it.

    bench: emulator, netlist or chipwhisperer; by default the simulator that suits the variant.
    board, cc, opt, protocol: what the firmware is built for, and with.
    samples, samples_per_cycle: the window; by default it covers the whole operation.
    noise: a multiple of a simulated bench's default.  nets: the netlist's `all` or `registers`.

    For the chipwhisperer bench:
    scope: an open scope, a serial number, or a virtual one by name, such as `virtual-lite`.
    target: an open target.  scope_settings: such as {"adc.offset": 100}, or a TOML file of them.
    gain: in dB; by default the highest that does not clip.  program: whether to flash the target.
    batch: let the target run many traces for each request.  bitstream: for the CW305.
    settle: turns of a delay loop before the trigger.
    """

    bench: str | None = None
    board: str | None = None
    cc: str = "clang"
    opt: str = "O2"
    protocol: str = "2.1"
    noise: float = 1.0
    samples: int | None = None
    samples_per_cycle: int | None = None
    nets: str = "all"
    scope: Any = None
    target: Any = None
    scope_settings: Mapping[str, Any] | PathLike | None = None
    gain: float | None = None
    program: bool = True
    batch: bool = False
    bitstream: PathLike | None = None
    settle: int = 0

    def _allow(self, bench: str, *names: str) -> None:
        """Refuse settings that this bench would silently ignore."""
        default = Setup()
        for name in (each.name for each in fields(self) if each.name not in ("bench", *names)):
            if getattr(self, name) != getattr(default, name):
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} does not apply to the {bench} bench. Leave it out.")
        for name in ("samples", "samples_per_cycle"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name.replace('_', '-')} is {value}. It must be 1 or more.")


class Bench(Protocol):
    """A target and a way to measure it, set up for one plan."""

    samples: int
    batch_size: int
    cycles: float | None
    """The mean length of an operation, in the target's clocks."""
    settings: dict[str, Any]
    """How the traces are made. Stored with them, and must be the same to resume."""

    def measure(self, first: int, inputs: Batch) -> Batch:
        """`traces`, `length`, `flags` and the target's outputs for the traces from `first` on."""
        ...

    def close(self) -> None: ...


def flag_traces(traces: Array, lengths: Array, top: int) -> Array:
    clipped = (traces.min(axis=1) == 0) | (traces.max(axis=1) == top)
    return (clipped * CLIPPED | (lengths > traces.shape[1]) * CUT).astype("u1")


def window_for(lengths: Array) -> int:
    """Room for every trace, judging by the lengths of a few trial runs."""
    if lengths.min() == lengths.max():
        return int(lengths[0])
    return int(max(lengths.max() + lengths.std(), lengths.mean() + 7 * lengths.std())) + 1
