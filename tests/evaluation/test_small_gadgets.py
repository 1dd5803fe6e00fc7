"""Verdicts and advice on a few instructions, where nothing averages out."""

import pytest

import leakbench as lb

GADGET = """\
#include <leakbench.h>
static uint32_t key;
static volatile uint32_t words[4]; /* a share, the other share, the block and the result */
void lb_set_key(const uint8_t *bytes, size_t size) { key = lb_load32(bytes); }
void lb_prepare(lb_job *job) {
    words[1] = lb_random();
    words[0] = key ^ words[1];
    words[2] = lb_load32(job->data);
    words[3] = 0;
    __asm__ volatile("movs r1, #0; movs r2, #0; movs r3, #0" ::: "r1", "r2", "r3", "cc");
}
void lb_encrypt(lb_job *job) {
    register volatile uint32_t *base __asm__("r0") = words;
    __asm__ volatile("ldr r1, [r0]; BETWEEN; ldr r2, [r0, #8]; .rept REPEATS; eors r1, r2; .endr;"
                     "str r1, [r0, #12]" :: "r"(base) : "r1", "r2", "r3", "cc", "memory");
}
void lb_finish(lb_job *job) { lb_store32(job->data, words[3] OPERATOR words[1]); }
"""
EARLY_EXIT = """\
#include <leakbench.h>
static uint8_t pin[4];
void lb_set_key(const uint8_t *bytes, size_t size) { lb_store32(pin, lb_load32(bytes)); }
void lb_encrypt(lb_job *job) {
    volatile uint8_t *guess = job->data;
    int right = 0;
    while (right < 4 && guess[right] == pin[right])
        right++;
    guess[0] = right == 4;
}
"""
INPUTS = {"cipher": "none", "message_bytes": 4}
STRICT = lb.Setup(power_model="strict")


def gadget(folder, between="nop", repeats=1, operator="^"):
    source = GADGET.replace("BETWEEN", between).replace("REPEATS", str(repeats))
    (folder / "gadget.c").write_text(source.replace("OPERATOR", operator))
    return folder / "gadget.c"


@pytest.fixture
def early_exit(tmp_path):
    (tmp_path / "pin.c").write_text(EARLY_EXIT)
    return tmp_path / "pin.c"


def test_a_given_key_is_only_the_first_fixed_value(tmp_path):
    both_shares = gadget(tmp_path, between="ldr r3, [r0, #4]")
    half_its_bits_set = "0f0f0f0f"
    alone = lb.assess(both_shares, 2000, key=half_its_bits_set, fixed_values=1, **INPUTS)
    assert alone.verdict != "leak"
    several = lb.assess(both_shares, 2000, key=half_its_bits_set, **INPUTS)
    assert several.verdict == "leak"


def test_a_given_plaintext_is_only_the_first_too(tmp_path):
    inputs = {"plan": "tvla", "fixed": "0f0f0f0f", "key": "00000000", **INPUTS}
    setup = lb.Setup(power_model="basic")
    assert lb.assess(gadget(tmp_path), 2000, setup=setup, **inputs).verdict == "leak"


@pytest.mark.parametrize("repeats", [1, 13])
def test_a_sound_gadget_passes(tmp_path, repeats):
    """With one instruction, recombining is half of the work. With 13, they look like a clock."""
    sound = gadget(tmp_path, repeats=repeats)
    result = lb.assess(sound, 2000, setup=STRICT, key="00000000", **INPUTS)
    assert result.verdict == "no-leak-detected"


def test_work_outside_the_trigger_is_no_recombination(tmp_path):
    unfinished = gadget(tmp_path, operator="*")
    result = lb.assess(unfinished, 400, key="00000000", fixed_values=1, **INPUTS)
    assert "1 of the 2 instructions" in result.failed_control


def test_an_unmasked_value_is_to_be_masked(tmp_path):
    result = lb.assess(gadget(tmp_path), 400, key="00000000", rng=False, fixed_values=1, **INPUTS)
    assert result.sites[0].fix.startswith("Mask the value")


def test_tvla_names_a_branch_on_the_secret_first(early_exit):
    pin = "31323334"
    traces = lb.record(early_exit, 400, plan="tvla-key", key=pin, fixed=pin, **INPUTS)
    first = lb.tvla(traces, firmware=early_exit).sites[0]
    assert (first.where, first.cause) == ("pin.c:7", "the path taken depends on the data")


def test_tvla_takes_the_cipher_for_a_bare_set(early_exit):
    traces = lb.record(early_exit, 400, plan="tvla-key", key="00000000", **INPUTS)
    fields = {name: traces[name] for name in ("key", "plaintext", "group")}
    result = lb.tvla(lb.TraceSet(traces["traces"], **fields), firmware=early_exit, cipher="none")
    assert result.verdict == "leak"
    assert "of its cycles depend on the set's inputs" in result.notes[-1]


def test_a_bare_set_of_masked_code_gets_no_lines(tmp_path):
    masked = gadget(tmp_path, between="ldr r3, [r0, #4]")
    traces = lb.record(masked, 2000, plan="tvla-key", key="00000000", **INPUTS)
    fields = {name: traces[name] for name in ("key", "plaintext", "group")}
    result = lb.tvla(lb.TraceSet(traces["traces"], **fields), firmware=masked, cipher="none")
    assert "draws randomness, and traces lacks the field `masks`" in result.notes[-1]
