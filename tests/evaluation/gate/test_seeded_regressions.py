"""The gate catches faults that are put into protected code, and passes the code without them."""

import json
import shutil
from dataclasses import dataclass

import pytest

import leakbench as lb
from leakbench.firmware import VARIANTS

AES = "aes32-masked-hardened"
GRAIN = "grain128aeadv2-masked-hardened"


@dataclass(frozen=True)
class Regression:
    """An edit that weakens a variant, which still computes the right ciphertext.

    A line of `new` that says HERE must be named by the gate, with `cause` in its description.
    """

    old: str
    new: str
    cause: str = ""
    variant: str = AES
    file: str = "masked.c"
    expectation: str = "no_leak_in = 5000"


# Which line and cause come first depends on the power model, so those checks name one.
UNDER_BASIC = 'no_leak_in = 5000\npower_model = "basic"'
UNDER_STRICT = 'no_leak_in = 5000\npower_model = "strict"'

REGRESSIONS = {
    "a reused mask": Regression(
        old="fresh[c] = lb_random();", new="fresh[c] = c ? fresh[0] : lb_random();"
    ),
    "a stuck generator": Regression(old="fresh[c] = lb_random();", new="fresh[c] = 0x5A5A5A5A;"),
    "shares in one register": Regression(
        old="        LB_RUN(linear_layer(&shares[0], round));\n",
        new='        __asm__ volatile("ldr r0, [%0]; str %0, [sp, #-4]; ldr r0, [%1]" : : "r"(shares), "r"(shares + 1) : "r0"); /* HERE */\n'
        "        LB_RUN(linear_layer(&shares[0], round));\n",
        cause="r0 overwritten",
        expectation=UNDER_BASIC,
    ),
    "shares on the bus": Regression(
        old="        LB_RUN(linear_layer(&shares[1], round));\n",
        new="        LB_RUN(linear_layer(&shares[1], round));\n"
        '        __asm__ volatile("ldr r0, [%0]; ldr r1, [%1]" : : "r"(shares), "r"(shares + 1) : "r0", "r1"); /* HERE */\n',
        cause="data bus",
        expectation=UNDER_BASIC,
    ),
    "an unmasked last round": Regression(
        old="        LB_RUN(linear_layer(&shares[0], round));\n",
        new="        for (int c = 0; c < 4 && round == schedule.rounds; c++)\n"
        "            shares[0].state[c] ^= shares[1].state[c], shares[1].state[c] = 0; /* HERE */\n"
        "        LB_RUN(linear_layer(&shares[0], round));\n",
        expectation=UNDER_BASIC,
    ),
    "an unmasked key": Regression(
        file="masked_schedule.h",
        old="shares[1].keys[i] = lb_random();",
        new="shares[1].keys[i] = schedule.shares[1][i];",
    ),
    "a branch on a secret": Regression(
        old="    LB_RUN(recompute_table());\n",
        new="    if ((schedule.shares[0][5] ^ schedule.shares[1][5]) & 1) /* HERE */\n"
        '        __asm__ volatile("nop; nop; nop; nop; nop; nop");\n'
        "    LB_RUN(recompute_table());\n",
        cause="path",
    ),
    "an unmasked table in decryption": Regression(
        old="recompute_inverse_table(void) {\n    uint32_t random = lb_random();",
        new="recompute_inverse_table(void) {\n    uint32_t random = 0;",
        expectation='no_leak_in = 5000\noperation = "decrypt"',
    ),
    "no fresh mask in the key schedule": Regression(
        file="masked_schedule.h",
        old="fresh[0] = lb_random();",
        new="fresh[0] = 0;",
        expectation=f'{UNDER_STRICT}\noperation = "set-key"',
    ),
    "no wiping": Regression(
        variant=GRAIN,
        old="#define MESSAGE_LIMIT",
        new="#undef LB_RUN\n#define LB_RUN(call) call\n#define MESSAGE_LIMIT",
    ),
    "no refreshing": Regression(
        variant=GRAIN,
        old="b ^ masks.copy.b[3]",
        new="b",
        expectation=UNDER_STRICT,
    ),
    "shuffling off": Regression(
        variant="aes32-shuffled",
        file="shuffled.c",
        old="unsigned j = (lb_random() >> 8) * (i + 1) >> 24;",
        new="unsigned j = i;",
        expectation="survives = 60\nsamples = 600",  # the first round, to save time
    ),
}


def copy_as_users_code(folder, name, expectation):
    """Copy a bundled variant into `folder`/code, and write a suite that checks the copy."""
    variant = VARIANTS[name]
    shutil.copytree(variant.sources[0].parent, folder / "code")
    settings = {
        "cipher": variant.ciphers[0],
        "sources": [source.name for source in variant.sources],
        "defines": variant.defines,
        "countermeasures": variant.countermeasures,
    }
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value]
    (folder / "code/variant.toml").write_text("".join(lines))
    (folder / "leakbench.toml").write_text(f'[[check]]\nvariant = "code"\n{expectation}\n')


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.ci
def test_seeded_regressions_fail_the_gate(cli, tmp_path, name):
    regression = REGRESSIONS[name]
    copy_as_users_code(tmp_path, regression.variant, regression.expectation)
    source = tmp_path / "code" / regression.file
    original = source.read_text()
    assert original.count(regression.old) == 1
    weakened = original.replace(regression.old, regression.new)
    source.write_text(weakened)

    [check] = cli("regress", "--json", status=1).json["checks"]

    assert "Inconclusive" not in check["failures"][0]
    strongest_sites = check["sites"][:3]
    marked = [number for number, line in enumerate(weakened.splitlines(), 1) if "HERE" in line]
    for number in marked:
        causes = [
            site["cause"]
            for site in strongest_sites
            if site["file"] == regression.file and site["line"] == number
        ]
        assert causes, strongest_sites
        assert regression.cause in causes[0], strongest_sites


def test_an_unchanged_copy_passes(cli, tmp_path):
    copy_as_users_code(tmp_path, AES, "no_leak_in = 2000")
    assert "1 of 1 checks passed" in cli("regress").out


SHUFFLE = "unsigned j = (lb_random() >> 8) * (i + 1) >> 24;"
SUBSTITUTE = "        substitute((const uint8_t *)state, (uint8_t *)boxed);\n"
# The samples of the first round are enough, and save most of the time.
LOOSE_EXPECTATIONS = "falls_in = 1000\nmax_cycles = 9000\nsamples = 600"
WEAKER_SHUFFLES = {
    "no shuffling": (SHUFFLE, "unsigned j = i;"),
    "a stuck generator": (SHUFFLE, "unsigned j = 0x5A5A5A * (i + 1) >> 24;"),
    "only neighbours are swapped": (SHUFFLE, "unsigned j = i - (i & lb_random() & 1);"),
    "a check for faults that goes in order": (
        SUBSTITUTE,
        SUBSTITUTE + "        for (int i = 0; i < 16; i++)\n"
        "            while (((volatile uint8_t *)boxed)[i] != aes_sbox[((uint8_t *)state)[5 * i & 15]]) {}\n",
    ),
}


@pytest.fixture(scope="module")
def shuffled_with_baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shuffled")
    copy_as_users_code(folder, "aes32-shuffled", LOOSE_EXPECTATIONS)
    assert lb.regress(folder / "leakbench.toml", update=True).passed
    return folder


@pytest.mark.ci
@pytest.mark.parametrize("name", WEAKER_SHUFFLES)
def test_the_baseline_alone_catches_a_regression(shuffled_with_baseline, tmp_path, name):
    shutil.copytree(shuffled_with_baseline, tmp_path, dirs_exist_ok=True)
    source = tmp_path / "code/shuffled.c"
    old, new = WEAKER_SHUFFLES[name]
    assert source.read_text().count(old) == 1
    source.write_text(source.read_text().replace(old, new))

    [outcome] = lb.regress(tmp_path / "leakbench.toml", seed=1).outcomes

    [only_failure] = outcome.failures
    assert only_failure.startswith("Traces to disclosure fell from")


@pytest.mark.ci
def test_that_baseline_passes_the_unchanged_code(shuffled_with_baseline):
    assert lb.regress(shuffled_with_baseline / "leakbench.toml", seed=1, strict=True).passed
