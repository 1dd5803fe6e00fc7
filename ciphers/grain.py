"""Grain-128AEAD, versions 1 and 2, 32 clocks at a time. Bits go least significant first."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..common.arrays import Array, Batch, from_bits, to_bits, to_bytes, to_words
from .cipher import Cipher

LFSR_TAPS = (0, 7, 38, 70, 81, 96)
OUTPUT_TAPS = (2, 15, 36, 45, 64, 73, 89)
"""Of the NFSR, added straight into the pre-output."""
NFSR_TERMS = (
    (0,), (26,), (56,), (91,), (96,), (3, 67), (11, 13), (17, 18), (27, 59), (40, 48), (61, 65),
    (68, 84), (22, 24, 25), (70, 78, 82), (88, 92, 93, 95),
)  # fmt: skip
NONCE_PADDING = 0x7FFF_FFFF


def window(words: list[Array], at: int) -> Array:
    """Bits `at` to `at + 31` of a sequence that is kept as 32-bit words."""
    word, shift = divmod(at, 32)
    if not shift:
        return words[word]
    return words[word] >> np.uint32(shift) | words[word + 1] << np.uint32(32 - shift)


def feedback(lfsr: list[Array], nfsr: list[Array]) -> tuple[Array, Array, Array]:
    """The next 32 bits of the LFSR, of the NFSR and of the pre-output, none yet mixed in."""
    s, b = partial(window, lfsr), partial(window, nfsr)
    linear, nonlinear = s(0), s(0)
    for tap in LFSR_TAPS[1:]:
        linear = linear ^ s(tap)
    for first, *rest in NFSR_TERMS:
        product = b(first)
        for tap in rest:
            product = product & b(tap)
        nonlinear = nonlinear ^ product
    output = b(12) & s(8) ^ s(13) & s(20) ^ b(95) & s(42) ^ s(60) & s(79) ^ b(12) & b(95) & s(94)
    for tap in OUTPUT_TAPS:
        output = output ^ b(tap)
    return linear, nonlinear, output ^ s(93)


def loaded_lfsr(nonce: Array) -> list[Array]:
    return [*to_words(nonce, "<u4").T, np.full(len(nonce), NONCE_PADDING, np.uint32)]


def steps(version: int, key: Array, nonce: Array) -> Iterator[tuple[Array, Array, Array]]:
    """The words that enter the LFSR and the NFSR, and the pre-output, for each 32 clocks."""
    keys = list(to_words(key, "<u4").T)
    lfsr, nfsr, mixing = loaded_lfsr(nonce), keys, 8 if version == 1 else 12
    for step in range(2**62):
        s, b, y = feedback(lfsr, nfsr)
        if step < mixing:
            s, b = s ^ y, b ^ y
        if (8 if version == 1 else 10) <= step < 12:
            s = s ^ keys[step - 8]
            b = b if version == 1 else b ^ keys[step - 10]
        lfsr, nfsr = [*lfsr[1:], s], [*nfsr[1:], b]
        yield s, b, y


def process_bits(version: int, key: Array, nonce: Array, count: int) -> tuple[Array, Array, Array]:
    """The first accumulator, `count` bits of keystream, and the shift register's whole sequence."""
    skipped, source = 8 if version == 1 else 12, steps(version, key, nonce)
    words = [next(source)[2] for _ in range(skipped + 4 + -(-count // 16))][skipped:]
    bits = to_bits(np.stack(words, axis=1))
    stream = bits[:, 128 : 128 + 2 * count]
    return bits[:, :64], stream[:, 0::2], np.hstack([bits[:, 64:128], stream[:, 1::2]])


def authenticate(accumulator: Array, register: Array, message: Array) -> Array:
    """The tag's bits, for message bits that end in the padding."""
    tag = accumulator.copy()
    for index in range(message.shape[1]):
        tag ^= register[:, index : index + 64] & message[:, index, None]
    return tag


def der_length(size: int) -> bytes:
    digits = size.to_bytes(max(1, -(-size.bit_length() // 8)), "big")
    return digits if size < 128 else bytes([0x80 | len(digits)]) + digits


def _operation(
    version: int, key: Array, nonce: Array, extra: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    length = np.tile(np.frombuffer(der_length(extra.shape[1]), np.uint8), (len(key), 1))
    clear = np.hstack([length, extra])
    count = 8 * (clear.shape[1] + data.shape[1])
    accumulator, keystream, register = process_bits(version, key, nonce, count)
    output = data ^ from_bits(keystream)[:, clear.shape[1] :]
    message = to_bits(np.hstack([clear, output if decrypt else data]))
    padded = np.pad(message, ((0, 0), (0, 1)), constant_values=1)
    return output, from_bits(authenticate(accumulator, register, padded))


def _intermediates(version: int, key: Array, nonce: Array) -> Batch:
    """`step{n}.lfsr`, `.nfsr` and `.output` from n = 1, each the word of 32 clocks."""
    return {
        f"step{number}.{name}": to_bytes(word[:, None], "<u4")
        for number, words in zip(range(1, 18), steps(version, key, nonce), strict=False)
        for name, word in zip(("lfsr", "nfsr", "output"), words, strict=True)
    }


CIPHERS = [
    Cipher(name, 16, 8, partial(_operation, version), partial(_intermediates, version), 12, 8)
    for version, name in ((1, "grain128aead"), (2, "grain128aeadv2"))
]
