"""What a pass says nothing about. Each entry is a phrase that can follow "Not covered:"."""

from typing import TYPE_CHECKING

from ...capture import Bench
from ...capture.plans import Plan
from ...firmware import Image
from ...firmware.tools.symbols import function_starts
from ...traces.inspection import power_model_words
from .clean_test import CleanTest
from .window import busiest_place

if TYPE_CHECKING:
    from ...capture.emulator.flow import Flow

_AROUND_THE_CIPHER = ("lb_prepare", "lb_finish")


def not_covered(tests: list[CleanTest], flow: "Flow | None", judged_order: int) -> list[str]:
    """What these tests left out."""
    bench = tests[0].bench
    image = bench.known_image
    entries = []
    if image is not None and flow is not None and flow.unused_additions:
        where = busiest_place(image, flow.unused_additions)
        entries.append(f"{where}, where the key meets the data outside the trigger, and may leak")
    if not bench.plan.cipher.has_reference:
        entries.append("whether the outputs are right: with no cipher named, they were not checked")
    entries.append(_decryption(image))
    entries.append(_key_schedule(bench, flow))
    entries.append(_outside_the_trigger(bench, flow))
    entries.append(f"higher orders (above {judged_order}), and pairs of samples")
    entries.append(_other_input(bench.plan))
    if "delays" in bench.variant.countermeasures or any(test.has_delays for test in tests):
        entries.append("leaks that would show after alignment, as random delays shift the traces")
    if bench.simulated:
        model = power_model_words(bench.describe())
        with_model = f" with the power model {model}" if model else ""
        entries.append(
            f"a real device, as this is simulation on the {bench.name} bench{with_model}"
        )
    return entries


def _decryption(image: Image | None) -> str:
    names = sorted(function_starts(image.elf)) if image else []
    decrypting = [name for name in names if "decrypt" in name.lower()]
    if not decrypting:
        return "decryption"
    name = "lb_decrypt" if "lb_decrypt" in decrypting else decrypting[0]
    return f"decryption, which this variant has ({name}) and which was never run"


def _key_schedule(bench: Bench, flow: "Flow | None") -> str:
    if bench.variant.hardware:
        return "any key schedule or key loading before the core starts"
    if flow is not None and "lb_set_key" in flow.own_cycles:
        return f"the key schedule in lb_set_key ({flow.own_cycles['lb_set_key']:,} cycles)"
    return "the key schedule, where it runs outside the trigger"


def _outside_the_trigger(bench: Bench, flow: "Flow | None") -> str:
    if bench.shows_nets:
        return "the clocks before `start` and after `done`, and any logic that settles in them"
    if flow is None:
        return (
            f"the cycles outside the trigger, and whether the cipher runs in them, which the "
            f"{bench.name} bench cannot tell"
        )
    if not flow.own_cycles:  # the image has a harness of its own, or no symbols
        return (
            f"the {flow.cycles_outside:,} cycles of each request outside the trigger, with those "
            "of the serial protocol"
        )
    counts = {name: flow.own_cycles[name] for name in _AROUND_THE_CIPHER if name in flow.own_cycles}
    if not counts:
        return "the cycles outside the trigger, where the variant has no lb_prepare or lb_finish"
    parts = ", ".join(f"{count:,} in {name}" for name, count in counts.items())
    return f"the variant's {sum(counts.values()):,} cycles outside the trigger ({parts})"


def _other_input(plan: Plan) -> str:
    if plan.name == "tvla-key":
        return f"a {plan.cipher.public_input} that varies (the plan tvla)"
    return "a key that varies (the plan tvla-key)"
