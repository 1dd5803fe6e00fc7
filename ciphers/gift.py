"""GIFT-COFB (Banik et al., 2021). GIFT-128's state is four big-endian words, one for each bit
of the S-boxes."""

from collections.abc import Iterator

import numpy as np

from ..common.arrays import Array, Batch, rotate_left, to_bytes, to_words
from .cipher import Cipher

_ROUNDS = 40
# For each word, byte and value: where that byte's bits go. Bit 4b + j goes to bit b of a byte.
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint32)
_PERMUTED = np.array(
    [
        [
            (_BITS << np.array([2 * byte + i // 4 + 8 * ((word - i) % 4) for i in range(8)])).sum(1)
            for byte in range(4)
        ]
        for word in range(4)
    ],
    np.uint32,
)


def keyless_round(state: list[Array], number: int) -> list[Array]:
    """Round `number`, from 0, but for adding its key to words 2 and 1."""
    s0, s1, s2, s3 = state
    s1 = s1 ^ s0 & s2
    s0 = s0 ^ s1 & s3
    s2 = s2 ^ (s0 | s1)
    s3 = s3 ^ s2
    s1 = s1 ^ s3
    state = [
        np.bitwise_or.reduce(
            [tables[i][word >> np.uint32(8 * i) & np.uint32(255)] for i in range(4)]
        )
        for tables, word in zip(_PERMUTED, (~s3, s1, s2 ^ s0 & s1, s0), strict=True)
    ]
    constant = 0
    for _ in range(number + 1):
        constant = constant << 1 & 63 | (constant >> 5 ^ constant >> 4 ^ 1) & 1
    return [*state[:3], state[3] ^ np.uint32(0x8000_0000 | constant)]


def _states(key: Array, block: Array) -> Iterator[Array]:
    state, keys = list(to_words(block, ">u4").T), list(to_words(key, ">u4").T)
    for number in range(_ROUNDS):
        state = keyless_round(state, number)
        state[2], state[1] = state[2] ^ keys[1], state[1] ^ keys[3]
        high, low = (keys[3] >> np.uint32(16)).astype(np.uint16), keys[3].astype(np.uint16)
        turned = rotate_left(high, -2).astype(np.uint32) << np.uint32(16) | rotate_left(low, -12)
        keys = [turned, *keys[:3]]
        yield to_bytes(np.stack(state, axis=1), ">u4")


def _block(key: Array, block: Array) -> Array:
    *_, last = _states(key, block)
    return last


def _double(offset: Array) -> Array:
    return offset << np.uint64(1) ^ (offset >> np.uint64(63)) * np.uint64(27)


def _operation(
    key: Array, nonce: Array, extra: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    y = _block(key, nonce)
    offset, output = to_words(y, ">u8")[:, 0], [data[:, :0]]
    for part, is_message in ((extra, False), (data, True)):
        for start in range(0, max(part.shape[1], not is_message), 16):
            block = part[:, start : start + 16]
            size = block.shape[1]
            if start + 16 < part.shape[1]:
                offset = _double(offset)
            else:
                for _ in range(1 + (size < 16) + 2 * (not data.shape[1])):
                    offset = offset ^ _double(offset)
            if is_message:
                output.append(block ^ y[:, :size])
                block = output[-1] if decrypt else block
            padded = np.zeros((len(key), 17), np.uint8)
            padded[:, :size], padded[:, size] = block, 0x80
            left, right = to_words(y, ">u8").T
            fed = to_bytes(np.stack([right ^ offset, rotate_left(left, 1)], axis=1), ">u8")
            y = _block(key, fed ^ padded[:, :16])
    return np.hstack(output), y


def intermediates(key: Array, nonce: Array) -> Batch:
    """`round{r}.state` of the nonce's encryption, from r = 1."""
    return {f"round{number}.state": state for number, state in enumerate(_states(key, nonce), 1)}


CIPHERS = [Cipher("gift-cofb", 16, 16, _operation, intermediates, 16, 16)]
