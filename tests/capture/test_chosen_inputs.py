"""`inputs=`: rows that are sent as they are."""

import numpy as np
import pytest
from virtual_lab import lab_setup

import leakbench as lb

KEY = bytes(range(16))


def rows(count, width=16, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, width), np.uint8)


# A fitted model shows what a store overwrites. For trace 0, the trial runs left that, and their
# inputs are not in the set.
@pytest.mark.parametrize(("power_model", "first_equal"), [("basic", 0), ("stm32f3", 1)])
def test_a_sets_own_rows_give_its_traces_again(power_model, first_equal):
    setup = lb.Setup(noise=0, power_model=power_model)
    first = lb.record("aes32", 50, seed=3, setup=setup)
    again = lb.record("aes32", 50, inputs=first, setup=setup)
    keyless = lb.record("aes32", 50, inputs=first.replace(key=None), key=first["key"][0])
    assert np.array_equal(again["traces"][first_equal:], first["traces"][first_equal:])
    assert np.array_equal(keyless["ciphertext"], first["ciphertext"])
    assert (again.meta["plan"], again.meta["inputs"]) == ("given", "key plaintext")


@pytest.mark.parametrize(
    ("variant", "setup"),
    [
        ("aes32", None),
        ("aes32-rtl", None),
        ("aes32", lab_setup("virtual-husky", batch=True)),
    ],
)
def test_every_bench_sends_the_rows(variant, setup):
    inputs = {"key": rows(5), "plaintext": rows(5, seed=1)}
    traces = lb.record(variant, 4, inputs=inputs, setup=setup)
    expected = lb.get_cipher("aes128").outputs(inputs)
    assert np.array_equal(traces["ciphertext"], expected["ciphertext"][:4])
    assert not traces.meta.get("batch")


def test_the_rows_set_the_lengths_and_the_plan_draws_the_rest():
    inputs = {"key": KEY.hex(), "plaintext": rows(1, 5), "associated_data": rows(6, 3)}
    traces = lb.record("ascon-aead128", 6, inputs=inputs)
    assert (traces["plaintext"] == inputs["plaintext"]).all()
    assert np.array_equal(traces["associated_data"], inputs["associated_data"])
    assert np.array_equal(traces["nonce"], lb.record("ascon-aead128", 6)["nonce"])
    assert lb.record("aes32", 3, inputs={"key": rows(1, 32)}).meta["cipher"] == "aes256"


def test_groups_are_kept_and_steer_a_tvla_plan():
    group = rows(300, 1)[:, 0] & 1
    traces = lb.record(
        "aes32", 300, inputs={"plaintext": rows(300) * group[:, None], "group": group}
    )
    assert np.array_equal(traces["group"], group)
    assert lb.tvla(traces).verdict == "leak"
    drawn = lb.record("aes32", 300, inputs={"key": KEY, "group": group}, plan="tvla")
    assert len(np.unique(drawn["plaintext"][group == 0], axis=0)) == 1
    assert len(np.unique(drawn["plaintext"][group == 1], axis=0)) == group.sum()


def test_the_command_line_counts_the_rows_and_resumes_only_with_them(cli):
    plaintext = rows(100)
    np.savez("mine.npz", plaintext=plaintext)
    np.savez("other.npz", plaintext=np.vstack([plaintext[:99], rows(1, seed=1)]))
    capture = ["capture", "aes32", "--key", KEY.hex(), "-o", "a.h5"]
    assert "-n" in cli(*capture, status=2).err
    assert "100 rows" in cli(*capture, "--inputs", "mine.npz", "-n", 101, status=2).err
    cli(*capture, "--inputs", "mine.npz", "-n", 70)
    assert "inputs_sha256" in cli(*capture, "--inputs", "other.npz", "--resume", status=2).err
    cli(*capture, "--inputs", "mine.npz", "--resume")
    straight = lb.record("aes32", 100, inputs={"plaintext": plaintext}, key=KEY)
    assert np.array_equal(lb.load("a.h5")["traces"], straight["traces"])


@pytest.mark.parametrize(
    ("inputs", "keywords", "message"),
    [
        ({}, {}, "no inputs"),
        (rows(2), {}, "Give a path"),
        ("missing.npz", {}, "Cannot open"),
        ({"plaintxt": rows(2)}, {}, "Did you mean 'plaintext'"),
        ({"plaintext": rows(0)}, {}, "no rows"),
        ({"plaintext": rows(2, 8)}, {}, "has 8 bytes, and aes128 takes 16"),
        ({"plaintext": np.full((2, 16), 256)}, {}, "holds 256"),
        ({"nonce": rows(2, 12)}, {}, "aes128 takes 0"),
        ({"plaintext": rows(2), "key": rows(3)}, {}, "differ in number"),
        ({"plaintext": rows(2), "group": [0, 2]}, {}, "group holds 2"),
        ({"key": rows(2)}, {"key": KEY}, "Leave out `key`"),
        ({"plaintext": rows(2)}, {"plan": "tvla"}, "Add a group column"),
    ],
)
def test_bad_inputs_are_refused(inputs, keywords, message):
    with pytest.raises(lb.InputError, match=message):
        lb.record("aes32", 2, inputs=inputs, **keywords)
