"""The harness's commands: their framing, their limits, and the check of a tag."""

import numpy as np
import pytest
from emulated_firmware import connect

import leakbench as lb
from leakbench.capture.emulator.host import boot
from leakbench.capture.link.simpleserial import FRAMINGS, Refused, crc8
from leakbench.common.arrays import as_row
from leakbench.firmware import VARIANTS

LONGEST_MESSAGE = 1024
LONGEST_ASSOCIATED_DATA = 320


@pytest.mark.parametrize(
    "name", ["grain128aead", "grain128aeadv2", "grain128aeadv2-masked-hardened"]
)
def test_long_associated_data_and_bad_requests(name):
    target, _ = connect(name)
    cipher = VARIANTS[name].cipher()
    random = np.random.default_rng(1)
    key = random.bytes(16)
    nonce = random.bytes(12)
    target.set_key(key)

    # The encoded length of the associated data grows by a byte at 128, and again at 256.
    sizes = [(127, 3), (128, 0), (129, 200), (255, 1), (256, 2)]
    sizes.append((LONGEST_ASSOCIATED_DATA, LONGEST_MESSAGE))
    for associated_bytes, message_bytes in sizes:
        message = random.bytes(message_bytes)
        associated_data = random.bytes(associated_bytes)
        sealed = target.encrypt(message, nonce, associated_data)
        expected = cipher.encrypt(key, message, nonce, associated_data)
        assert sealed == expected["ciphertext"].tobytes() + expected["tag"].tobytes()
        assert target.decrypt(sealed, nonce, associated_data) == message

    with pytest.raises(Refused, match="tag is wrong"):
        target.decrypt(with_a_bit_flipped(sealed, -1), nonce, associated_data)
    with pytest.raises(Refused, match="length"):  # nothing is left to read
        target.command("o", bytes(2))
    with pytest.raises(Refused, match="length"):
        target.encrypt(random.bytes(LONGEST_MESSAGE + 1), nonce, b"")
    with pytest.raises(Refused, match="length"):
        target.encrypt(b"", nonce, random.bytes(LONGEST_ASSOCIATED_DATA + 1))


def with_a_bit_flipped(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def test_the_tag_comparison_takes_constant_time(cc):
    target, machine = connect("grain128aeadv2", cc=cc)
    tag = target.encrypt(b"", bytes(12))
    framing = FRAMINGS["2.1"]
    paths = set()
    for wrong_byte in range(8):
        forged = with_a_bit_flipped(tag, wrong_byte)
        machine.send(framing.request("q", as_row(forged)).tobytes())
        moments = []
        machine.send(framing.request("u", as_row(b"")).tobytes(), observer=moments.append)
        paths.add(tuple(moments))
    assert len(paths) == 1


def test_published_frames_of_version_2():
    """As the chipwhisperer package encodes and accepts them."""
    machine = boot(lb.build("aes32"))
    assert crc8(as_row(b"123456789"))[0] == 0xC3

    def reply_to(request):
        return machine.send(bytes.fromhex(request)).output

    acknowledgement = bytes.fromhex("03 65 01 02 eb 00")
    set_key = "15 01 02 10 2b7e151628aed2a6abf7158809cf4f3c 24 00"
    assert reply_to(set_key) == acknowledgement

    encrypt = "15 01 01 10 6bc1bee22e409f96e93d7e117393172a 08 00"
    ciphertext = bytes.fromhex("14 72 10 3ad77bb40d7a3660a89ecaf32466ef97 ed 00")
    assert reply_to(encrypt) == ciphertext + acknowledgement

    ask_version = "02 76 01 02 79 00"
    version = bytes.fromhex("05 72 01 03 4e 00")
    assert reply_to(ask_version) == version + acknowledgement


def test_published_lines_of_version_1():
    """As the chipwhisperer package encodes and accepts them."""
    machine = boot(lb.build("aes32", protocol="1.1"))
    lines = b"xxxxk2b7e151628aed2a6abf7158809cf4f3c\np6bc1bee22e409f96e93d7e117393172a\n"
    assert machine.send(lines).output == b"z00\nr3AD77BB40D7A3660A89ECAF32466EF97\nz00\n"
