"""GIFT-COFB, from the first rounds of GIFT-128, with which it encrypts the nonce.

Each round ends by adding one key word, u, to word 2 of the state, and another, v, to word 1. Those
words are known but for the key, so each key bit shows as the sign of one bit's correlation, which
gives a rough answer. That is then fitted to the words of the next round's S-boxes, where it meets
known bits in ANDs (`methods/fitting/`).

| Stage | Round | u is key word | v is key word |
|---|---|---|---|
| 0 | 1 | 1 | 3 |
| 1 | 2 | 0 | 2 |
"""

from functools import partial

import numpy as np

from ...ciphers import gift
from ...common.arrays import Array, Batch, from_bits, to_words
from .methods.stages import (
    POLARITIES,
    Chain,
    FittedStage,
    Stage,
    guessed_words,
    only_candidate,
    word_of,
)
from .methods.wordwise import WordAttack

_WORD_OF_U = 2
_WORD_OF_V = 1
_BIG_ENDIAN_BITS = np.r_[24:32, 16:24, 8:16, 0:8]
"""The bits of a word in the order of its bytes in the key."""


def _before_key(known: list[Array], batch: Batch) -> list[Array]:
    """The state just before the first round key that is not known is added to it."""
    state = gift.keyless_round(list(to_words(batch["nonce"], ">u4").T), 0)
    for number, round_key in enumerate(known, 1):
        u, v = word_of(round_key)
        state[_WORD_OF_U] = state[_WORD_OF_U] ^ u
        state[_WORD_OF_V] = state[_WORD_OF_V] ^ v
        state = gift.keyless_round(state, number)
    return state


def _around_key(known: list[Array], batch: Batch, guesses: Array) -> list[list[Array]]:
    """The state before the key addition, and then its new words 1 and 2.

    Software moves the bits of these words into place in many steps. A step that shows only some of
    the bits looks like a key that inverts the others.
    """
    u, v = guessed_words(guesses)
    before = _before_key(known, batch)
    return [[*before, before[_WORD_OF_V] ^ v, before[_WORD_OF_U] ^ u]]


def _values(known: list[Array], batch: Batch, guesses: Array) -> list[list[Array]]:
    """The words on both sides of the key addition, and each step of the S-boxes that follow."""
    [around_key] = _around_key(known, batch, guesses)
    s0, _, _, s3, s1, s2 = around_key
    t1 = s1 ^ (s0 & s2)
    t0 = s0 ^ (t1 & s3)
    t2 = s2 ^ (t0 | t1)
    t3 = s3 ^ t2
    out1 = t1 ^ t3
    out2 = t2 ^ (t0 & out1)
    gates = [s0 & s2, t1 & s3, t0 | t1, t0 & out1]
    return [[*around_key, *gates, t0, t1, t2, t3, ~t3, out1, out2]]


def _weight_of(word: int, known: list[Array], batch: Batch) -> Array:
    return only_candidate(_before_key(known, batch)[word])


def _next_round_key(polarity: int, known: list[Array]) -> FittedStage:
    """The stage whose unknowns are u and then v."""
    weights = tuple(Stage(partial(_weight_of, word, known)) for word in (_WORD_OF_U, _WORD_OF_V))
    return FittedStage(
        values=partial(_values, known),
        first_looks=(weights,),
        polarity=polarity,
        decoys=partial(_around_key, known),
    )


def _in_key_order(stages: list[Array]) -> Array:
    """The two stages' bits, along the last axis, as the 128 bits of the key."""
    first_u, first_v = np.split(stages[0], 2, axis=-1)
    second_u, second_v = np.split(stages[1], 2, axis=-1)
    key_words = [second_u, first_u, second_v, first_v]
    return np.concatenate([word[..., _BIG_ENDIAN_BITS] for word in key_words], axis=-1)


def _to_keys(stages: list[Array]) -> Array:
    return from_bits(_in_key_order(stages))


_CHAINS = tuple(
    Chain(
        stages=(partial(_next_round_key, polarity),) * 2,
        sizes=(64, 64),
        to_keys=_to_keys,
        decided_key_bits=_in_key_order,
    )
    for polarity in POLARITIES
)
ATTACKS = [
    WordAttack(
        name="gift-rounds", cipher=gift.CIPHERS[0], needs=("nonce",), chains=_CHAINS, hardware=False
    )
]
