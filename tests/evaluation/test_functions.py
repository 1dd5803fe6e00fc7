"""Any function as a variant, from a few lines of TOML."""

import numpy as np
import pytest
from conftest import in_ci
from virtual_lab import lab_setup

import leakbench as lb
from leakbench.evaluation.assessment import testing

SOURCE = """
#include <assert.h>
#include <stdint.h>
/* Every way to pass an argument, and more of them than fit in registers. */
uint64_t mixed(uint8_t *sum, const uint32_t *turns, uint16_t share0, uint16_t share1, uint8_t *state,
               uint64_t public, const uint8_t *random, uint8_t *scratch, int minus_two) {
    for (int i = 0; i < 100; i++) {
        scratch[i] += random[i % 8];
        sum[i] = (uint8_t)(state[i] ^ scratch[i]);
        sum[100 + i] = (uint8_t)(state[100 + i] ^ state[200 + i] ^ random[i % 8] ^ 0x55);
        state[i] ^= 0xFF;
    }
    return (public ^ turns[0] ^ turns[1] ^ (uint64_t)(turns[2] ^ turns[3]) << 32) +
           (uint64_t)((share0 ^ share1) + minus_two);
}
void flip(volatile uint8_t *to, const volatile uint8_t *from) { *to = *from ^ 1; }
uint32_t count(uint32_t secret) { static uint32_t calls; return secret + calls++; }
int32_t halve(int16_t coefficient) { return coefficient / 2; }
static uint32_t hidden(uint32_t secret) { return secret; }
uint32_t checked(uint32_t secret) { assert(secret == 0); return secret; }
uint32_t unrelated(uint32_t secret) { return 7; }
"""
MIXED = """
name = "mixed"
returns = 8
arguments = [
    {output = 100, shares = 2},
    {secret = 8, shares = 2, interleave = 4},
    {secret = 2, shares = 2, by_value = true},
    {secret = 100, shares = 3, in_place = true},
    {public = 8, by_value = true},
    {random = 8},
    {scratch = 100},
    {constant = -2},
]
"""
OF_A_WORD = "returns = 4\narguments = [{secret = 4, by_value = true}]\nname = "
ONE_SHARE = 'name = "flip"\narguments = [{output = 1}, {secret = 1, shares = %d}]'


@pytest.fixture
def describe(tmp_path):
    def write(table):
        (tmp_path / "code.c").write_text(SOURCE)
        (tmp_path / "variant.toml").write_text(f"[function]\n{table}\n")
        return tmp_path

    return write


@pytest.mark.parametrize(
    "setup",
    [
        lb.Setup(),
        in_ci(lb.Setup(protocol="1.1", board="CWNANO", opt="O0")),
        in_ci(lab_setup("virtual-husky")),
    ],
)
def test_arguments_are_shared_and_outputs_recombined(describe, setup):
    traces = lb.record(describe(MIXED), 8, plan="profile", setup=setup)
    for key, public, answer in zip(
        traces["key"][:], traces["plaintext"][:], traces["ciphertext"][:], strict=True
    ):
        turns, small, state = np.split(key, [8, 10])
        returned = int.from_bytes(turns ^ public, "little") + int.from_bytes(small, "little") - 2
        expected = (state ^ 0x55).tobytes() + (~state).tobytes()
        assert answer.tobytes() == expected + (returned % 2**64).to_bytes(8, "little")


@pytest.mark.ci
def test_a_signed_number(describe):
    arguments = "arguments = [{secret = 2, by_value = true, signed = true}]"
    traces = lb.record(describe(f'name = "halve"\nreturns = 4\n{arguments}'), 1, key="fcff")
    assert traces["ciphertext"][0].tobytes() == (-2).to_bytes(4, "little", signed=True)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "message"),
    [("hidden", "If it is static"), ("checked", r"failed an assertion, in checked \(code.c:")],
)
def test_a_failure_has_its_cause(describe, name, message):
    with pytest.raises(lb.BenchError, match=message):
        lb.record(describe(f'{OF_A_WORD}"{name}"'), 1)


def test_one_share_of_a_byte_is_clean_and_the_byte_itself_leaks(describe):
    shared = lb.assess(describe(ONE_SHARE % 2), 1000)
    assert shared.verdict == "no-leak-detected"
    assert "with the randomness off" in " ".join(shared.controls).lower()
    assert not any("decrypt" in entry or "plan tvla" in entry for entry in shared.not_covered)
    plain = lb.assess(describe(ONE_SHARE % 1), 1000)
    assert plain.verdict == "leak" and plain.sites[0].function == "flip"


def test_the_second_fixed_secret_is_zero(describe, monkeypatch):
    fixed_secrets = []
    streamed_test = testing.streamed_test

    def noting_the_secret(running, *arguments):
        fixed_secrets.append(running.plan.fixed_values["key"].tobytes())
        return streamed_test(running, *arguments)

    monkeypatch.setattr(testing, "streamed_test", noting_the_secret)
    lb.assess(describe(ONE_SHARE % 2), 300, key="0f", fixed_values=3, constant_time=False)
    assert fixed_secrets[:2] == [b"\x0f", b"\x00"] and len(set(fixed_secrets)) == 3


def test_shares_are_uniform_and_fresh(describe):
    first_shares = lb.record(describe(ONE_SHARE % 2), 2000)["ciphertext"][:, 0]
    assert np.bincount(first_shares, minlength=256).max() < 25
    without_masks = lb.record(describe(ONE_SHARE % 2), 5, key="a7", rng=False)
    assert without_masks["ciphertext"][:, 0].tolist() == [0xA6] * 5


def test_a_function_that_never_uses_its_secret_does_not_pass(describe):
    table = 'name = "unrelated"\nreturns = 4\narguments = [{secret = 4, shares = 2}]'
    assert lb.assess(describe(table), 400, fixed_values=1).verdict == "inconclusive"


@pytest.mark.ci
def test_cost_evaluate_and_the_gate(describe, tmp_path):
    folder = describe(ONE_SHARE % 2)
    [cost] = lb.cost(folder).variants
    assert cost.cycles == lb.record(folder, 1).samples and cost.key_cycles is None
    evaluation = lb.evaluate(folder, tmp_path / "out", n=600)
    assert evaluation.verdict == "no-leak-detected" and evaluation.input_test is None
    assert "Fixed against random key" in (tmp_path / "out" / "report.html").read_text()
    (tmp_path / "suite.toml").write_text('[[check]]\nvariant = "."\nno_leak_in = 600')
    assert lb.regress(tmp_path / "suite.toml").passed


@pytest.mark.ci
def test_a_board_is_checked_against_the_emulator(describe, monkeypatch):
    from leakbench.capture.lab.targets.serial_line import SerialLine

    folder = describe(ONE_SHARE % 2)
    sound = lb.record(folder, 30, setup=lab_setup("virtual-husky"))
    assert sound.meta["outputs_checked_by"] == "the emulator" and not sound["drops"][:].any()

    read_reply = SerialLine.read_reply
    answers = []

    def every_tenth_is_wrong(line):
        reply = read_reply(line)
        if len(reply) != 1:
            return reply
        answers.append(reply)
        return reply if len(answers) % 10 else bytes([reply[0] ^ 1])

    monkeypatch.setattr(SerialLine, "read_reply", every_tenth_is_wrong)
    faulty = lb.record(folder, 30, setup=lab_setup("virtual-husky"))
    assert faulty["drops"][:].sum() >= 3
    assert np.array_equal(faulty["ciphertext"][:], sound["ciphertext"][:])


@pytest.mark.ci
def test_a_function_with_a_memory_goes_unchecked_on_a_board(describe):
    traces = lb.record(describe(OF_A_WORD + '"count"'), 5, setup=lab_setup("virtual-husky"))
    assert traces.meta["outputs_checked_by"] == "nothing"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{output = 4}", "no secret"),
        ("{secret = 4}", "no output"),
        ("{secret = 4, public = 4}", "exactly one of"),
        ("{shares = 2}", "exactly one of"),
        ("{secrets = 4}", "secret"),
        ("{secret = 0}", "1 to 16,384 bytes"),
        ("{secret = 4, shares = 0}", "shares must be"),
        ("{random = 4, shares = 2}", "has no shares"),
        ("{secret = 3, by_value = true}", "1, 2, 4 or 8"),
        ("{output = 4, by_value = true}", "needs a pointer"),
        ("{secret = 4, by_value = true, in_place = true}", "in_place"),
        ("{secret = 6, shares = 2, interleave = 4}", "must divide"),
        ("{constant = 5000000000}", "32 bits"),
        ("{secret = 225, in_place = true}", "the limit is 224"),
    ],
)
def test_bad_arguments(describe, arguments, message):
    with pytest.raises(lb.InputError, match=message):
        lb.build(describe(f'name = "flip"\narguments = [{arguments}]'))


def test_a_name_stays_a_name(describe):
    with pytest.raises(lb.InputError, match="not a name in C"):
        lb.build(describe(OF_A_WORD + "'f\"); int x; //'"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"operation": "decrypt"}, "single function"),
        ({"key": "0011"}, "takes 1 bytes of key"),
        ({"plan": "tvla"}, "has none"),
        ({"message_bytes": 4}, "Drop the message"),
    ],
)
def test_choices_that_do_not_apply(describe, keywords, message):
    with pytest.raises(lb.InputError, match=message):
        lb.record(describe(ONE_SHARE % 2), 2, **keywords)
