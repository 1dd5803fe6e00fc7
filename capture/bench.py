"""What the capture loop needs from a bench, and what a bench says of itself."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from ..common.arrays import Batch
from ..firmware import Image, Variant
from .plans import ENCRYPT, Plan


@dataclass(frozen=True)
class NoSettings:
    """The settings of a bench that takes none."""


class Bench(ABC):
    """A target and a way to measure it. Subclass it, and give the class to `register`.

    A bench is made for one capture, and closed after it. A subclass sets `name` and `samples`, and
    implements `measure`; everything else has a default.

    Args:
        variant: What the target must run.
        plan: How the inputs are drawn. `plan.cipher` is the reference `Cipher`, `plan.seed` the
            capture's seed, and `plan.inputs(first, count)` gives the inputs of any traces.
        settings: An instance of the class's `Settings`.

    Attributes:
        name: What `Setup(bench=...)`, `--bench` and a suite call this bench.
        Settings: A dataclass of what the bench takes. A field that is named like one of `Setup`
            is filled from that, and any other from `Setup.bench_settings`.
        simulated: Whether the traces are simulated. Every set and report says so.
        parallel: Whether several copies may run at once, so that a cluster can share a capture.
            A trace must then depend only on the plan and on the trace's number.
        works_ahead: Whether `measure` may be called on another thread while the last batch is
            stored and analysed. A capture that ends early then drops a batch.
        locates_leaks: Whether it can name the source line behind a sample. Only the emulator can.
        measures_key_loading: Whether it can measure while the key is set, outside the trigger.
            Only the emulator can.
        shows_nets: Whether it can give the level of each net of a core. Only the netlist bench can.
        runs_firmware: Whether it takes variants in C, assembly or a ready image.
        runs_cores: Whether it takes variants in Verilog.
        operations: Those of `encrypt`, `decrypt` and `set-key` that it can measure on firmware.
            `plan.operation` says which is wanted, and `plan.outputs(inputs)` what to answer.
        sets_code_aside: Whether it leaves the code in `plan.set_aside` out of its traces. Only the
            emulator can.
        found_by_trial: The settings that it finds by measuring when they are None. A resumed
            capture gets them back from what `describe` stored, and so does a profiling set.
        samples: The samples in each trace.
        batch_size: The most traces that one call of `measure` is asked for.
        cycles: The mean length of an operation in the target's clocks, if the bench can time it.
        known_image: The firmware that the target is known to run, as `build` returns it. `assess`
            follows it in the emulator, to see that its output is computed under the trigger.

    Example:
        A bench whose target is the reference cipher, and whose probe picks up nothing:

        >>> import numpy as np
        >>> import leakbench as lb
        >>> class SilentBench(lb.Bench):
        ...     name = "silent"
        ...     simulated = True
        ...     samples = 20
        ...
        ...     def measure(self, first, inputs):
        ...         traces = np.zeros((len(inputs["key"]), self.samples), np.int16)
        ...         return {"traces": traces, **self.plan.cipher.outputs(inputs)}
        >>> lb.register(SilentBench)
        >>> lb.record("aes32", 5, setup=lb.Setup(bench="silent"))["traces"].shape
        (5, 20)
    """

    name: ClassVar[str]
    Settings: ClassVar[type] = NoSettings
    simulated: bool = False
    parallel: bool = False
    works_ahead: ClassVar[bool] = False
    locates_leaks: ClassVar[bool] = False
    measures_key_loading: ClassVar[bool] = False
    shows_nets: ClassVar[bool] = False
    runs_firmware: ClassVar[bool] = True
    runs_cores: ClassVar[bool] = False
    operations: ClassVar[tuple[str, ...]] = (ENCRYPT,)
    sets_code_aside: ClassVar[bool] = False
    found_by_trial: ClassVar[tuple[str, ...]] = ()

    samples: int
    batch_size: int = 100
    cycles: float | None = None
    known_image: Image | None = None

    def __init__(self, variant: Variant, plan: Plan, settings: Any) -> None:
        self.variant = variant
        self.plan = plan
        self.settings = settings

    @abstractmethod
    def measure(self, first: int, inputs: Batch) -> Batch:
        """Run the target on each row of the inputs, and record its power.

        Args:
            first: The number of the first of these traces within the capture.
            inputs: `key` and `plaintext`, each (n, bytes). An authenticated cipher adds `nonce`
                and `associated_data`, and a variant that uses randomness the seed `masks`.

        Returns:
            `traces` of shape (n, samples), and what the target answered: `ciphertext` and, for an
            authenticated cipher, `tag`. The answers are checked against the reference cipher.
            Under the cipher `none` they are not, and `ciphertext` may have any one length.
            `length`, each operation's own length in samples, is optional.
        """

    def describe(self) -> dict[str, Any]:
        """Facts on how the traces are made, as plain JSON values.

        They are stored with the traces, and a capture can be resumed only if they are unchanged.
        By default they are the settings. Those from `bench_settings` are stored in any case.
        """
        return {field.name: getattr(self.settings, field.name) for field in fields(self.settings)}

    def close(self) -> None:  # noqa: B027
        """Release the instruments. It is called when the capture ends, also after an error."""
