"""A load moves a whole word of the S-box, so a neighbouring guess may beat the right one."""

import numpy as np
import pytest

import leakbench as lb
from leakbench.ciphers.aes import SBOX
from leakbench.common.arrays import WEIGHT

KEY = np.arange(16, dtype=np.uint8)


def traces_with_neighbour(weight, count=2000):
    """Each byte leaks in a sample. For byte 3, the entry beside it leaks in one more."""
    random = np.random.default_rng(0)
    inputs = {"key": np.tile(KEY, (count, 1))}
    inputs["plaintext"] = random.integers(0, 256, (count, 16), np.uint8)
    indices = inputs["plaintext"] ^ KEY
    leaks = np.column_stack([WEIGHT[SBOX[indices]], weight * WEIGHT[SBOX[indices[:, 3] ^ 1]]])
    samples = leaks + random.normal(0, 2, leaks.shape)
    return lb.TraceSet(samples, **inputs, **lb.get_cipher("aes128").outputs(inputs))


def test_the_stored_pair_decides_a_contested_byte():
    result = lb.cpa(traces_with_neighbour(1.3).replace(key=None), experiments=0)
    assert (result.key, result.verified) == (KEY.tobytes().hex(), True)
    assert "by enumeration" in result.headline
    assert (result.parts[3].rank, result.traces_to_disclosure) == (2, None)
    assert any(note.startswith("Contested bytes 3:") for note in result.notes)


def test_without_a_pair_the_doubt_is_named():
    result = lb.cpa(traces_with_neighbour(1.3).replace(key=None, ciphertext=None), experiments=0)
    assert any(note.startswith("Contested bytes 3:") for note in result.notes)


@pytest.mark.parametrize("count", [20, 40, 2000])
def test_noise_alone_contests_nothing(count):
    result = lb.cpa(traces_with_neighbour(0.0, count), experiments=0)
    assert result.enumeration is None
    assert not any("Contested" in note for note in result.notes)
