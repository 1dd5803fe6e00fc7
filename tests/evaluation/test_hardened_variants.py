"""The hardened variants show no first-order leak, and do leak wherever they should."""

import dataclasses
import shutil

import numpy as np
import pytest

import leakbench as lb
from leakbench.capture import campaign
from leakbench.capture.emulator.recordings import Keep
from leakbench.firmware import VARIANTS
from leakbench.firmware.tools.symbols import Symbols

AES = "aes32-masked-hardened"
GRAIN = "grain128aeadv2-masked-hardened"
HARDENED = (AES, GRAIN)
FUNCTIONS_WITH_SECRETS = {
    AES: {"add_first_key", "aes_look_up", "linear_layer"},
    GRAIN: {
        "load",
        "multiply_own",
        "end_step",
        "multiply_across",
        "crypt_bytes",
        "absorb_and_advance",
        "write_tag",
    },
}


@pytest.mark.parametrize("plan", ["tvla", "tvla-key"])
@pytest.mark.parametrize("name", HARDENED)
def test_hardened_variants_hold_without_noise(name, plan, cc):
    inputs = {"message_bytes": 3} if name == GRAIN else {}
    setup = lb.Setup(cc=cc, noise=0, power_model="strict")
    result = lb.assess(name, 3000, setup=setup, plan=plan, fixed_values=1, **inputs)
    assert result.verdict == "no-leak-detected"


# Zeroes the stack just below what LB_RUN wipes, and stops the firmware if a pass then writes there.
CHECKED_RUN = r"""
#undef LB_RUN
#define LB_RUN(call) do { \
    volatile uint32_t *below; \
    __asm__ volatile("mov %0, sp" : "=r"(below)); \
    below -= LB_PASS_STACK_BYTES / 4; \
    for (int word = 1; word <= 32; word++) below[-word] = 0; \
    call; \
    for (int word = 1; word <= 32; word++) if (below[-word]) __builtin_trap(); \
} while (0)
"""


def with_checked_stack(name, folder, preamble=""):
    bundled = VARIANTS[name]
    code = shutil.copytree(bundled.sources[0].parent, folder / "code")
    include = "#include <countermeasures.h>\n"
    source = (code / "masked.c").read_text()
    assert source.count(include) == 1
    (code / "masked.c").write_text(source.replace(include, preamble + include + CHECKED_RUN))
    sources = tuple(code / path.name for path in bundled.sources)
    return dataclasses.replace(bundled, name="checked", sources=sources)


@pytest.mark.parametrize("opt", ["O2", "Os"])
@pytest.mark.parametrize("board", ["CWLITEARM", "CWNANO"])
@pytest.mark.parametrize("name", HARDENED)
def test_passes_use_no_more_stack_than_is_wiped(name, board, opt, cc, tmp_path):
    setup = lb.Setup(board=board, cc=cc, opt=opt)
    traces = lb.record(with_checked_stack(name, tmp_path), 2, setup=setup)
    assert lb.info(traces).consistent


def test_a_pass_that_uses_more_stack_is_noticed(tmp_path):
    too_little = "#undef LB_PASS_STACK_BYTES\n#define LB_PASS_STACK_BYTES 16\n"
    with pytest.raises(lb.BenchError):
        lb.record(with_checked_stack(GRAIN, tmp_path, too_little), 2)


@pytest.mark.long
@pytest.mark.parametrize("model", ["stm32f3", "sam4s", "strict"])
@pytest.mark.parametrize("name", HARDENED)
def test_hardened_variants_hold_at_length(name, model):
    setup = lb.Setup(power_model=model)
    inputs = {"message_bytes": 4} if name == GRAIN else {}
    result = lb.assess(name, 1_000_000, setup=setup, fixed_values=4, **inputs)
    assert result.verdict == "no-leak-detected"
    assert result.worst.traces == 1_000_000
    assert lb.assess(name, 2000, setup=setup, fixed_values=1, rng=False).verdict == "leak"


@pytest.mark.long
@pytest.mark.parametrize("name", HARDENED)
def test_hardened_variants_hold_at_length_without_noise(name):
    setup = lb.Setup(power_model="strict", noise=0)
    assert lb.assess(name, 100_000, setup=setup, fixed_values=1).verdict == "no-leak-detected"


@pytest.mark.parametrize("name", HARDENED)
def test_without_randomness_every_phase_leaks(name):
    traces = lb.record(name, 400, plan="tvla-key", rng=False)
    leaking = lb.tvla(traces).orders[0].leaking
    with campaign(name) as running:
        bench = running.bench
        recording = bench.record(0, 1, Keep(bench.window, addresses=True))
        symbols = Symbols(bench.image.elf)
    [path] = recording.addresses
    leaking_addresses = set(path[leaking].tolist())
    leaking_functions = {symbols.place(address).function for address in leaking_addresses}
    assert leaking_functions >= FUNCTIONS_WITH_SECRETS[name]
    longest_gap = np.diff([*leaking, len(path)]).max()
    assert longest_gap < 0.05 * len(path)


@pytest.mark.parametrize("name", HARDENED)
def test_hardened_variants_leak_in_pairs(name):
    traces = lb.crop(lb.record(name, 1500, plan="tvla-key"), 0, 3000)
    first_order, pairs = lb.tvla(traces, bivariate=True).orders
    assert first_order.verdict == "no-leak-detected"
    assert pairs.verdict == "leak"


def test_second_order_cpa_breaks_the_hardened_aes():
    traces = lb.crop(lb.record(AES, 6000), 2000, 3000).replace(key=None)
    assert lb.cpa(traces, order=2, steps=1, experiments=0).verified
