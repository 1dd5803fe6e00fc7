"""What a pass says nothing about. Each entry is a phrase that can follow "Not covered:"."""

from typing import TYPE_CHECKING

from ...capture import Bench
from ...capture.plans import DECRYPT, ENCRYPT, SET_KEY, TAGS, Plan
from ...capture.references.known_answers import check_known_answers
from ...common.spelling import option
from ...firmware import Image
from ...firmware.tools.symbols import function_starts
from ...firmware.tools.variant import refusal_of
from ...traces.inspection import power_model_words
from .clean_test import CleanTest
from .samples import Window
from .window import busiest_place, steps_aside

if TYPE_CHECKING:
    from ...capture.emulator.flow.result import Flow

KEY_SET_AT_RESET = "the first call of lb_set_key, which the harness makes at reset"

_AROUND_THE_CIPHER = ("lb_share_key", "lb_prepare", "lb_finish")


def not_covered(tests: list[CleanTest], flow: "Flow | None", judged_order: int) -> list[str]:
    """What these tests left out."""
    bench = tests[0].bench
    image = bench.known_image
    entries = _set_aside(tests[0], flow)
    if image is not None and flow is not None and flow.unused_additions:
        where = busiest_place(image, flow.unused_additions)
        entries.append(f"{where}, where the key meets the data outside the trigger, and may leak")
    if not bench.plan.cipher.has_reference:
        entries.append(_unchecked_outputs(bench))
    entries += _other_operations(tests, flow)
    if bench.variant.glue is None:  # or nothing of the user's runs there
        entries.append(_outside_the_trigger(bench, flow))
    if tests[0].probing:
        entries.append("two or more probes at once, and coupling between wires")
    else:
        entries.append(f"higher orders (above {judged_order}), and pairs of samples")
    if any(test.inputs.given for test in tests):
        entries.append("rare public values: a few fixed ones were tried, and then random ones")
    else:
        entries += _other_input(bench.plan)
    if bench.plan.cipher.authenticated and bench.plan.operation != SET_KEY:
        entries.append(_other_lengths(bench.plan))
    if "delays" in bench.variant.countermeasures or any(test.has_delays for test in tests):
        entries.append("leaks that would show after alignment, as random delays shift the traces")
    if bench.shows_nets:
        entries += _beyond_the_netlist(tests[0])
    if bench.simulated:
        model = None if tests[0].probing else power_model_words(bench.describe())
        with_model = f" with the power model {model}" if model else ""
        entries.append(
            f"a real device, as this is simulation on the {bench.name} bench{with_model}"
        )
    return entries


def _beyond_the_netlist(test: CleanTest) -> list[str]:
    entries = []
    probing = option("probing", True)
    if not test.probing and test.bench.settings.timing == "zero":
        entries.append(f"glitches, which need {option('timing', 'gates')} or {probing}")
    elif not test.probing:
        entries.append(f"glitches under other delays than these, which need {probing}")
    if not test.probing and test.bench.settings.nets == "registers":
        entries.append(f"every net but the registers, which needs {option('nets', 'all')}")
    if test.bench.variant.randomised:
        entries.append("what an earlier operation leaves behind, as each run begins with a reset")
        entries.append("your own source of randomness, and what your synthesis makes of the logic")
    return entries


def what_is_set_aside(bench: Bench, window: Window | None) -> list[str]:
    """A phrase for each piece of code, and for any samples, that a test leaves out."""
    entries = []
    functions = bench.plan.set_aside
    if bench.sets_code_aside and bench.known_image is not None and functions is not None:
        from ...capture.emulator.flow.marks import set_aside

        entries += set_aside(bench.known_image, functions).names
    if window is not None:
        entries.append(f"the samples outside {window}")
    return entries


def _set_aside(test: CleanTest, flow: "Flow | None") -> list[str]:
    names = what_is_set_aside(test.bench, test.window)
    if not names:
        return []
    entry = f"what was set aside as public: {', '.join(names)}"
    image = test.bench.known_image
    if flow is None or image is None:
        return [entry]
    aside = steps_aside(test, flow)
    entry += f" ({len(aside):,} of the {flow.steps_inside:,} instructions that compute the output"
    if additions := [step.address for step in aside if step.is_addition]:
        entry += f", and the key meets the data among them, in {busiest_place(image, additions)}"
    if unused := flow.unused_aside:
        entry += (
            f"; {len(unused):,} more work on the secret and do not lead to the output, as in "
            f"{busiest_place(image, unused)}"
        )
    return [f"{entry})"]


def _unchecked_outputs(bench: Bench) -> str:
    if bench.known_image is not None and check_known_answers(bench.known_image):
        return "whether the outputs are right, beyond the code's own known answers"
    if bench.describe().get("outputs_checked_by") == "the emulator":
        return "whether the outputs are right: they were only checked against the emulator's"
    return "whether the outputs are right: with no cipher named, they were not checked"


def _other_operations(tests: list[CleanTest], flow: "Flow | None") -> list[str]:
    """Each ends with the operation that would cover it, by which the gate knows that it did."""
    bench = tests[0].bench
    operation = bench.plan.operation
    entries = {
        ENCRYPT: "encryption",
        DECRYPT: _decryption(bench.known_image),
        SET_KEY: _key_schedule(bench, flow),
    }
    untested = []
    if bench.variant.hardware and not bench.plan.cipher.has_reference:  # it has one operation
        return untested
    for other, entry in entries.items():
        is_lacking = other != ENCRYPT and refusal_of(bench.variant, other)
        if other != operation and not is_lacking:
            can_test = other in bench.operations and not bench.variant.hardware
            untested.append(f"{entry} (the operation {other})" if can_test else entry)
    if operation == SET_KEY:
        untested.append(KEY_SET_AT_RESET)
    if "tag" in bench.plan.widths:
        tried = {test.bench.plan.tags for test in tests}
        untested += [f"{tags} tags" for tags in TAGS if tags not in tried]
    return untested


def _decryption(image: Image | None) -> str:
    names = sorted(function_starts(image.elf)) if image else []
    decrypting = [name for name in names if "decrypt" in name.lower()]
    if not decrypting:
        return "decryption"
    name = "lb_decrypt" if "lb_decrypt" in decrypting else decrypting[0]
    return f"decryption, which this variant has in {name} and which was never run"


def _key_schedule(bench: Bench, flow: "Flow | None") -> str:
    if bench.variant.hardware:
        return "any key schedule or key loading before the core starts"
    if flow is not None and "lb_set_key" in flow.own_cycles:
        return f"the key schedule in lb_set_key, of {flow.own_cycles['lb_set_key']:,} cycles"
    return "the key schedule, where it runs outside the trigger"


def _outside_the_trigger(bench: Bench, flow: "Flow | None") -> str:
    if bench.shows_nets and bench.variant.module is not None:
        clocks = bench.variant.module.clocks
        return f"the clocks after the first {clocks:,}" if clocks else "the clocks after `done`"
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


def _other_lengths(plan: Plan) -> str:
    """Associated data and partial blocks take paths of their own."""
    message_bytes = plan.widths[plan.message_field]
    associated_bytes = plan.widths["associated_data"]
    if associated_bytes == 0:
        return f"associated data, as none was sent, and a message of other than {message_bytes:,} B"
    return (
        f"lengths other than {message_bytes:,} B of message and {associated_bytes:,} B of "
        "associated data"
    )


def _other_input(plan: Plan) -> list[str]:
    if plan.name != "tvla-key":
        return ["a key that varies (the plan tvla-key)"] if plan.widths["key"] else []
    if plan.operation == SET_KEY or plan.widths[plan.public_input] == 0:
        return []
    return [f"a {plan.public_input} that varies (the plan tvla)"]
