"""The bundled firmware computes its ciphers, with every compiler and on every board."""

import numpy as np
import pytest
from conftest import ARM_BOARDS, in_ci
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from emulated_firmware import connect
from vectors import known_answers

import leakbench as lb
from leakbench.firmware import DEFAULT_BOARD, VARIANTS

FIRMWARE = [
    name
    for name, variant in VARIANTS.items()
    if variant.cipher().has_reference and not variant.hardware
]
PROTECTED_AES = [
    name for name in FIRMWARE if name.startswith("aes") and VARIANTS[name].countermeasures
]
OTHER_BOARDS = [board.name for board in ARM_BOARDS if board.name != DEFAULT_BOARD]

# Only every so many answers are tried, to save time.
QUICK_STRIDE = 7
DECRYPTION_STRIDE = 5


def check_answers(data, name, cc, stride):
    variant = VARIANTS[name]
    random = np.random.default_rng(0)
    for cipher in variant.ciphers:
        target, _ = connect(name, cipher, cc=cc)
        for number, answer in enumerate(known_answers(data, cipher)[::stride]):
            target.set_key(answer.key)
            if variant.randomised:
                target.seed(random.bytes(16))
                check_encryption(target, answer)
                target.seed(bytes(16))  # turns the generator off
            check_encryption(target, answer)
            if number % DECRYPTION_STRIDE == 0:
                plaintext = target.decrypt(answer.output, answer.nonce, answer.associated_data)
                assert plaintext == answer.plaintext


def check_encryption(target, answer):
    assert target.encrypt(answer.plaintext, answer.nonce, answer.associated_data) == answer.output


@pytest.mark.parametrize("name", FIRMWARE)
def test_known_answers_in_the_emulator(data, name, cc):
    check_answers(data, name, cc, QUICK_STRIDE)


def in_ci_unless_slow(name):
    is_slow = bool(VARIANTS[name].countermeasures)
    return pytest.param(name, marks=pytest.mark.long if is_slow else pytest.mark.ci)


@pytest.mark.parametrize("name", [in_ci_unless_slow(name) for name in FIRMWARE])
def test_every_known_answer(data, name, cc):
    check_answers(data, name, cc, stride=1)


@pytest.mark.parametrize("board", [DEFAULT_BOARD, *map(in_ci, OTHER_BOARDS)])
@pytest.mark.parametrize("name", PROTECTED_AES)
def test_protected_aes_agrees_with_openssl_both_ways(name, board, cc):
    random = np.random.default_rng(1)
    target, _ = connect(name, board=board, cc=cc)
    # One device takes keys of every length in turn, so nothing of the last key may be relied on.
    for key_bytes in (32, 16, 24, 32, 24, 16):
        key = random.bytes(key_bytes)
        openssl = Cipher(algorithms.AES(key), modes.ECB())
        target.set_key(key)
        for seed in (random.bytes(16), bytes(16), random.bytes(16)):
            target.seed(seed)
            block = random.bytes(16)
            assert target.decrypt(block) == openssl.decryptor().update(block)
            assert target.encrypt(block) == openssl.encryptor().update(block)


@pytest.mark.parametrize("name", PROTECTED_AES)
def test_protected_aes_decrypts_the_same_block_differently_each_time(name):
    def share_of_samples_that_vary(rng):
        setup = lb.Setup(noise=0)
        traces = lb.record(name, 40, setup=setup, plan="tvla", operation="decrypt", rng=rng)
        is_fixed = traces["group"] == 0
        # The start also holds what the block before left in memory.
        second_half = traces["traces"][is_fixed, traces.samples // 2 :]
        return np.mean(second_half.std(axis=0) > 0)

    assert share_of_samples_that_vary(rng=True) > 0.5
    assert share_of_samples_that_vary(rng=False) == 0


@pytest.mark.parametrize("board", [in_ci(board) for board in OTHER_BOARDS])
def test_every_variant_runs_on_every_board(board):
    for name in FIRMWARE:
        traces = lb.record(name, 4, setup=lb.Setup(board=board))
        assert lb.info(traces).consistent
        assert traces.meta["board"] == board


@pytest.mark.parametrize("opt", ["O0", "Os", "O3"])
@pytest.mark.ci
def test_other_optimisation_levels(cc, opt):
    for name in ("aes32-masked-hardened", "grain128aeadv2", "present80"):
        traces = lb.record(name, 4, setup=lb.Setup(cc=cc, opt=opt))
        assert lb.info(traces).consistent


@pytest.mark.parametrize("opt", ["O2", "Os"])
def test_the_hardened_aes_keeps_its_cycle_budget(cc, opt):
    traces = lb.record("aes32-masked-hardened", 1, setup=lb.Setup(cc=cc, opt=opt))
    assert traces.samples <= 13_000


def test_cycle_budgets(cc):
    aes, grain = lb.cost("aes32-ttable", "grain128aeadv2", setup=lb.Setup(cc=cc)).variants
    assert aes.cycles <= 900
    cycles_for_no_message, _ = grain.by_length[0]
    cycles_for_1024_bytes, _ = grain.by_length[1024]
    assert cycles_for_no_message <= 4000
    assert cycles_for_1024_bytes - cycles_for_no_message <= 200 * 1024
