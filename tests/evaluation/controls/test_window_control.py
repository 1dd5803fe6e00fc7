"""A pass needs the output to be computed under the trigger."""

import pytest
from conftest import in_ci
from own_variants import HARDENED_AES, as_ready_elf, masked_aes, speck
from virtual_lab import lab_setup

import leakbench as lb
from leakbench.capture import Inputs
from leakbench.capture.emulator.flow.following import follow
from leakbench.ciphers.cipher import block_operation
from leakbench.evaluation.controls.clean_test import ControlFailed
from leakbench.evaluation.controls.window import check_window
from leakbench.firmware import VARIANTS

CIPHER = "rounds(job, 0, 26);"
DECOY = "masked_decoy();"
DECOY_CIPHER = """
    uint32_t y = lb_load32(job->data), x = lb_load32(job->data + 4);
    for (int i = 0; i < 500; i++) mix(&y, &x, keys[i % 26]);
    sink = x;
"""
MISPLACED = {
    "in lb_prepare": {"before": CIPHER},
    "in lb_finish, after a decoy": {"under": DECOY, "after": CIPHER},
    "behind a delay": {"under": "for (volatile int i = 0; i < 300; i++) {}", "after": CIPHER},
    "before a masked decoy": {"before": CIPHER, "under": DECOY},
}
FIRMWARE = [
    name
    for name, variant in VARIANTS.items()
    if variant.cipher().has_reference and not variant.hardware
]


def flow_of(variant, **build_settings):
    image = lb.build(variant, **build_settings)
    return image, follow(image, Inputs().plan_for(image.variant))


@pytest.mark.parametrize("name", ["before a masked decoy", *map(in_ci, list(MISPLACED)[:3])])
def test_a_cipher_outside_the_trigger_is_inconclusive(tmp_path, name):
    result = lb.assess(speck(tmp_path, **MISPLACED[name]), 300, fixed_values=1)
    assert result.worst.verdict == "no-leak-detected"
    assert result.verdict == result.to_json()["verdict"] == "inconclusive"
    assert "outside the trigger, in mix (speck.c:" in result.headline
    assert "lb_encrypt" in result.headline
    assert result.not_covered == []


def test_a_ready_image_is_followed_too(tmp_path):
    variant = as_ready_elf(speck(tmp_path, before=CIPHER, under=DECOY))
    assert "Keep the trigger high" in lb.assess(variant, 300, fixed_values=1).headline


@pytest.mark.ci
def test_the_image_on_a_board_is_followed_too(tmp_path):
    variant = speck(tmp_path, before=CIPHER, under=DECOY)
    result = lb.assess(variant, 300, setup=lab_setup("virtual-lite"), fixed_values=1)
    assert "outside the trigger" in result.headline


@pytest.mark.parametrize(
    "parts",
    [
        {"under": DECOY_CIPHER, "after": CIPHER},
        {"before": "rounds(job, 0, 1);", "under": "rounds(job, 1, 26);"},
        {"under": "rounds(job, 0, 25);", "after": "rounds(job, 25, 26);"},
        in_ci({"before": "rounds(job, 0, 20);", "under": "rounds(job, 20, 26);" + DECOY_CIPHER}),
        in_ci(
            {
                "before": CIPHER,
                "under": "for (int i = 0; i < 8; i++) sink = job->data[i], job->data[i] = sink;",
            }
        ),
    ],
)
def test_decoys_and_copies_do_not_make_up_for_rounds_outside(tmp_path, parts):
    with pytest.raises(ControlFailed, match="outside the trigger"):
        check_window(*flow_of(speck(tmp_path, **parts)))


def test_work_outside_counts_even_if_it_adds_no_key(tmp_path):
    scramble = "sink = lb_load32(job->data); for (int i = 0; i < 64; i++) sink = sink << 1 | sink >> 31; lb_store32(job->data, sink);"
    with pytest.raises(ControlFailed, match=r"\d+ of the \d+ instructions .* lb_finish"):
        check_window(*flow_of(speck(tmp_path, under=CIPHER, after=scramble)))


@pytest.mark.ci
@pytest.mark.parametrize("name", FIRMWARE)
def test_bundled_firmware_computes_under_the_trigger(name):
    image, flow = flow_of(name)
    assert "computed under the trigger" in check_window(image, flow)
    assert flow.unused_additions == []
    assert flow.uses_seed == bool(image.variant.countermeasures)


@pytest.mark.parametrize(
    "settings",
    [{"protocol": "1.1"}, in_ci({"opt": "O0"}), in_ci({"board": "CWNANO", "opt": "Os"})],
)
def test_only_the_recombining_of_four_words_lies_outside(settings):
    _, flow = flow_of(HARDENED_AES, **settings)
    assert len(flow.steps_outside) == 4
    assert flow.additions_outside == flow.unused_additions == []


@pytest.mark.ci
def test_a_share_that_holds_only_key_may_be_recombined(tmp_path):
    swap = (
        "    share_round_keys();\n",
        "    for (int i = 0; i < 44; i++) shares[1].keys[i] = schedule.shares[0][i]"
        " ^ schedule.shares[1][i] ^ (shares[0].keys[i] = lb_random());\n",
    )
    assert "computed under the trigger" in check_window(*flow_of(masked_aes(tmp_path, swap)))


def test_cycles_are_counted_as_they_would_be_under_the_trigger(tmp_path):
    _, inside = flow_of(speck(tmp_path, under=CIPHER))
    cycles_inside = lb.record(speck(tmp_path, under=CIPHER), 1).samples
    _, outside = flow_of(speck(tmp_path, after=CIPHER))
    cycles_left = lb.record(speck(tmp_path, after=CIPHER), 1).samples
    moved = outside.own_cycles["lb_finish"] - inside.own_cycles["lb_finish"]
    assert moved == cycles_inside - cycles_left > 400


XOR_CORE = """
module core (input clk, input rst, input start, input [63:0] key, input [63:0] block,
             output [63:0] result, output done);
  reg [63:0] key_q, high_q, low_q, sum_high_q, sum_low_q;
  reg loaded_q, done_q;
  always @(posedge clk) begin
    loaded_q <= start && !rst;
    done_q <= loaded_q && !rst;
    if (start) {key_q, high_q, low_q} <= {key, block, ~block};
    if (loaded_q) {sum_high_q, sum_low_q} <= {high_q ^ key_q, low_q ^ key_q};
  end
  assign done = done_q;
  assign result = RESULT;
endmodule
"""


@pytest.mark.ci
@pytest.mark.parametrize(
    ("result", "nets", "verdict", "words"),
    [
        ("sum_high_q & ~sum_low_q", "registers", "no-leak-detected", "sees the key loaded"),
        ("key ^ block", "registers", "inconclusive", "64 bits of its output before `start`"),
    ],
)
def test_a_core_with_two_rails(tmp_path, registries, result, nets, verdict, words):
    operation = block_operation(lambda key, block: key ^ block, lambda key, block: key ^ block)
    lb.register(lb.Cipher("xor", 8, 8, operation, lambda key, block: {"sum": key ^ block}))
    (tmp_path / "core.v").write_text(XOR_CORE.replace("RESULT", result))
    variant = lb.Variant("two-rails", ("xor",), (tmp_path / "core.v",))
    setup = lb.Setup(nets=nets, noise=0.01)
    assessment = lb.assess(variant, 4000, setup=setup, plan="tvla", fixed_values=1)
    assert assessment.verdict == verdict
    assert words in str(assessment)


@pytest.mark.ci
@pytest.mark.parametrize(
    "detour",
    [
        "str %0, [sp, #-8]!; movs %0, #0; ldr %0, [sp], #8",
        "mov r2, %0; push {r1, r2}; ldrd r3, %0, [sp]; add sp, #8",
        "stmdb sp!, {%0}; movs r2, #0; ldr %0, [sp, r2, lsl #2]; add sp, #4",
        "movs r2, #0; bfi r2, %0, #0, #32; mov %0, r2",
        "movs r2, #0; .rept 32; lsls %0, #1; adcs r2, r2; .endr; mov %0, r2",
        "movs r2, #0; .rept 32; lsls r2, #1; lsls %0, #1; it cs; addcs r2, #1; .endr; mov %0, r2",
    ],
)
def test_values_are_followed_through_memory_and_flags(tmp_path, detour):
    through = f'__asm__ volatile("{detour}" : "+l"(word) : : "r1", "r2", "r3", "cc", "memory");'
    each_word = f"for (int i = 0; i < 8; i += 4) {{ uint32_t word = lb_load32(job->data + i); {through} lb_store32(job->data + i, word); }}"
    _, flow = flow_of(
        speck(tmp_path, before="rounds(job, 0, 2);", under=each_word + "rounds(job, 2, 26);")
    )
    assert len(flow.additions_outside) == 2
