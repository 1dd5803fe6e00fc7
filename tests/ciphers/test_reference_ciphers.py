"""What every reference cipher must do."""

import numpy as np
import pytest
from vectors import as_batches, known_answers

from leakbench.ciphers import CIPHERS

AUTHENTICATED = [name for name, cipher in CIPHERS.items() if cipher.authenticated]

# Only every so many answers are tried, to save time. Neither number divides the 33 lengths of a
# file, so that the sample still has all kinds of length.
QUICK_STRIDE = 7
DECRYPTION_STRIDE = 17


def answer_cases():
    for name in CIPHERS:
        yield name, QUICK_STRIDE if CIPHERS[name].authenticated else 1
        if CIPHERS[name].authenticated:
            mark = pytest.mark.long if name in ("gift-cofb", "spoc64") else pytest.mark.ci
            yield pytest.param(name, 1, marks=mark)


@pytest.mark.parametrize(("name", "stride"), list(answer_cases()))
def test_known_answers(data, name, stride):
    cipher = CIPHERS[name]
    batches = as_batches(known_answers(data, name)[::stride])
    for number, (inputs, expected) in enumerate(batches):
        outputs = cipher.outputs(inputs)
        assert np.array_equal(np.hstack(list(outputs.values())), expected)
        if number % DECRYPTION_STRIDE == 0:
            plaintext, valid = cipher.decrypt(
                key=inputs["key"],
                ciphertext=outputs["ciphertext"],
                nonce=inputs["nonce"],
                associated_data=inputs["associated_data"],
                tag=outputs.get("tag", b""),
            )
            assert valid.all()
            assert np.array_equal(plaintext, inputs["plaintext"])


@pytest.mark.parametrize("name", AUTHENTICATED)
def test_a_wrong_tag_releases_nothing(name):
    cipher = CIPHERS[name]
    key = bytes(range(16))
    nonce = bytes(cipher.nonce_bytes)
    sealed = cipher.encrypt(key, b"secret", nonce)
    plaintext, valid = cipher.decrypt(
        key, sealed["ciphertext"], nonce, associated_data=b"other", tag=sealed["tag"]
    )
    assert not valid.any()
    assert not plaintext.any()
